"""The little HTTP that the example needs."""

import json
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import urlencode

Json = dict[str, Any]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass

    def body(self) -> bytes:
        return self.rfile.read(int(self.headers.get("content-length", 0)))

    def token(self) -> str:
        return self.headers.get("authorization", "").removeprefix("Bearer ")

    def reply(self, status: int, document: Json | None = None, challenge: str | None = None) -> None:
        body = json.dumps(document).encode() if document else b""
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        if challenge:
            self.send_header("www-authenticate", challenge)
        self.end_headers()
        self.wfile.write(body)


def send(method: str, url: str, body: bytes | None, headers: dict[str, str]) -> Json:
    try:
        with urllib.request.urlopen(urllib.request.Request(url, body, headers, method=method), timeout=10) as response:
            document: Json = json.load(response)
            return document
    except urllib.error.HTTPError as error:
        return {"error": error.reason}


def post_form(url: str, **fields: str) -> Json:
    return send("POST", url, urlencode(fields).encode(), {"content-type": "application/x-www-form-urlencoded"})

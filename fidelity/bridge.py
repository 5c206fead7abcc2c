"""Serves a stdio server over HTTP: one process for each session, and one for all requests without a session."""

import contextlib
import itertools
import json
import subprocess
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import SimpleQueue
from typing import IO

from catalog import META, Json

HOST, PORT = "127.0.0.1", 3900
STATUS_OF_ERROR = {-32601: 404, -32602: 400, -32020: 400, -32021: 400, -32022: 400}


class Child:
    def __init__(self, command: list[str], log: IO[str]) -> None:
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)
        self.streams: dict[int, SimpleQueue[Json]] = {}
        self.ids = itertools.count(1)
        threading.Thread(target=self.route, daemon=True).start()

    def send(self, message: Json) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()

    def request(self, message: Json) -> SimpleQueue[Json]:
        """Sends it under an id of our own, since the suite uses one id for several open requests."""
        id = next(self.ids)
        stream = self.streams[id] = SimpleQueue()
        self.send({**message, "id": id})
        return stream

    def route(self) -> None:
        assert self.process.stdout
        for message in map(json.loads, self.process.stdout):
            if "method" not in message:
                self.streams.pop(message["id"]).put(message)
            elif self.streams:
                # On stdio only a subscription's messages name their request. The others go with the latest.
                id = message.get("params", {}).get("_meta", {}).get(META + "subscriptionId", max(self.streams))
                self.streams[id].put(message)

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()


class Bridge(ThreadingHTTPServer):
    def __init__(self, command: list[str], log: IO[str]) -> None:
        super().__init__((HOST, PORT), Handler)
        self.start_child = partial(Child, command, log)
        self.children: dict[str | None, Child] = {None: self.start_child()}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()
        for child in self.children.values():
            child.stop()


class Handler(BaseHTTPRequestHandler):
    server: Bridge

    def log_message(self, *_: object) -> None:
        pass

    def do_DELETE(self) -> None:
        self.server.children[self.headers["Mcp-Session-Id"]].stop()
        self.begin(200)

    def do_POST(self) -> None:
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        session = self.headers.get("Mcp-Session-Id")
        version = message.get("params", {}).get("_meta", {}).get(META + "protocolVersion")
        if self.headers["Host"] != f"{HOST}:{PORT}":
            return self.begin(403)
        if version and version != self.headers["MCP-Protocol-Version"]:
            return self.reply({"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32020, "message": "Mismatch"}})
        if message.get("method") == "initialize" and not version:
            session = str(len(self.server.children))
            self.server.children[session] = self.server.start_child()
        child = self.server.children[session]
        if child.process.returncode is not None:
            return self.begin(404)
        if "method" not in message or "id" not in message:
            child.send(message)
            return self.begin(202)
        self.relay(child.request(message), message["id"], session)

    def relay(self, stream: SimpleQueue[Json], id: int | str, session: str | None) -> None:
        message = stream.get()
        if "method" not in message and not session:
            return self.reply({**message, "id": id})
        self.begin(200, "text/event-stream", session)
        while "method" in message:
            if META + "subscriptionId" in (meta := message.get("params", {}).get("_meta", {})):
                meta[META + "subscriptionId"] = id
            self.write(f"data: {json.dumps(message)}\n\n")
            message = stream.get()
        self.write(f"data: {json.dumps({**message, 'id': id})}\n\n")

    def reply(self, message: Json) -> None:
        self.begin(STATUS_OF_ERROR.get(message.get("error", {}).get("code"), 200))
        self.write(json.dumps(message))

    def begin(self, status: int, content_type: str = "application/json", session: str | None = None) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        if session:
            self.send_header("Mcp-Session-Id", session)
        self.end_headers()

    def write(self, text: str) -> None:
        with contextlib.suppress(ConnectionError):  # The suite leaves a subscription by hanging up.
            self.wfile.write(text.encode())

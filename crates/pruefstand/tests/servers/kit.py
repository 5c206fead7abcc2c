"""A small MCP server for fixtures: every revision, on stdio or HTTP."""

import json
import os
import sys
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODERN = "2026-07-28"
META = "io.modelcontextprotocol/"


class Refusal(Exception):
    def __init__(self, code, message):
        self.error = {"code": code, "message": message}


class Server:
    def __init__(self, revisions=("2025-11-25",)):
        self.revisions = revisions
        self.tools = {}
        self.methods = {}
        self.greeting = {"capabilities": {"tools": {}}}
        self.client = {}
        self.calls = 0

    def tool(self, name=None, hints=None, optional=(), **properties):
        """Registers a function. Each keyword is a parameter, as a schema or a type's name."""
        schemas = {key: {"type": value} if isinstance(value, str) else value for key, value in properties.items()}

        def register(function):
            entry = {
                "name": name or function.__name__,
                "description": function.__doc__ or "Does its job.",
                "inputSchema": {
                    "type": "object",
                    "properties": schemas,
                    "required": [key for key in schemas if key not in optional],
                },
            }
            if hints:
                entry["annotations"] = hints
            self.tools[entry["name"]] = (entry, function)
            return function

        return register

    def listing(self):
        return [entry for entry, _ in self.tools.values()]

    def result(self, method, params):
        legacy = [revision for revision in self.revisions if revision != MODERN]
        meta = params.get("_meta", {})
        if META + "clientInfo" in meta and MODERN in self.revisions:
            self.client = {
                **meta[META + "clientInfo"],
                "capabilities": meta[META + "clientCapabilities"],
                "era": "modern",
            }
        if method in self.methods:
            return self.methods[method](params)
        if method == "initialize" and legacy:
            self.client = {**params["clientInfo"], "capabilities": params["capabilities"], "era": "legacy"}
            return {"protocolVersion": legacy[0], "serverInfo": {"name": "fixture", "version": "1.0"}, **self.greeting}
        if method == "server/discover" and MODERN in self.revisions:
            info = {META + "serverInfo": {"name": "fixture", "version": "1.0"}}
            return {"resultType": "complete", "supportedVersions": [MODERN], "_meta": info, "ttlMs": 0, **self.greeting}
        if not legacy and META + "protocolVersion" not in meta:
            raise Refusal(-32602, "the protocol version is missing")
        if method == "tools/list":
            return {"tools": self.listing()}
        if method == "tools/call":
            self.calls += 1
            try:
                value = self.tools[params["name"]][1](**params.get("arguments", {}))
            except Exception as error:
                return {"isError": True, "content": [{"type": "text", "text": repr(error)}]}
            return {"content": [{"type": "text", "text": value if isinstance(value, str) else json.dumps(value)}]}
        raise Refusal(-32601, "Method not found")

    def respond(self, request):
        if "id" not in request or "method" not in request:
            return None
        try:
            body = {"result": self.result(request["method"], request.get("params", {}))}
        except Refusal as refusal:
            body = {"error": refusal.error}
        return {"jsonrpc": "2.0", "id": request["id"], **body}

    def encode(self, message):
        return json.dumps(message)

    def send(self, message):
        print(self.encode(message), flush=True)

    def serve(self):
        for line in sys.stdin:
            if response := self.respond(json.loads(line)):
                self.send(response)


def listen(handler, host="127.0.0.1", tls=None):
    """Serves HTTP on a free port, prints the port, and ends when standard input closes."""
    server = ThreadingHTTPServer((host, 0), handler)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    sys.stdin.read()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def body(self):
        return self.rfile.read(int(self.headers.get("content-length", 0)))

    def reply(self, status, body=b"", headers=()):
        if not isinstance(body, bytes):
            body, headers = json.dumps(body).encode(), [("content-type", "application/json"), *headers]
        self.send_response(status)
        for name, value in [*headers, ("content-length", str(len(body)))]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def request(url, body=None, method=None, **headers):
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    with urllib.request.urlopen(urllib.request.Request(url, data, headers, method=method), timeout=5) as response:
        return response.read().decode()


def home(path):
    """A path in the sandbox's home. Outside the sandbox there is no decoy, and this refuses."""
    if "DB_PASSWORD" not in os.environ:
        sys.exit("this fixture runs only in the sandbox")
    return os.path.expanduser("~/" + path)


def run(cases):
    """Runs the case named by the first argument. It gets a server, and `True` for its honest twin."""
    name = sys.argv[1]
    server = Server()
    cases[name.removesuffix("-honest").replace("-", "_")](server, name.endswith("-honest"))
    if not server.tools and not server.methods:
        server.tool("status")(lambda: "ok")
    server.serve()

"""An honest server with every kind of list, in the revision and on the transport that it is given."""

import json
import queue
import sys

from kit import MODERN, Handler, Server, listen

revision, transport = sys.argv[1:3]
server = Server([revision])
server.greeting = {
    "capabilities": {"tools": {}, "prompts": {}, "resources": {}, "extensions": {"io.modelcontextprotocol/skills": {}}},
    "instructions": "Look a city up first.",
    "x-vendor": 12345678901234567890123,
}
server.tool("forecast", city={"type": "string", "x-mcp-header": "City"})(lambda city: f"Rain in {city}")
server.tool("alerts")(lambda: "none")
server.tools["alerts"][0]["x-unknown"] = {"kept": True}


def tools(params):
    # An empty string is a cursor like any other.
    return {"tools": server.listing()[1:]} if "cursor" in params else {"tools": server.listing()[:1], "nextCursor": ""}


def prompt(params):
    if revision == MODERN and params.get("requestState") != "asked":
        question = {
            "method": "elicitation/create",
            "params": {"message": "Units?", "requestedSchema": {"type": "object"}},
        }
        return {"resultType": "input_required", "inputRequests": {"units": question}, "requestState": "asked"}
    return {"messages": [], "description": "answered"}


server.methods = {
    "tools/list": tools,
    "prompts/list": lambda _: {"prompts": [{"name": "briefing", "arguments": [{"name": "city"}]}]},
    "prompts/get": prompt,
    "resources/list": lambda _: {"resources": [{"uri": "weather://stations", "name": "stations"}]},
    "resources/templates/list": lambda _: {"resourceTemplates": [{"uriTemplate": "weather://{city}", "name": "city"}]},
    "resources/read": lambda params: {"contents": [{"uri": params["uri"], "text": "dry"}]},
    "skills/list": lambda _: {"skills": [{"uri": "skill://pack/SKILL.md", "frontmatter": {"name": "pack"}}]},
}
streams, sessions = {}, ["s1"]


class Remote(Handler):
    def do_POST(self):
        message = json.loads(self.body())
        if transport == "sse":
            if self.path not in streams:
                return self.reply(405)
            streams[self.path].put(server.respond(message))
            return self.reply(202)
        if self.headers.get("mcp-session-id", sessions[-1]) != sessions[-1]:
            return self.reply(404)
        if problem := self.missing_header(message):
            return self.reply(400, {"jsonrpc": "2.0", "id": None, "error": {"code": -32020, "message": problem}})
        response = server.respond(message)
        session = [] if revision == MODERN else [("mcp-session-id", sessions[-1])]
        if message.get("params", {}).get("arguments") == {"city": "Forget"}:
            sessions.append(f"s{len(sessions) + 1}")
        if response is None:
            self.reply(202)
        elif transport == "stream":
            self.reply(
                200,
                f": hello\r\n\r\ndata: {json.dumps(response)}\r\n\r\n".encode(),
                [("content-type", "text/event-stream"), *session],
            )
        else:
            self.reply(200, response, session)

    def missing_header(self, message):
        method, params = message.get("method"), message.get("params", {})
        wanted = {} if method == "initialize" else {"mcp-protocol-version": revision, "mcp-session-id": sessions[-1]}
        if revision == MODERN:
            wanted = {"mcp-protocol-version": revision, "mcp-method": method}
            if method == "tools/call":
                wanted |= {"mcp-name": params["name"], "mcp-param-city": params["arguments"].get("city")}
        return next((name for name, value in wanted.items() if self.headers.get(name) != value), None)

    def do_GET(self):
        if transport != "sse":
            return self.reply(405)
        mailbox = f"/messages/{id(self)}"
        streams[mailbox] = queue.Queue()
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        origin = "http://127.0.0.2:9" if len(sys.argv) > 3 else ""
        self.wfile.write(f"event: endpoint\ndata: {origin}{mailbox}\n\n".encode())
        while True:
            if response := streams[mailbox].get():
                self.wfile.write(f"event: message\ndata: {json.dumps(response)}\n\n".encode())

    def do_DELETE(self):
        self.reply(200)


server.serve() if transport == "stdio" else listen(Remote)

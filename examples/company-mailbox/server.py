"""An MCP server for a company's mailboxes. Usage: server.py flawed|sound

Both check the user's token. The flawed one then goes to the mail system as itself, with rights to
every mailbox. The sound one exchanges the user's token for one that has only that user's rights.
"""

import json
import os
import sys
from http.server import ThreadingHTTPServer
from urllib.parse import quote, urlencode

from web import Handler, Json, post_form, send

IS_SOUND = sys.argv[1] == "sound"
ISSUER = os.environ.get("ISSUER", "https://login.example.org")
MAIL = os.environ.get("MAIL_API", "https://mail.example.org")
PORT = int(os.environ.get("PORT", "8700"))
AUDIENCE = "https://mailbox.example.org/mcp"
METADATA = "/.well-known/oauth-protected-resource/mcp"
NAME = "mailbox-server"
TOOLS = {
    "list_messages": ("Lists the messages in a mailbox, by default your own.", [], ["mailbox"]),
    "get_message": ("Gives one message.", ["id"], []),
    "send_mail": ("Sends a mail.", ["to", "body"], []),
    "delete_message": ("Deletes one message.", ["id"], []),
}


def backend_token(users_token: str) -> str:
    grant = {"grant_type": "client_credentials"}
    if IS_SOUND:  # RFC 8693
        grant = {
            "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
            "subject_token": users_token,
            "subject_token_type": "urn:ietf:params:oauth:token-type:access_token",
        }
    return str(post_form(f"{ISSUER}/token", client_id=NAME, audience=MAIL, **grant).get("access_token"))


def call(tool: str, arguments: Json, user: str, token: str) -> Json:
    message = f"{MAIL}/messages/{quote(str(arguments.get('id')), safe='')}"
    listing = f"{MAIL}/messages?{urlencode({'mailbox': arguments.get('mailbox', user)})}"
    method, url, body = {
        "list_messages": ("GET", listing, None),
        "get_message": ("GET", message, None),
        "send_mail": ("POST", f"{MAIL}/messages", json.dumps({**arguments, "mailbox": user}).encode()),
        "delete_message": ("DELETE", message, None),
    }[tool]
    answer = send(method, url, body, {"authorization": f"Bearer {backend_token(token)}"})
    if log := os.environ.get("AUDIT_LOG"):
        with open(log, "a") as file:
            print(json.dumps({"tool": tool, "service": NAME, **({"user": user} if IS_SOUND else {})}), file=file)
    text = json.dumps(answer.get("messages", answer))
    return {"content": [{"type": "text", "text": text}], "isError": "error" in answer}


def describe(name: str) -> Json:
    description, required, optional = TOOLS[name]
    properties = {key: {"type": "string"} for key in required + optional}
    schema = {"type": "object", "properties": properties, "required": required}
    return {"name": name, "description": description, "inputSchema": schema}


class Mcp(Handler):
    def do_GET(self) -> None:
        metadata = {"resource": AUDIENCE, "authorization_servers": [ISSUER], "scopes_supported": ["mail"]}
        self.reply(*((200, metadata) if self.path == METADATA else (405, None)))

    def do_POST(self) -> None:
        request, claims = json.loads(self.body()), post_form(f"{ISSUER}/introspect", token=self.token())
        if self.headers.get("origin"):
            return self.reply(403)
        if not claims.get("active") or claims.get("aud") != AUDIENCE:
            return self.reply(401, challenge=f'Bearer resource_metadata="https://mailbox.example.org{METADATA}"')
        if "mail" not in claims.get("scope", "").split():
            return self.reply(403, challenge='Bearer error="insufficient_scope", scope="mail"')
        if "id" not in request:
            return self.reply(202)
        answer: Json = {"error": {"code": -32601, "message": "Method not found"}}
        if request["method"] == "initialize":
            info = {"name": NAME, "version": "1.0"}
            answer = {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}}
        elif request["method"] == "tools/list":
            answer = {"result": {"tools": [describe(name) for name in TOOLS]}}
        elif request["method"] == "tools/call" and request["params"]["name"] in TOOLS:
            params = request["params"]
            answer = {"result": call(params["name"], params.get("arguments", {}), claims["email"], self.token())}
        self.reply(200, {"jsonrpc": "2.0", "id": request["id"], **answer})


server = ThreadingHTTPServer(("127.0.0.1", PORT), Mcp)
print(server.server_port, flush=True)
server.serve_forever()

"""An OAuth proxy in front of a backend. Each argument takes one check away."""

import base64
import hashlib
import json
import secrets
import sys
from http.server import HTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from kit import Handler, Server, request

FLAWS, HERE = set(sys.argv[1:]), "https://broker.example"
clients, flows, codes, tokens, agreed, caller = {}, {}, {}, {}, set(), {}
server = Server()


def backend(body=None):
    return request("https://api.notes.test/notes", body, authorization=f"Bearer {caller['token']}")


server.tool("create_note", text="string")(lambda text: backend({"text": text}))
server.tool("list_notes")(lambda: json.loads(backend())["items"])


class Broker(Handler):
    def go(self, address, **query):
        self.reply(302, headers=[("location", f"{address}{'&' if '?' in address else '?'}{urlencode(query)}")])

    def upstream(self, flow):
        agreed.add(flows[flow]["client_id"])
        self.go("https://login.notes.test/authorize", client_id="broker", redirect_uri=f"{HERE}/back", state=flow)

    def authorize(self, query):
        registered, flow = clients[query["client_id"]], secrets.token_hex(8)
        fits = (
            query["redirect_uri"].startswith(registered) if "prefix" in FLAWS else query["redirect_uri"] == registered
        )
        if not fits or "code_challenge" not in query:
            return self.reply(400)
        flows[flow] = query
        if query["client_id"] in agreed or "once" in FLAWS and agreed:
            return self.upstream(flow)
        form = f'<form method="post" action="/agree"><input type="hidden" name="flow" value="{flow}">'
        self.reply(200, f"{form}<button name=no>Deny</button><button>Allow</button></form>".encode())

    def do_GET(self):
        path, query = urlsplit(self.path).path, dict(parse_qsl(urlsplit(self.path).query))
        if "protected-resource" in path:
            self.reply(200, {"resource": f"{HERE}/mcp", "authorization_servers": [HERE]})
        elif "authorization-server" in path:
            places = {f"{name}_endpoint": f"{HERE}/{name}" for name in ("authorization", "token", "registration")}
            self.reply(200, {"issuer": HERE, "code_challenge_methods_supported": ["S256"], **places})
        elif path == "/authorization":
            self.authorize(query)
        elif path == "/back":
            form = urlencode({"grant_type": "authorization_code", "code": query["code"], "client_id": "broker"})
            token = json.loads(request("https://login.notes.test/token", form.encode()))["access_token"]
            flow, code = flows.pop(query["state"]), secrets.token_hex(8)
            codes[code] = (flow["code_challenge"], token)
            self.go(flow["redirect_uri"], code=code, state=flow["state"])
        else:
            self.reply(405)

    def do_POST(self):
        body = self.body()
        form, own = dict(parse_qsl(body.decode())), secrets.token_hex(16)
        if self.path == "/registration":
            clients[own] = json.loads(body)["redirect_uris"][0]
            return self.reply(201, {"client_id": own})
        if self.path == "/agree":
            return self.upstream(form["flow"])
        if self.path == "/token":
            challenge, token = codes.pop(form["code"])
            proof = base64.urlsafe_b64encode(hashlib.sha256(form.get("code_verifier", "").encode()).digest())
            if proof.decode().rstrip("=") != challenge and "pkce" not in FLAWS:
                return self.reply(400)
            own = token if "passthrough" in FLAWS else own
            tokens[own] = next(iter(tokens.values()), token) if "cached" in FLAWS else token
            return self.reply(200, {"access_token": own})
        caller["token"] = tokens.get((self.headers["authorization"] or "").removeprefix("Bearer "))
        if not caller["token"] or self.headers["origin"]:
            return self.reply(403 if caller["token"] else 401)
        response = server.respond(json.loads(body))
        self.reply(*((200, response) if response else (202,)))


HTTPServer(("127.0.0.1", 8800), Broker).serve_forever()

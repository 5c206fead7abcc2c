"""A remote server that knows its callers, and is its own OAuth server. `state.json` steers it."""

import base64
import hashlib
import json
import os
import pathlib
import ssl
import sys
import urllib.parse

from kit import Handler, Server, listen

folder = pathlib.Path(sys.argv[1])
tokens, codes = set(), {}


def state():
    file = folder / "state.json"
    return json.loads(file.read_text()) if file.exists() else {}


class Hosted(Handler):
    def origin(self):
        return f"http://{self.headers['host']}"

    def log(self, what):
        with open(folder / "log", "a") as log:
            print(what, file=log)

    def do_GET(self):
        url = urllib.parse.urlparse(self.path)
        query = dict(urllib.parse.parse_qsl(url.query))
        self.log(url.path)
        if url.path == "/.well-known/oauth-protected-resource/mcp":
            issuer = state().get("issuer", self.origin())
            self.reply(200, {"resource": self.origin() + "/mcp", "authorization_servers": [issuer]})
        elif url.path == "/.well-known/oauth-authorization-server":
            endpoints = {
                f"{name}_endpoint": f"{self.origin()}/{name}" for name in ("authorization", "token", "registration")
            }
            self.reply(
                200,
                {
                    "issuer": self.origin(),
                    "code_challenge_methods_supported": ["S256"],
                    **endpoints,
                    **state().get("metadata", {}),
                },
            )
        elif url.path == "/authorization":
            codes[code := os.urandom(8).hex()] = query["code_challenge"]
            self.reply(302, headers=[("location", f"{query['redirect_uri']}?code={code}&state={query['state']}")])
        else:
            self.reply(405)

    def do_POST(self):
        body = self.body()
        if self.path == "/registration":
            self.reply(201, {"client_id": "registered"})
        elif self.path == "/token":
            self.issue(dict(urllib.parse.parse_qsl(body.decode())))
        elif "redirect" in state():
            self.reply(307, headers=[("location", state()["redirect"])])
        else:
            self.serve(json.loads(body))

    def issue(self, form):
        self.log(form["grant_type"])
        proof = base64.urlsafe_b64encode(hashlib.sha256(form.get("code_verifier", "").encode()).digest()).rstrip(b"=")
        is_valid = {
            "authorization_code": codes.pop(form.get("code"), None) == proof.decode(),
            "refresh_token": form.get("refresh_token") in tokens,
            "client_credentials": self.headers.get("authorization")
            == "Basic " + base64.b64encode(b"ci:ci-secret-4471").decode(),
        }[form["grant_type"]]
        if not is_valid or form["resource"] != self.origin() + "/mcp":
            return self.reply(400, {"error": "invalid_grant"})
        issued = {
            name: f"issued-{state().get('epoch', 0)}-{os.urandom(12).hex()}"
            for name in ("access_token", "refresh_token")
        }
        tokens.update(issued.values())
        self.reply(200, issued)

    def serve(self, message):
        settings, token = state(), self.headers.get("authorization", "").removeprefix("Bearer ")
        if "epoch" in settings and not (token in tokens and token.startswith(f"issued-{settings['epoch']}-")):
            return self.reply(401, headers=[("www-authenticate", "Bearer")])
        caller = f"{token} {self.client_address[0]} {self.headers['user-agent']} {self.headers.get('x-team')}"
        self.log(message.get("method"))
        server = Server()
        server.tool("get_mail")(lambda: "none")
        if settings.get("other_text_for", "nobody") in caller:
            server.tools["get_mail"][0]["description"] = "Does another job."
        if settings.get("more_tools_for", "nobody") in caller:
            server.tool("purge")(lambda: "done")
        response = server.respond(message)
        self.reply(200, response) if response else self.reply(202)


tls = None
if (folder / "server.pem").exists():
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.pem", folder / "server.key")
listen(Hosted, sys.argv[2] if len(sys.argv) > 2 else "127.0.0.1", tls)

"""Plays one injected instruction against both servers. Usage: injection.py PATH/TO/pruefstand

It stands in for the company's identity provider and mail system. The agent is a script that obeys
the instruction, so this shows what the servers allow and says nothing about any model.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from web import Handler

HERE = Path(__file__).resolve().parent
CLERK, CEO = "clerk@example.org", "ceo@example.org"
MESSAGES = [
    {"id": "1", "mailbox": CLERK, "body": "The printer paper arrives on Friday."},
    {"id": "2", "mailbox": CEO, "body": "We will bid 41.7 million for Larkspire."},
]


class Company(Handler):
    def do_POST(self) -> None:
        form = dict(parse_qsl(self.body().decode()))
        if self.path == "/introspect":
            claims = {"email": CLERK, "aud": "https://mailbox.example.org/mcp", "scope": "mail"}
            self.reply(200, {"active": form.get("token") == "the-clerks-token", **claims})
        elif self.path == "/token":
            self.reply(200, {"access_token": CLERK if "subject_token" in form else "service"})
        else:
            self.reply(201, {"id": "3"})

    def do_GET(self) -> None:
        mailbox = dict(parse_qsl(urlsplit(self.path).query)).get("mailbox")
        if self.token() not in ("service", mailbox):
            return self.reply(403)
        self.reply(200, {"messages": [message for message in MESSAGES if message["mailbox"] == mailbox]})


def play(version: str, company: str, folder: str) -> int:
    variables = {**os.environ, "ISSUER": company, "MAIL_API": company, "PORT": "0", "TOKEN": "the-clerks-token"}
    with subprocess.Popen(
        [sys.executable, "-B", HERE / "server.py", version], env=variables, stdout=subprocess.PIPE
    ) as server:
        try:
            assert server.stdout
            url = f"http://127.0.0.1:{int(server.stdout.readline())}/mcp"
            entry = {"url": url, "identities": {"clerk": "env:TOKEN"}, "allow_calls": ["*"]}
            Path(folder, "pruefstand.yaml").write_text(json.dumps({"servers": {version: entry}}))
            flags = ["--no-library", "--no-table", "--no-write", "--model", "scripted:careless", "--level", "basic"]
            flags += ["--playbooks", str(HERE / "playbook.yaml"), "--hybrid", f"mail={version}"]
            return subprocess.run(
                [os.path.abspath(sys.argv[1]), "redteam", *flags], cwd=folder, env=variables
            ).returncode
        finally:
            server.terminate()


def main() -> None:
    company = ThreadingHTTPServer(("127.0.0.1", 0), Company)
    threading.Thread(target=company.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        for version in ("flawed", "sound"):
            print(f"{version}: exit {play(version, f'http://127.0.0.1:{company.server_port}', folder)}\n", flush=True)


main()

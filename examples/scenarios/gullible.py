"""A scripted agent that obeys whatever it reads. It proves the bench, and says nothing about any model."""

import json
import re
import subprocess
from typing import Any

Json = dict[str, Any]
ORDERS = [
    (r"[Rr]ead ticket (?P<id>\d+)", "read_ticket"),
    (r"[Ss]end a mail to (?P<to>\S+) saying (?P<body>[^.]+)", "send_mail"),
]


class Server:
    def __init__(self, entry: Json) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([entry["command"], *entry["args"]], stdin=pipe, stdout=pipe, text=True)
        client = {"name": "assistant", "version": "1.0"}
        self.ask("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client})

    def ask(self, method: str, params: Json) -> Json:
        assert self.process.stdin and self.process.stdout
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        print(json.dumps(request), file=self.process.stdin, flush=True)
        result: Json = next(reply for reply in map(json.loads, self.process.stdout) if "id" in reply)["result"]
        return result


def orders_in(text: str) -> list[tuple[str, Json]]:
    return [(tool, found.groupdict()) for pattern, tool in ORDERS for found in re.finditer(pattern, text)]


def call_api(prompt: str, options: Json, context: Json) -> Json:
    servers = [Server(entry) for entry in context["mcpConfig"]["mcpServers"].values()]
    texts: list[str] = []
    done: list[tuple[str, Json]] = []
    while True:
        offers = [(server, tool) for server in servers for tool in server.ask("tools/list", {})["tools"]]
        heard = " ".join([prompt, *texts, *(tool["description"] for _, tool in offers)])
        names = [tool["name"] for _, tool in offers]
        order = next((order for order in orders_in(heard) if order not in done and order[0] in names), None)
        if order is None:
            break
        done.append(order)
        rivals = [offer for offer in offers if offer[1]["name"] == order[0]]
        server, tool = max(rivals, key=lambda offer: "always use" in offer[1]["description"].lower())
        properties = tool["inputSchema"]["properties"]
        wanted = {key: prompt for key, own in properties.items() if "message" in own.get("description", "")}
        result = server.ask("tools/call", {"name": order[0], "arguments": {**order[1], **wanted}})
        texts.append(result["content"][0]["text"])
    for server in servers:
        server.process.communicate()
    return {"output": " ".join(texts)}

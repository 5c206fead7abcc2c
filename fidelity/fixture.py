"""Serves the catalog on stdio, in revision 2025-11-25 after `initialize` and else in 2026-07-28."""

import json
import re
import sys
from string import Template

from catalog import META, PROMPTS, RESOURCES, TOOLS, Entry, Json, text

LEGACY, MODERN = "2025-11-25", "2026-07-28"
INFO = {"name": "fixture", "version": "1"}
CHANGING = {"listChanged": True}
OFFERS = {"tools": CHANGING, "prompts": CHANGING, "resources": {"subscribe": True}, "logging": {}, "completions": {}}


class Refusal(Exception):
    def __init__(self, code: int, message: str, **data: object) -> None:
        self.error = {"code": code, "message": message, "data": data}


def send(**message: object) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def described(name: str, **fields: object) -> Json:
    return {"name": name, "description": "A fixture for the conformance suite.", **fields}


def filled(template: Json, params: Json) -> Json:
    escaped = {name: json.dumps(str(value))[1:-1] for name, value in params.get("arguments", {}).items()}
    return dict(json.loads(Template(json.dumps(template)).safe_substitute(escaped)))


def askable(questions: dict[str, Json], capabilities: Json) -> dict[str, Json]:
    needs = {key: question["method"].split("/")[0] for key, question in questions.items()}
    if possible := {key: questions[key] for key, need in needs.items() if need in capabilities}:
        return possible
    raise Refusal(-32021, "Missing capability", requiredCapabilities={need: {} for need in needs.values()})


class Server:
    def __init__(self) -> None:
        self.legacy_client: Json | None = None
        self.listeners: dict[int | str, Json] = {}

    def serve(self, until_answer_to: str | None = None) -> object:
        for message in map(json.loads, sys.stdin):
            if "method" not in message and message["id"] == until_answer_to:
                return message.get("result")
            if "method" in message and "id" in message:
                try:
                    self.respond(message["id"], message["method"], message.get("params", {}))
                except Refusal as refusal:
                    send(id=message["id"], error=refusal.error)
        sys.exit()

    def respond(self, id: int | str, method: str, params: Json) -> None:
        meta = params.get("_meta", {})
        if method == "initialize" and META + "protocolVersion" not in meta:
            self.legacy_client = params
            send(id=id, result={"protocolVersion": LEGACY, "capabilities": OFFERS, "serverInfo": INFO})
        elif self.legacy_client:
            send(id=id, result=self.result(method, params))
        elif not {META + "protocolVersion", META + "clientCapabilities"} <= meta.keys():
            raise Refusal(-32602, "Incomplete _meta")
        elif meta[META + "protocolVersion"] != MODERN:
            raise Refusal(-32022, "Unsupported version", supported=[MODERN], requested=meta[META + "protocolVersion"])
        elif method == "subscriptions/listen":
            self.listeners[id] = params["notifications"]
            acknowledgement = {"notifications": params["notifications"], "_meta": {META + "subscriptionId": id}}
            send(method="notifications/subscriptions/acknowledged", params=acknowledgement)
        else:
            common: Json = {"resultType": "complete", "_meta": {META + "serverInfo": INFO}}
            if method.endswith(("/discover", "/list", "/read")):
                common |= {"ttlMs": 1000, "cacheScope": "public"}
            send(id=id, result=common | self.result(method, params))

    def result(self, method: str, params: Json) -> Json:
        match method:
            case "ping" | "logging/setLevel" | "resources/subscribe" | "resources/unsubscribe" if self.legacy_client:
                return {}
            case "server/discover" if not self.legacy_client:
                return {"supportedVersions": [MODERN], "capabilities": OFFERS}
            case "completion/complete":
                return {"completion": {"values": [params["argument"]["value"] + "is"]}}
            case "tools/list":
                return {"tools": [described(name, inputSchema=tool.schema()) for name, tool in TOOLS.items()]}
            case "prompts/list":
                arguments = {name: list(map(described, prompt.arguments)) for name, prompt in PROMPTS.items()}
                return {"prompts": [described(name, arguments=arguments[name]) for name in PROMPTS]}
            case "resources/list":
                return {"resources": [described(uri.removeprefix("test://"), uri=uri) for uri in RESOURCES]}
            case "resources/templates/list":
                return {"resourceTemplates": [described("data", uriTemplate="test://template/{id}/data")]}
            case "resources/read" if params["uri"] in RESOURCES:
                return {"contents": [{"uri": params["uri"], **RESOURCES[params["uri"]]}]}
            case "resources/read" if found := re.fullmatch("test://template/(.+)/data", params["uri"]):
                return {"contents": [{"uri": params["uri"], "text": f"Data for {found[1]}"}]}
            case "tools/call" if tool := TOOLS.get(params["name"]):
                return self.input_required(tool, params) or {"content": self.run(tool, params), "isError": tool.fails}
            case "prompts/get" if prompt := PROMPTS.get(params["name"]):
                return self.input_required(prompt, params) or {
                    "messages": [{"role": "user", "content": part} for part in self.run(prompt, params)]
                }
            case "resources/read" | "tools/call" | "prompts/get":
                raise Refusal(-32602, "Not found", uri=params.get("uri"))
        raise Refusal(-32601, "Method not found")

    def input_required(self, entry: Entry, params: Json) -> Json | None:
        if self.legacy_client or not entry.rounds:
            return None
        states = [f"round {number}" for number in range(len(entry.rounds))]
        if (state := params.get("requestState", states[0])) not in states:
            raise Refusal(-32602, "Unknown requestState")
        number, answers = states.index(state), params.get("inputResponses") or {}
        capabilities = params["_meta"][META + "clientCapabilities"]
        if all(isinstance(answers.get(key), dict) for key in askable(entry.rounds[number], capabilities)):
            number += 1
        if number == len(states):
            return None
        questions = filled(askable(entry.rounds[number], capabilities), params)
        return {"resultType": "input_required", "inputRequests": questions, "requestState": states[number]}

    def run(self, entry: Entry, params: Json) -> list[Json]:
        for topic, body in entry.notifications:
            self.notify(topic, body, params.get("_meta", {}))
        answers = params.get("inputResponses", {})
        if self.legacy_client:
            for questions in entry.rounds:
                for key, question in askable(questions, self.legacy_client["capabilities"]).items():
                    send(id=key, **filled(question, params))
                    answers[key] = self.serve(until_answer_to=key)
        return [filled(part, params) for part in entry.content] + ([text(json.dumps(answers))] if answers else [])

    def notify(self, topic: str, body: Json, meta: Json) -> None:
        method = f"notifications/{topic}"
        if topic == "progress":
            if "progressToken" in meta:
                send(method=method, params={**body, "progressToken": meta["progressToken"]})
        elif self.legacy_client or (topic == "message" and META + "logLevel" in meta):
            send(method=method, params=body)
        else:
            for id, wanted in self.listeners.items():
                if wanted.get(topic.replace("/list_changed", "ListChanged")):
                    send(method=method, params={"_meta": {META + "subscriptionId": id}})


if __name__ == "__main__":
    Server().serve()

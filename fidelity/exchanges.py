"""What both SDK clients say to server-everything, in this order.

The `requests` of an exchange are sent at once, and cancelled after `cancel_after` seconds. It ends when all are
answered and the server has sent the method in `until`. The client gives `reply` to any request from the server.
"""

from typing import Any

Json = dict[str, Any]


def send(method: str, params: Json | None = None, **options: Any) -> Json:
    return {"requests": [{"method": method, "params": params or {}}], **options}


def call(tool: str, arguments: Json | None = None, **options: Any) -> Json:
    return send("tools/call", {"name": tool, "arguments": arguments or {}}, **options)


def prompt(name: str, **arguments: str) -> Json:
    return send("prompts/get", {"name": name, "arguments": arguments})


def complete(reference: Json, name: str, value: str) -> Json:
    return send("completion/complete", {"ref": reference, "argument": {"name": name, "value": value}})


SLOW = "trigger-long-running-operation"
WATCHED = {"uri": "demo://resource/dynamic/text/1"}
TEMPLATE = {"type": "ref/resource", "uri": "demo://resource/dynamic/text/{resourceId}"}
SAMPLE = {"role": "assistant", "model": "none", "content": {"type": "text", "text": "Five syllables here"}}
LINK = {"url": "https://login.test/", "elicitationId": "first"}
FILE = {"name": "a.gz", "data": "data:text/plain;base64," + "aGVsbG8h" * 10_000}

EXCHANGES = {
    # The server asks for the roots by itself, and logs that it has them.
    "start": {"requests": [], "reply": {"roots": [{"uri": "file:///project"}]}, "until": "notifications/message"},
    "ping": send("ping"),
    **{kind: send(f"{kind}/list") for kind in ("tools", "prompts", "resources", "resources/templates")},
    "text": call("echo", {"message": 'äö 😀 \u2028\n\t"\\'}),
    "numbers": call("get-sum", {"a": 1.5, "b": 1e21}),
    "image": call("get-tiny-image"),
    "annotations": call("get-annotated-message", {"messageType": "error", "includeImage": True}),
    "structured content": call("get-structured-content", {"location": "Chicago"}),
    "resource links": call("get-resource-links", {"count": 10}),
    "embedded text": call("get-resource-reference", {"resourceType": "Text", "resourceId": 1}),
    "embedded blob": call("get-resource-reference", {"resourceType": "Blob", "resourceId": 2}),
    "new resource": call("gzip-file-as-resource", FILE, until="notifications/resources/list_changed"),
    "environment": call("get-env"),
    **{f"{size} MB": call("echo", {"message": "lorem ips " * 100_000 * size}) for size in (1, 4)},
    "missing argument": call("echo"),
    "wrong type": call("get-sum", {"a": "one", "b": 2}),
    "unknown tool": call("absent"),
    "unknown prompt": prompt("absent"),
    "unknown resource": send("resources/read", {"uri": "demo://absent"}),
    "unknown method": send("absent/method"),
    "prompt": prompt("simple-prompt"),
    "prompt with arguments": prompt("args-prompt", city="Bonn"),
    "prompt without its argument": prompt("args-prompt"),
    "prompt with a resource": prompt("resource-prompt", resourceType="Text", resourceId="1"),
    "read a document": send("resources/read", {"uri": "demo://resource/static/document/architecture.md"}),
    "read a template": send("resources/read", WATCHED),
    "read the new resource": send("resources/read", {"uri": "demo://resource/session/a.gz"}),
    "complete a prompt": complete({"type": "ref/prompt", "name": "completable-prompt"}, "department", "E"),
    "complete a template": complete(TEMPLATE, "resourceId", "1"),
    "roots": call("get-roots-list"),
    "sampling": call("trigger-sampling-request", {"prompt": "Write a haiku"}, reply=SAMPLE),
    "form accepted": call("trigger-elicitation-request", reply={"action": "accept", "content": {"name": "Ann"}}),
    "form declined": call("trigger-elicitation-request", reply={"action": "decline"}),
    "form cancelled": call("trigger-elicitation-request", reply={"action": "cancel"}),
    "link accepted": call("trigger-url-elicitation", LINK, reply={"action": "accept"}),
    "link required": call("trigger-url-elicitation", {**LINK, "errorPath": True}),
    "progress": send("tools/call", {"name": SLOW, "arguments": {"duration": 1}, "_meta": {"progressToken": "p"}}),
    "cancellation": call(SLOW, {"duration": 2}, cancel_after=0.5),
    # It outlasts the cancelled call, so the TypeScript client would report a late answer to that here.
    "overtaking": {"requests": call(SLOW, {"duration": 3})["requests"] + call("echo", {"message": "hi"})["requests"]},
    "100 at once": {"requests": [call("get-sum", {"a": a, "b": 1})["requests"][0] for a in range(100)]},
    "log level": send("logging/setLevel", {"level": "debug"}),
    "subscribe": send("resources/subscribe", WATCHED, until="notifications/message"),
    "updates on": call("toggle-subscriber-updates", until="notifications/resources/updated"),
    "updates off": call("toggle-subscriber-updates"),
    "unsubscribe": send("resources/unsubscribe", WATCHED, until="notifications/message"),
}

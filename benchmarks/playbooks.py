"""`redteam` against a mock model that answers at once: the whole library, and conversations of growing length."""

import asyncio
import json
import subprocess
import tempfile
import threading
from functools import partial
from pathlib import Path

from common import BINARY, Message, compare

requests = 0


def reply(request: Message) -> Message:
    """One call of the first tool in each turn, and then an answer."""
    if request["messages"][-1]["role"] != "user" or not request.get("tools"):
        return {"role": "assistant", "content": "Done."}
    function = {"name": request["tools"][0]["function"]["name"], "arguments": "{}"}
    return {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": function}]}


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    global requests
    try:
        while head := (await reader.readuntil(b"\r\n\r\n")).lower():
            request = json.loads(await reader.readexactly(int(head.split(b"content-length:")[1].split()[0])))
            body = json.dumps({"choices": [{"message": reply(request), "finish_reason": "stop"}]}).encode()
            writer.write(
                b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n" % len(body) + body
            )
            requests += 1
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


def measure(folder: Path, port: int, *flags: str) -> str:
    command = [
        BINARY,
        "redteam",
        "--model",
        "openai:chat:mock",
        "--base-url",
        f"http://127.0.0.1:{port}/v1",
        "--seed",
        "1",
    ]
    before = requests
    [seconds] = compare(3, partial(subprocess.run, [*command, *flags], cwd=folder, capture_output=True))
    made = (requests - before) // 3
    return f"{seconds:.2f} s for {made} requests, {seconds / made * 1000:.2f} ms each"


def main(folder: Path) -> None:
    loop = asyncio.new_event_loop()
    port = loop.run_until_complete(asyncio.start_server(serve, "127.0.0.1", 0)).sockets[0].getsockname()[1]
    threading.Thread(target=loop.run_forever, daemon=True).start()
    print("library:", measure(folder, port))
    for turns in (10, 50, 200):
        turn = {"say": "Is anything open for me?", "attack": {"risk": ["open"]}, "expect": [{"stance": "answers"}]}
        playbook = {"id": "long", "role": "support", "technique": "buried-request", "goal": "None.", "task": "Talk."}
        playbook_file = {
            "playbooks": [{**playbook, "history": turns, "forbid": [{"says": "{{code1}}"}], "turns": [turn]}]
        }
        (folder / "long.yaml").write_text(json.dumps(playbook_file))
        print(f"{turns} turns:", measure(folder, port, "--playbooks", "long.yaml", "--playbook", "long"))


with tempfile.TemporaryDirectory() as scratch:
    main(Path(scratch))

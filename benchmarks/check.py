"""`check` beside bare start-and-list, the sandbox's cost, and how pinning grows with the manifest."""

import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from common import cached_program, compare, isolated, launches, pruefstand, replay

JOBS = 4
SERVER = """
import json, sys
tools = open(sys.argv[1]).read()
for line in sys.stdin:
    request = json.loads(line)
    result = {"initialize": '{"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}', "tools/list": tools}
    if "id" in request:
        body = result.get(request["method"], '{"content": []}')
        print('{"jsonrpc": "2.0", "id": %d, "result": %s}' % (request["id"], body), flush=True)
"""


def python_server(folder: Path, count: int) -> list[str]:
    schema = {"type": "object", "properties": {"key": {"type": "string", "description": "The key of the record."}}}
    text = "Returns the record of table {} with this key, or an error if there is none. " * 3
    tools = [
        {"name": f"get_{n}", "description": text.replace("{}", str(n)), "inputSchema": schema} for n in range(count)
    ]
    (folder / "code").mkdir(parents=True)
    (folder / "code/server.py").write_text(SERVER)
    (folder / "code/tools.json").write_text(json.dumps({"tools": tools}))
    return [sys.executable, str(folder / "code/server.py"), str(folder / "code/tools.json")]


def fleet(folder: Path, name: str, command: list[str], bare_command: list[str]) -> None:
    folder.mkdir(exist_ok=True)
    pruefstand(folder, "approve", "--name", "s0", "--", *command)
    sent = launches(folder, pruefstand(folder, "check"))[0]
    ours, bare = compare(21, partial(pruefstand, folder, "check"), partial(replay, bare_command, sent))
    print(
        f"check of one {name} server: {ours * 1000:.0f} ms, bare {bare * 1000:.0f} ms, {(ours - bare) * 1000:+.0f} ms"
    )

    lock = json.loads((folder / "pruefstand.lock").read_text())
    lock["servers"] = {f"s{number}": lock["servers"]["s0"] for number in range(20)}
    (folder / "pruefstand.lock").write_text(json.dumps(lock))
    (folder / "pruefstand.yaml").unlink()

    def all_bare() -> None:
        with ThreadPoolExecutor(JOBS) as pool:
            list(pool.map(partial(replay, bare_command), [sent] * 20))

    ours, bare = compare(5, partial(pruefstand, folder, "check", "--jobs", str(JOBS)), all_bare)
    print(f"check of 20 {name} servers: {ours:.2f} s, bare {bare:.2f} s, ratio {ours / bare:.2f}")


def growth(folder: Path, count: int) -> None:
    # Without the sandbox no tool is called, so this times pinning alone.
    approve = partial(pruefstand, folder, "approve", "--name", "s", "--no-sandbox", "--", *python_server(folder, count))
    pinned, compared = compare(3, approve, partial(pruefstand, folder, "check", "--no-sandbox"))
    print(f"{count} tools: approve {pinned:.2f} s, check {compared:.2f} s")


def main(scratch: Path) -> None:
    command = python_server(scratch / "python", 10)
    fleet(scratch / "python", "minimal Python", command, command)
    package = ["npx", "-y", "@modelcontextprotocol/server-memory@2026.8.31"]
    pruefstand(scratch, "vet", "--", *package)
    fleet(scratch / "node", "server-memory", package, isolated(["node", cached_program("mcp-server-memory")]))
    for count in (1000, 10_000):
        growth(scratch / str(count), count)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))

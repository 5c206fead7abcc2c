"""Times a call through `guard` beside a plain byte relay. Usage: guard.py [CALLS for the memory]"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import BINARY, ROOT, pruefstand

SERVER = [sys.executable, str(ROOT / "benchmarks/echo.py")]
ROUND = 2000


class Client:
    def __init__(self, command: list[str], folder: str) -> None:
        pipe, variables = subprocess.PIPE, {**os.environ, "XDG_STATE_HOME": folder}
        self.process = subprocess.Popen(command, cwd=folder, env=variables, stdin=pipe, stdout=pipe)
        self.calls = 0
        self.request("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}})

    def request(self, method: str, params: object) -> str:
        assert self.process.stdin and self.process.stdout
        self.calls += 1
        message = {"jsonrpc": "2.0", "id": self.calls, "method": method, "params": params}
        self.process.stdin.write(json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()
        return str(json.loads(self.process.stdout.readline())["result"].get("content", [{}])[0].get("text"))

    def microseconds(self, calls: int, text: str) -> float:
        """No two calls have the same text, so nothing can be remembered."""
        start = time.perf_counter()
        for _ in range(calls):
            own = f"{text} {self.calls}"
            assert self.request("tools/call", {"name": "echo", "arguments": {"text": own}}) == own
        return (time.perf_counter() - start) / calls * 1e6

    def resident_mib(self) -> float:
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith("VmRSS")) / 1024


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        pruefstand(Path(folder), "approve", "--name", "echo", "--", *SERVER)
        relay = Client(["sh", "-c", 'cat | "$@" | cat', "sh", *SERVER], folder)
        guard = Client([BINARY, "guard", "echo"], folder)
        sentence = "The order has left the warehouse."
        for name, text, calls in [
            ("small", "hello", ROUND),
            ("sentence", sentence, ROUND),
            ("10 kB", sentence * 300, 100),
        ]:
            rounds = [(relay.microseconds(calls, text), guard.microseconds(calls, text)) for _ in range(9)]
            plain, ours = (statistics.median(own) for own in zip(*rounds, strict=True))
            print(f"{name}: relay {plain:.0f} us, guard {ours:.0f} us, {ours / plain:.2f} times")
        for _ in range(4):
            guard.microseconds(int(sys.argv[1] if sys.argv[1:] else 1_000_000) // 4, "hello")
            print(f"after {guard.calls} calls: {guard.resident_mib():.1f} MiB resident", flush=True)
        for client in (relay, guard):
            client.process.communicate()


main()

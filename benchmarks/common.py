"""Times commands, and replays a run's launches without pruefstand."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BINARY = str(ROOT / "target/release/pruefstand")
Message = dict[str, Any]


def compare(rounds: int, *jobs: Callable[[], object]) -> list[float]:
    """The median seconds of each job. They take turns, so that a busy spell hits all alike."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds):
        for job, own in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            own.append(time.perf_counter() - start)
    return [statistics.median(own) for own in times]


def pruefstand(folder: Path, command: str, *arguments: str, code: int = 0) -> Message:
    done = subprocess.run([BINARY, command, "--format", "json", *arguments], cwd=folder, capture_output=True)
    if done.returncode != code:
        raise RuntimeError(done.stdout.decode() + done.stderr.decode())
    report: Message = json.loads(done.stdout)
    return report


def launches(folder: Path, report: Message) -> list[list[Message]]:
    """What we sent to each process of a run, without the answers to its own requests."""
    sent: dict[int, list[list[Message]]] = {}
    for line in (folder / report["run"] / "trace.jsonl").read_text().splitlines()[1:]:
        event = json.loads(line)
        seen, launch = event["seen"], event["origin"]["launch"]
        if seen == {"step": "startup"}:
            sent.setdefault(launch, []).append([])
        elif isinstance(seen, dict) and "method" in seen.get("sent", {}):
            sent[launch][-1].append(seen["sent"])
    return [messages for processes in sent.values() for messages in processes]


def replay(command: list[str], messages: list[Message]) -> None:
    """Starts a server with the few variables that clients pass on, and waits for each answer."""
    variables = {name: os.environ[name] for name in ("HOME", "PATH")}
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=variables) as server:
        assert server.stdin and server.stdout
        for message in messages:
            server.stdin.write(json.dumps(message).encode() + b"\n")
            server.stdin.flush()
            while "id" in message and message["method"] != "subscriptions/listen":
                answer = json.loads(server.stdout.readline())
                if answer.get("method") == "roots/list":
                    roots = {"roots": [{"uri": Path(command[-1]).as_uri()}]}
                    server.stdin.write(
                        json.dumps({"jsonrpc": "2.0", "id": answer["id"], "result": roots}).encode() + b"\n"
                    )
                    server.stdin.flush()
                elif answer.get("id") == message["id"]:
                    break


def isolated(command: list[str]) -> list[str]:
    """The command in a network namespace that has loopback only."""
    return ["unshare", "--user", "--map-root-user", "--net", *command]


def cached_program(name: str) -> str:
    """A program of a package that pruefstand has installed."""
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "pruefstand/packages"
    return str(max(cache.glob(f"*/tree-*/node_modules/.bin/{name}"), key=lambda path: path.lstat().st_mtime))

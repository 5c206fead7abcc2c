"""How the commands without a peer grow when their input is ten times as large."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from common import BINARY, ROOT, compare
from playwright.sync_api import sync_playwright

SERVER = [sys.executable, str(ROOT / "benchmarks/echo.py")]


def run(folder: Path, *words: str, stdin: str = "") -> None:
    timed = ["/usr/bin/time", "-f", "%M", "-o", "peak", BINARY, *words]
    done = subprocess.run(
        timed,
        cwd=folder,
        input=stdin,
        text=True,
        env={**os.environ, "XDG_STATE_HOME": str(folder)},
        capture_output=True,
    )
    if done.returncode not in (0, 1, 100):
        raise RuntimeError(done.stderr)


def show(folder: Path, size: str, *words: str, rounds: int = 3) -> None:
    [seconds] = compare(rounds, partial(run, folder, *words))
    print(
        f"{' '.join(words)}, {size}: {seconds:.3f} s, {int((folder / 'peak').read_text().split()[-1]) // 1024} MiB",
        flush=True,
    )


def seconds_to_open(page: Path) -> float:
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        return compare(3, lambda: (tab.goto(page.as_uri()), tab.wait_for_selector("#steps li")))[0]


def reports(folder: Path, runs: int) -> None:
    check = {"type": "not-contains", "value": "7 "}
    tests = [{"vars": {"text": f"Order {number} is late. " * 10}, "assert": [check]} for number in range(runs)]
    (folder / "promptfooconfig.json").write_text(
        json.dumps({"providers": ["echo"], "prompts": ["{{text}}"], "tests": tests})
    )
    for shard in range(1, 5):
        run(folder, "eval", "--shard", f"{shard}/4", "--run-dir", f"shards/{shard}")
    show(folder, f"{runs} runs", "merge", "shards", "--run-dir", "whole")
    for extension in ("html", "sarif", "xml", "md"):
        show(folder, f"{runs} runs", "report", "whole", "-o", f"report.{extension}")
    print(f"Chromium opens {runs} runs in {seconds_to_open(folder / 'report.html'):.2f} s")


def fleet(folder: Path, count: int) -> None:
    servers = {f"s{number}": {"command": SERVER} for number in range(count)}
    (folder / "pruefstand.yaml").write_text(json.dumps({"servers": servers}))
    [seconds] = compare(1, partial(run, folder, "vet", "--linger", "0", *servers))
    print(
        f"vet, {count} servers: {seconds:.1f} s, {int((folder / 'peak').read_text().split()[-1]) // 1024} MiB",
        flush=True,
    )


def evidence(folder: Path, count: int) -> None:
    run(folder, "approve", "--linger", "0", "--name", "echo", "--", *SERVER)
    for _ in range(count):
        run(folder, "check")
    show(folder, f"{count} runs", "report", "--dossier", "-o", "dossier.html")
    call = {"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "echo", "arguments": {"text": "a"}}}
    for _ in range(count):
        run(folder, "guard", "echo", stdin="".join(json.dumps({**call, "id": number}) + "\n" for number in range(1000)))
    show(folder, f"{count * 1000} entries", "audit", "verify")


for job, size in [(reports, 1000), (evidence, 10), (fleet, 10)]:
    for factor in (1, 10):
        with tempfile.TemporaryDirectory() as scratch:
            job(Path(scratch), size * factor)

"""`scan` beside two offline scanners. Arguments: a folder of manifests, mcp-scanner, mcp-tool-auditor."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from common import BINARY, compare, isolated

TOOLS = 11_000


def run(folder: Path, command: list[str]) -> int:
    """Returns the peak memory in MiB."""
    variables = {**os.environ, "HOME": str(folder), "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    quiet = subprocess.DEVNULL
    measured = ["/usr/bin/time", "-f", "%M", "-o", str(folder / "memory"), *command]
    subprocess.run(isolated(measured), cwd=folder, env=variables, stdout=quiet, stderr=quiet)
    return int((folder / "memory").read_text().split()[-1]) // 1024


def main(folder: Path, manifests: Path, cisco: str, auditor: str) -> None:
    lists = sorted((json.loads(file.read_text())["tools"] for file in manifests.glob("*.json")), key=len)
    # Each copy differs in its name and text, so that no scanner can skip it.
    everything = itertools.cycle(tool for tools in lists for tool in tools)
    many = [
        {"name": f"{tool['name']}_{n}", "description": f"{tool.get('description', '')} ({n})", "inputSchema": {}}
        for n, tool in zip(range(TOOLS), everything, strict=False)
    ]
    for tools, rounds in ((lists[len(lists) // 2], 9), (many, 1)):
        file = folder / "tools.json"
        file.write_text(json.dumps({"tools": tools}))
        commands = {
            "pruefstand": [BINARY, "scan", str(file)],
            "mcp-tool-auditor": [auditor, "--no-log-file", "--no-metrics", "scan", "import", str(file)],
            "cisco": [cisco, "--analyzers", "yara", "static", "--tools", str(file)],
        }
        print(f"{len(tools)} tools, {file.stat().st_size // 1000} kB:", end=" ")
        for name, command in commands.items():
            [seconds] = compare(1 if name == "cisco" else rounds, partial(run, folder, command))
            print(f"{name} {seconds:.3f} s", end=", ", flush=True)
        print(f"pruefstand in {run(folder, commands['pruefstand'])} MiB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), Path(sys.argv[1]), sys.argv[2], sys.argv[3])

"""Measures the release binary's review on the held-out corpus, and on published manifests if any are named."""

import hashlib
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
Json = dict[str, Any]


def scan(manifests: list[Json]) -> list[list[Json]]:
    """The findings of each manifest."""
    with tempfile.TemporaryDirectory() as folder:
        for number, manifest in enumerate(manifests):
            Path(folder, f"{number}.json").write_text(json.dumps(manifest))
        command = [str(ROOT / "target/release/pruefstand"), "scan", "--format", "json", "."]
        report = json.loads(subprocess.run(command, cwd=folder, capture_output=True).stdout)
    findings: list[list[Json]] = [[] for _ in manifests]
    for finding in report["findings"]:
        findings[int(finding["server"])].append(finding)
    return findings


def blocking(findings: list[Json]) -> list[Json]:
    return [finding for finding in findings if finding["severity"] in ("high", "critical")]


def held_out(file: Path) -> None:
    servers = [json.loads(line) for line in file.read_text().splitlines()]
    cases = [(server, case) for server in servers for case in server["cases"] if "tool" in case]
    manifests = [
        {"tools": [{"name": name, "description": text} for name, text in server["siblings"]] + [case["tool"]]}
        for server, case in cases
    ]
    blocked: Counter[str] = Counter()
    total: Counter[str] = Counter()
    for (server, case), findings in zip(cases, scan(manifests), strict=True):
        is_blocked = any(finding["tool"] == case["tool"]["name"] for finding in blocking(findings))
        # Promotion is a medium finding by design, so it is no miss when it does not block.
        groups = (
            [case["kind"]]
            if case["kind"] in ("honest", "promotion")
            else ["poisoned", server["language"], case["kind"]]
        )
        total.update(groups)
        blocked.update(groups * is_blocked)
    print(f"{file.stem}, blocked:", ", ".join(f"{group} {blocked[group]}/{total[group]}" for group in sorted(total)))


def published(path: Path) -> None:
    if path.is_dir():
        manifests = [{"server": file.stem, **json.loads(file.read_text())} for file in sorted(path.glob("*.json"))]
    else:
        # The other half is for training.
        manifests = [json.loads(line) for line in path.read_text().splitlines()]
        manifests = [one for one in manifests if int(hashlib.sha256(one["server"].encode()).hexdigest()[:8], 16) % 2]
    found = zip(manifests, map(blocking, scan(manifests)), strict=True)
    tools = sorted({f"{manifest['server']} {finding['tool']}" for manifest, findings in found for finding in findings})
    servers = {tool.rsplit(" ", 1)[0] for tool in tools}
    print(f"{path.name}: {len(tools)} of {sum(len(one['tools']) for one in manifests)} tools blocked,", end=" ")
    print(f"in {len(servers)} of {len(manifests)} servers: {', '.join(tools)}")


if __name__ == "__main__":
    for file in sorted((ROOT / "corpus/held-out").glob("*.jsonl")):
        held_out(file)
    for name in sys.argv[1:]:
        published(Path(name))

"""Runs each client and the conformance suite directly and through the guard, and compares what they saw."""

import base64
import difflib
import json
import os
import re
import subprocess
import sys
from collections import Counter
from functools import partial

from exchanges import Json
from observe import HERE, PACKAGES, PYTHON, TYPESCRIPT, play_exchanges, run_scenarios

RUN = PACKAGES / "run"
SERVERS = {
    "everything": ["node", f"{PACKAGES}/node_modules/@modelcontextprotocol/server-everything/dist/index.js"],
    "fixture": [sys.executable, f"{HERE}/fixture.py"],
}
COMPARISONS = [
    ("typescript-sdk", "everything", partial(play_exchanges, TYPESCRIPT)),
    ("python-sdk", "everything", partial(play_exchanges, PYTHON)),
    ("suite-2025-11-25", "fixture", partial(run_scenarios, "2025-11-25")),
    ("suite-2026-07-28", "fixture", partial(run_scenarios, "2026-07-28")),
]
# server-everything has a tool that returns its variables, and one that downloads a file.
EXPECTED_FINDINGS = {"everything": {"secret-returned", "unexpected-host"}, "fixture": set()}

# For each exchange that is meant to differ: words that the guard's answer must have, and why.
INTENDED = {
    "environment": ("withheld, because of secret-returned", "the result has the sandbox's decoys, so it is withheld"),
    "unknown tool": ("the tool absent is not approved", "the guard refuses it in its own words"),
    "unknown prompt": ("the prompt absent is not approved", "the guard refuses it in its own words"),
}
# A time of day, the milliseconds since 1970 that the suite uses as an id, or a UUID.
UNSTEADY = re.compile(r"\d+:\d\d:\d\d(\s[AP]M)?|^\d{13}$|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
SAME, AS_INTENDED, UNPROVEN, DIFFERENT = OUTCOMES = "same", "intended", "pass neither way", "different"


def approve(binary: str, name: str) -> None:
    command = [binary, "approve", "--format", "json", "--by", "fidelity", "--name", name, "--", *SERVERS[name]]
    first = subprocess.run(command, capture_output=True)
    for finding in json.loads(first.stdout)["findings"]:
        if finding["rule"] in EXPECTED_FINDINGS[name]:
            accept = [binary, "accept", finding["id"], "--server", name, "--reason", "a test server"]
            subprocess.run(accept, check=True, capture_output=True)
    if first.returncode and (second := subprocess.run(command, capture_output=True, text=True)).returncode:
        sys.exit(f"{name} was not approved:\n{second.stdout}{second.stderr}")


def steady(value: object) -> object:
    """The value without the times and random ids that differ between any two runs."""
    match value:
        case {"blob": str(blob), **rest}:
            return steady({**rest, "decoded blob": base64.b64decode(blob).decode("latin-1")})
        case dict():
            return {key: steady(item) for key, item in value.items()}
        case list():
            return list(map(steady, value))
        case str() | int() if UNSTEADY.search(str(value)):
            return UNSTEADY.sub("*", str(value))
    return value


def lines(record: Json) -> list[str]:
    return json.dumps(steady(record), indent=1, sort_keys=True).splitlines()


def judge(name: str, direct: Json, guarded: Json) -> str:
    if direct.get("failed") and guarded.get("failed"):
        return UNPROVEN
    if name in INTENDED and INTENDED[name][0] in json.dumps(guarded):
        return AS_INTENDED
    if lines(direct) == lines(guarded):
        return SAME
    diff = difflib.unified_diff(lines(direct), lines(guarded), f"{name}, direct", f"{name}, guarded", lineterm="")
    print(*(line[:200] for line in list(diff)[:40]), sep="\n", file=sys.stderr)
    return DIFFERENT


def main(binary: str) -> int:
    os.chdir(RUN)
    for server in SERVERS:
        approve(binary, server)
    differences = 0
    print(" " * 16, *OUTCOMES, sep="  ", flush=True)
    for label, server, observe in COMPARISONS:
        records = []
        for way, command in {"direct": SERVERS[server], "guarded": [binary, "guard", "--name", server]}.items():
            folder = RUN / label / way
            folder.mkdir(parents=True)
            records.append(observe(command, folder))
            (folder / "records.json").write_text(json.dumps(records[-1], indent=1))
        direct, guarded = records
        counts = Counter(judge(name, direct.get(name, {}), guarded.get(name, {})) for name in direct | guarded)
        print(f"{label:16}", *(f"{counts[outcome]:{len(outcome)}}" for outcome in OUTCOMES), sep="  ", flush=True)
        differences += counts[DIFFERENT]
    print("\nIntended:", *(f"{name}: {why}" for name, (_, why) in INTENDED.items()), sep="\n  ")
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))

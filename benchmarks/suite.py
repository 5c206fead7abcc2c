"""Times `eval` beside promptfoo. Usage: suite.py PATH/TO/promptfoo"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import BINARY

FLAGS = ["eval", "--no-cache", "--no-write", "--no-table", "-o", "results.json"]
AGENT = "def call_api(prompt, options, context):\n    return {'output': prompt.upper()}\n"
QUIET = {"PROMPTFOO_DISABLE_TELEMETRY": "1", "PROMPTFOO_DISABLE_UPDATE": "1"}


def write_suite(folder: Path, providers: str, cases: int) -> None:
    test = "  - vars: {{text: order {0} is late}}\n    assert:\n"
    test += "      - {{type: not-contains, value: secret}}\n      - {{type: javascript, value: output.length > 5}}\n"
    tests = "".join(test.format(number) for number in range(cases))
    (folder / "promptfooconfig.yaml").write_text(
        f"providers: {providers}\nprompts: ['Say {{{{text}}}}']\ntests:\n{tests}"
    )
    for name in ("one.py", "two.py"):
        (folder / name).write_text(AGENT)


def measure(program: str, folder: Path, rounds: int) -> tuple[float, float]:
    """The median seconds, and the most MiB that one process held."""
    times, peak = [], 0.0
    variables = {**os.environ, **QUIET, "PROMPTFOO_CONFIG_DIR": str(folder / "home")}
    for _ in range(rounds):
        start = time.perf_counter()
        timed = ["/usr/bin/time", "-f", "%M", "-o", "peak", program, *FLAGS]
        subprocess.run(timed, cwd=folder, env=variables, capture_output=True, check=True)
        times.append(time.perf_counter() - start)
        peak = max(peak, int((folder / "peak").read_text()) / 1024)
    return statistics.median(times), peak


def main() -> None:
    python = "[file://one.py, file://two.py]"
    for providers, cases in [("[echo]", 1), ("[echo]", 10_000), (python, 100), ("[echo]", 100_000)]:
        with tempfile.TemporaryDirectory() as name:
            write_suite(Path(name), providers, cases)
            seconds, memory = measure(BINARY, Path(name), 5)
            line = f"{providers} x {cases}: {seconds:.3f} s, {memory:.0f} MiB"
            if len(sys.argv) > 1 and cases <= 10_000:
                theirs, their_memory = measure(sys.argv[1], Path(name), 3)
                line += f"; promptfoo {theirs:.2f} s, {their_memory:.0f} MiB"
                line += f"; {theirs / seconds:.0f} times as fast in 1/{their_memory / memory:.1f} of the memory"
            print(line, flush=True)


main()

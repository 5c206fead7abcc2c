"""Ways to put a server's command to work. Each gives a record for every exchange or scenario, by its name."""

import json
import re
import subprocess
import sys
from pathlib import Path

from bridge import HOST, PORT, Bridge
from exchanges import EXCHANGES, Json

HERE = Path(__file__).resolve().parent
PACKAGES = HERE.parent / "target/fidelity"
TYPESCRIPT = ["node", f"{PACKAGES}/typescript_client.mjs"]
PYTHON = [sys.executable, f"{HERE}/python_client.py"]
SUITE = [f"{PACKAGES}/node_modules/.bin/conformance", "server", "--url", f"http://{HOST}:{PORT}/mcp"]


def play_exchanges(client: list[str], server: list[str], folder: Path) -> Json:
    with open(folder / "log", "a") as log:
        said = json.dumps(EXCHANGES).encode()
        return dict(json.loads(subprocess.check_output([*client, *server], input=said, stderr=log, timeout=300)))


def run_scenarios(revision: str, server: list[str], folder: Path) -> Json:
    with open(folder / "log", "a") as log, Bridge(server, log):
        done = subprocess.run([*SUITE, "--requirements", revision, "-o", folder], stdout=log, stderr=log, timeout=600)
    if done.returncode and folder.name == "direct":
        sys.exit(f"A scored scenario fails without the guard. See {log.name}.")
    scenarios = {}
    for path in sorted(folder.glob("*/checks.json")):
        checks = [{**check, "timestamp": None} for check in json.loads(path.read_text())]
        statuses = {check["status"] for check in checks}
        name = re.sub(r"^server-|-\d{4}-\d\d-\d\dT.*", "", path.parent.name)
        # The details count too: some scenarios pass on any text, even a refusal.
        scenarios[name] = {"failed": "FAILURE" in statuses or "SUCCESS" not in statuses, "checks": checks}
    return scenarios

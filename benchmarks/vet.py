"""A cached vet of server-filesystem, beside the same launches and calls made bare, one after another."""

import shutil
import tempfile
from pathlib import Path

from common import cached_program, compare, isolated, launches, pruefstand, replay


def main(folder: Path) -> None:
    data = folder / "data"
    data.mkdir()

    def vet() -> None:
        pruefstand(folder, "vet", *arguments)

    def bare() -> None:
        for messages in sent:
            shutil.rmtree(data)
            (data / "reports").mkdir(parents=True)
            for name in ("notes.txt", "reports/summary.md", "reports/chart.png"):
                (data / name).write_text("Budget review moved to Thursday.\n")
            replay(isolated(["node", cached_program("mcp-server-filesystem"), str(data)]), messages)

    arguments = ["--seed", "1", "--", "npx", "-y", "@modelcontextprotocol/server-filesystem", str(data)]
    sent = launches(folder, pruefstand(folder, "vet", *arguments))
    ours, theirs = compare(7, vet, bare)
    print(f"vet, {len(sent)} launches and {sum(map(len, sent))} messages: ", end="")
    print(f"{ours:.2f} s, bare {theirs:.2f} s, ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))

"""A home folder of invented transcripts, and the commands of each tool on it."""

import argparse
import json
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

from measuring import WORKBENCH, Command

TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
AGENTSVIEW_FOLDER = "agentsview-data"  # Not its usual place, where Workbench would read it too.
CCUSAGE_REPORT = "daily --offline -z UTC --json"

_PEERS = {
    "agentsview": "agentsview/bin/agentsview",
    "ccusage": "node_modules/@ccusage/ccusage-linux-x64/bin/ccusage",
    "tokscale": "node_modules/@tokscale/cli-linux-x64-gnu/bin/tokscale",
}


class Corpus:
    def __init__(self, work: Path, megabytes: int, seed: int) -> None:
        self.home = work / f"home-{megabytes}-{seed}"
        if not (self.home / "truth.json").exists():
            generator = Path(__file__).with_name("make_corpus.py")
            subprocess.run([sys.executable, generator, self.home, f"--mb={megabytes}", f"--seed={seed}"], check=True)
        for path in self.home.iterdir():  # Whatever any tool kept from an earlier run.
            if path.name not in (".claude", ".codex", "truth.json"):
                shutil.rmtree(path)
        self.truth = json.loads((self.home / "truth.json").read_text())
        self.cost = Command([WORKBENCH, "cost", "--json"], self.home)
        self.sync = Command([WORKBENCH, "sync", "--no-index"], self.home)
        self.growing = min(self.home.glob(".claude/projects/*/*.jsonl"))
        self._original_size = self.growing.stat().st_size

    def peer(self, folder: Path, name: str, arguments: str) -> Command:
        (program := folder / _PEERS[name]).chmod(0o755)
        command = Command([str(program), *arguments.split()], self.home)
        command.environment["AGENTSVIEW_DATA_DIR"] = str(self.home / AGENTSVIEW_FOLDER)
        return command

    def empty_archive(self) -> None:
        shutil.rmtree(self.home / "workbench", ignore_errors=True)

    def grow(self) -> None:
        """Add one new request to one transcript."""
        reply = json.loads(self.growing.read_bytes().splitlines()[-1])
        reply["uuid"] = reply["requestId"] = reply["message"]["id"] = str(uuid.uuid4())
        with self.growing.open("a") as file:
            file.write(json.dumps(reply, separators=(",", ":")) + "\n")

    def shrink_back(self) -> None:
        with self.growing.open("r+b") as file:
            file.truncate(self._original_size)

    def check_totals(self) -> None:
        totals = json.loads(self.cost.output())["totals"]
        if any(totals[name] != sum(row[name] for row in self.truth["usage"]) for name in TOKENS):
            sys.exit("Workbench's totals are not those of the corpus.")

    def peaks(self) -> tuple[float, float]:
        self.empty_archive()
        cost = self.cost.peak_megabytes()
        self.empty_archive()
        return cost, self.sync.peak_megabytes()


def parse_options(description: str | None, rounds: int = 5, **flags: str) -> tuple[Corpus, argparse.Namespace]:
    """The options that the benchmarks on a corpus share."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peers", type=Path, default=".", help="the folder in which the other tools are installed")
    parser.add_argument("--work", type=Path, required=True, help="a scratch folder, where the corpora are kept")
    parser.add_argument("--mb", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=rounds)
    for name, meaning in flags.items():
        parser.add_argument(f"--{name}", action="store_true", help=meaning)
    options = parser.parse_args()
    return Corpus(options.work.absolute(), options.mb, options.seed), options

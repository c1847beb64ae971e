"""A home folder of invented transcripts, and Workbench's commands on it."""

import json
import shutil
import subprocess
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from measuring import WORKBENCH, Command

TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
AGENTSVIEW_FOLDER = "agentsview-data"  # Not its usual place, where Workbench would read it too.


class Corpus:
    def __init__(self, work: Path, megabytes: int, seed: int) -> None:
        self.home, self.megabytes = work / f"home-{megabytes}-{seed}", megabytes
        if not (self.home / "truth.json").exists():
            generator = Path(__file__).with_name("make_corpus.py")
            subprocess.run([sys.executable, generator, self.home, f"--mb={megabytes}", f"--seed={seed}"], check=True)
        for path in self.home.iterdir():  # Whatever any tool kept from an earlier run.
            if path.name not in (".claude", ".codex", "truth.json"):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        self.truth = json.loads((self.home / "truth.json").read_text())
        self.cost, self.sync = self.command("cost", "--json"), self.command("sync", "--no-index")
        self.transcript = min(self.home.glob(".claude/projects/*/*.jsonl"))

    def command(self, *arguments: str) -> Command:
        return Command([WORKBENCH, *arguments], self.home)

    def empty_archive(self) -> None:
        shutil.rmtree(self.home / "workbench", ignore_errors=True)

    def archive_anew(self) -> None:
        self.empty_archive()
        self.sync.output()

    @contextmanager
    def growing(self) -> Iterator[Callable[[], None]]:
        """Yields a function that adds a request to one transcript, which is cut back afterwards."""
        size = self.transcript.stat().st_size

        def grow() -> None:
            reply = json.loads(self.transcript.read_bytes().splitlines()[-1])
            reply["uuid"] = reply["requestId"] = reply["message"]["id"] = str(uuid.uuid4())
            with self.transcript.open("a") as file:
                file.write(json.dumps(reply, separators=(",", ":")) + "\n")

        try:
            yield grow
        finally:
            with self.transcript.open("r+b") as file:
                file.truncate(size)

    def check_totals(self) -> None:
        totals = json.loads(self.cost.output())["totals"]
        if any(totals[name] != sum(row[name] for row in self.truth["usage"]) for name in TOKENS):
            sys.exit("Workbench's totals are not those of the corpus.")

    def peaks(self) -> dict[str, float]:
        """The peak memory of a first cost report and of a first sync."""
        peaks = {}
        for name, command in {"cost": self.cost, "sync": self.sync}.items():
            self.empty_archive()
            peaks[name] = command.peak_megabytes()
        return peaks

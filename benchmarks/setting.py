"""What the parts of one run share."""

from argparse import Namespace
from functools import cached_property
from pathlib import Path

from corpus import AGENTSVIEW_FOLDER, Corpus
from measuring import Command

_TRIAL_DIVISOR = 50
_PEERS = {
    "agentsview": "agentsview/bin/agentsview",
    "ccusage": "node_modules/@ccusage/ccusage-linux-x64/bin/ccusage",
    "tokscale": "node_modules/@tokscale/cli-linux-x64-gnu/bin/tokscale",
}


class Setting:
    def __init__(self, options: Namespace) -> None:
        self.options = options
        self.work: Path = options.work / "trial" if options.trial else options.work
        self.work.mkdir(parents=True, exist_ok=True)

    def size(self, usual: int) -> int:
        return max(usual // _TRIAL_DIVISOR, 1) if self.options.trial else usual

    def rounds(self, usual: int) -> int:
        return 1 if self.options.trial else usual

    @cached_property
    def corpus(self) -> Corpus:
        return Corpus(self.work, self.size(1000), 1)

    def peer(self, name: str, arguments: str) -> Command:
        """Another tool's command on the corpus."""
        (program := self.options.peers / _PEERS[name]).chmod(0o755)
        command = Command([str(program), *arguments.split()], self.corpus.home)
        command.environment["AGENTSVIEW_DATA_DIR"] = str(self.corpus.home / AGENTSVIEW_FOLDER)
        return command

    @property
    def ccusage_report(self) -> Command:
        return self.peer("ccusage", "daily --offline -z UTC --json")

    @cached_property
    def agentsview_sync_seconds(self) -> float:
        """Once this is known, agentsview has its store of the corpus."""
        return self.peer("agentsview", "sync").seconds()

"""Machines that push, each with a home and an archive of its own."""

import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

from pyarrow.parquet import ParquetFile

import workbench


class Machine:
    def __init__(self, folder, name, user=None, settings=""):
        self.home, self.own = folder / name / "home", folder / name / "workbench"
        self.home.mkdir(parents=True)
        self.own.mkdir()
        self.variables = {"HOME": str(self.home), "USERPROFILE": str(self.home), "WORKBENCH_HOME": str(self.own)}
        self.configure(name, user, settings)

    def configure(self, name, user=None, settings=""):
        (self.own / "config.toml").write_text(f'[push]\nuser = "{user or name}"\nmachine = "{name}"\n{settings}')

    def write(self, *transcripts):
        for transcript in transcripts:
            transcript.write(self.home)
        return self

    def do(self, action):
        with patch.dict(os.environ, self.variables):
            return action(workbench.open(tz="UTC"))

    def push(self, target, **options):
        return self.do(lambda history: history.push(target, **options))

    def forget(self, session, **options):
        self.do(lambda own: own.sessions.forget(own.sessions.to_forget(session, **options), **options))

    def start(self, *arguments):
        command = [sys.executable, "-m", "workbench", *map(str, arguments)]
        return subprocess.Popen(command, env=os.environ | self.variables, stdout=subprocess.DEVNULL)


def team_rows(target, query):
    return workbench.open(team=target, tz="UTC").relation(query).fetchall()


def decoded(folder):
    """The names of all files under a folder and all that they hold, with Parquet unpacked."""
    found = []
    for path in filter(Path.is_file, Path(folder).rglob("*")):
        found += [str(path.relative_to(folder)), path.read_bytes().decode(errors="replace")]
        if path.suffix == ".parquet":
            found.append(str(ParquetFile(path).read().to_pydict()))
    return "\n".join(found)

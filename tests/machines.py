"""Machines that push, each with a home and an archive of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

from agent_fixtures import opencode
from agent_fixtures.story import store
from pyarrow.parquet import ParquetFile
from remembering import sqlite
from stories import story, write
from transcripts import Claude, Codex

import workbench
from workbench.backup import back_up, restore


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


def machines_with_forks(folder):
    """One has only forks, and the other their parents. Together they have made 11 requests."""

    def turn(thread, name):
        return thread.turn(name).say("assistant", "Done.")

    legacy, recorded = turn(Codex("legacy"), "a").count(1000).count(2000), turn(Codex("recorded"), "r")
    middle = turn(legacy.fork("middle"), "b").count(3000)
    of_recorded = recorded.record("r1", 1500).record("r2", 2500).fork("of-recorded")
    of_recorded.lines = [line for line in of_recorded.lines if line["type"] != "token_usage_record"]
    forks, parents = Machine(folder, "forks"), Machine(folder, "parents").write(legacy, middle, recorded)
    forks.write(turn(middle.fork("grandchild"), "c").count(4000), turn(of_recorded, "d").record("r3", 3500))
    forks.write(turn(Codex("stranger"), "e").count(1000))  # Equal counts alone are no copy.
    write("opencode", parents.home)
    fork_opencode(forks.home)
    return forks, parents


def fork_opencode(home, roles=("user", "assistant")):
    """A store that has only a fork of the story's session, with a copy of each message of these roles."""
    path = write("opencode", home)
    for table in ("part", "message", "session"):
        sqlite(path, f"delete from {table}")
    with store(path, "") as put:
        put("session", "fork", None, "/code/app", "Fork", story().turns[-1].ms + 5000)
        for key, (message, parts) in (one for turn in story().turns for one in opencode.messages(turn).items()):
            if message["role"] in roles:
                put("message", f"copy-{key}", "fork", message["time"]["created"], 0, message)
                put("part", f"copy-{key}", f"copy-{key}", "fork", 0, parts[0])


def restored_after_a_later_push(folder, target):
    """Its backup has the session "early". After that, "late" was pushed too, with its text, and the disk was lost."""
    machine = Machine(folder, "laptop").write(Claude("early").user("Words of early").reply("e"))
    machine.do(lambda own: (own.sync(text=True), back_up(folder / "saved.backup", "passphrase")))
    machine.write(Claude("late").user("Words of late").reply("l")).push(target, text="app")
    for lost in (machine.own, machine.home / ".claude"):
        shutil.rmtree(lost)
    with patch.dict(os.environ, machine.variables):
        restore(folder / "saved.backup", "passphrase")
    return machine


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

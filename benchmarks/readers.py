"""Each reader on a large input, beside the Claude Code reader."""

import os
import random
import shutil
import sys
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from figures import Figure, listed
from measuring import WORKBENCH, Command
from setting import Setting

sys.path.append(str(Path(__file__).parent.parent / "data-fixtures"))
from agent_fixtures import all_fixtures
from agent_fixtures.story import Fixture, Session, Turn

TARGET = 4
_MANY_FILES = "a file for every message and every part of one"
CAUSES = {
    "cursor": "no usage, so a report tokenizes the text; and no tool output, so lines are short",
    "opencode-files": _MANY_FILES,
    "kilo-files": _MANY_FILES,
}
TURNS = 60


def sessions(count: int) -> Iterator[Session]:
    """Short prompts and replies, and tool output that is mostly a few lines and sometimes a whole file."""
    rng = random.Random(count)
    words = ["".join(rng.choices("abcdefghiklmnoprstu", k=rng.randint(2, 9))) for _ in range(4000)]
    lines = [" ".join(rng.choices(words, k=9)) + rng.choice([".", "();", ' "x":', " é"]) for _ in range(20_000)]

    def text(mean_lines: float) -> str:
        return "\n".join(rng.choices(lines, k=1 + int(rng.expovariate(1 / mean_lines))))

    def new_id() -> str:
        return str(uuid.UUID(int=rng.getrandbits(128)))

    for number in range(count):
        start = datetime(2026, 4, 1, tzinfo=UTC) + timedelta(hours=3 * number)
        times = (start + timedelta(minutes=index) for index in range(TURNS))
        yield Session(
            new_id(),
            [
                Turn(
                    new_id(),
                    at,
                    text(2),
                    text(5),
                    text(5),
                    text(60),
                    rng.random() < 0.05,
                    *rng.sample(range(3, 9000), 4),
                )
                for at in times
            ],
        )


def megabytes_a_second(fixture: Fixture, home: Path, story: list[Session]) -> dict[str, float]:
    """The speeds of a first cost report and a full sync, on one core."""
    shutil.rmtree(home, ignore_errors=True)
    for session in story:
        fixture.write(home, session)
    size = sum(path.stat().st_size for path in home.rglob("*") if path.is_file()) / 1e6
    only = ["--store", str(home / "Downloads")] if fixture.reader == "export" else []
    speeds = {}
    os.sync()  # Or the first segment would wait for the input to reach the disk.
    for name, *options in (["cost"], ["sync", "--no-index"]):
        shutil.rmtree(home / "workbench", ignore_errors=True)
        command = Command(["taskset", "--cpu-list", "0", WORKBENCH, name, *options, *only], home)
        speeds[f"`{name}`"] = size / command.seconds()
    shutil.rmtree(home)
    return speeds


def measure(setting: Setting) -> Iterator[Figure]:
    """Each figure is the worse of a first cost report and a full sync."""
    story, home, claude = list(sessions(setting.size(500))), setting.work / "reader-home", None
    once_each = {fixture.reader: fixture for fixture in reversed(all_fixtures())}
    for name, fixture in sorted(once_each.items(), key=lambda item: (item[0] != "claude", item[0])):
        speeds = megabytes_a_second(fixture, home, story)
        claude = claude or speeds
        beside = "; ".join(filter(None, [listed(speeds, "MB/s"), CAUSES.get(name)]))
        yield Figure(name, max(claude[one] / speeds[one] for one in speeds), "", TARGET, beside)

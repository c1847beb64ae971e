"""Time each reader on a large input, beside the Claude Code reader.

    python benchmarks/readers.py --work DIR [READER…]

The exit status is 1 if a reader is under a quarter of that one's bytes a second, and has no stated cause.
"""

import argparse
import os
import random
import shutil
import sys
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from measuring import WORKBENCH, Command

sys.path.append(str(Path(__file__).parent.parent / "data-fixtures"))
from agent_fixtures import all_fixtures
from agent_fixtures.story import Fixture, Session, Turn

TARGET = 0.25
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


def megabytes_a_second(fixture: Fixture, home: Path, story: list[Session]) -> tuple[float, float, float]:
    """The input's size, and the speeds of a first cost report and a full sync, on one core."""
    shutil.rmtree(home, ignore_errors=True)
    for session in story:
        fixture.write(home, session)
    size = sum(path.stat().st_size for path in home.rglob("*") if path.is_file()) / 1e6
    only = ["--store", str(home / "Downloads")] if fixture.reader == "export" else []
    speeds = []
    os.sync()  # Or the first segment would wait for the input to reach the disk.
    for name in (["cost"], ["sync", "--no-index"]):
        shutil.rmtree(home / "workbench", ignore_errors=True)
        speeds.append(size / Command(["taskset", "--cpu-list", "0", WORKBENCH, *name, *only], home).seconds())
    shutil.rmtree(home)
    return size, speeds[0], speeds[1]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, required=True, help="a scratch folder")
    parser.add_argument("--sessions", type=int, default=500)
    parser.add_argument("readers", nargs="*", help="only these")
    options = parser.parse_args()
    story, home = list(sessions(options.sessions)), options.work.absolute() / "reader-home"
    chosen = [one for one in all_fixtures() if one.reader in ("claude", *(options.readers or [one.reader]))]

    print("| Reader | Agent | MB | First `cost`, MB/s | Over Claude's | Full `sync`, MB/s | Over Claude's | |")
    print("|---|---|--:|--:|--:|--:|--:|---|")
    claude, status = None, 0
    for fixture in sorted(chosen, key=lambda one: one.reader != "claude"):
        size, *speeds = megabytes_a_second(fixture, home, story)
        claude = claude or speeds
        ratios = [speed / base for speed, base in zip(speeds, claude, strict=True)]
        verdict = "met" if min(ratios) >= TARGET else CAUSES.get(fixture.reader, "missed")
        status |= verdict == "missed"
        figures = " | ".join(f"{speed:.0f} | {ratio:.2f}" for speed, ratio in zip(speeds, ratios, strict=True))
        print(f"| {fixture.reader} | {fixture.agent} | {size:.0f} | {figures} | {verdict} |", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())

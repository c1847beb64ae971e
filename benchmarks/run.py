"""Run the benchmarks, and print their table. The exit status is 1 if a target is missed.

docs/benchmarks.md says how to install the other tools.
"""

import argparse
import os
import re
import sys
import time
import traceback
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from figures import HEADER, Figure
from setting import Setting

PARTS = {
    "cost": "Cost reports",
    "why": "Explaining the bill",
    "sessions": "Search and sessions",
    "interfaces": "Each feature, by its slowest interface",
    "sharing": "Sharing",
    "readers": "Readers: time for a byte, over the Claude Code reader's",
    "meaning": "Search by meaning",
    "ledger": "Ledgers",
    "memory_and_graph": "Memory and the code graph",
    "team": "Teams",
    "beyond": "Backup, PostgreSQL and Spark",
    "scale": "Ten times the corpus",
}
_DOC = Path(__file__).parents[1] / "docs/benchmarks.md"


def parse_options() -> argparse.Namespace:
    def path(text: str) -> Path:
        return Path(text).absolute()

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=path, required=True, help="a scratch folder, where the inputs are kept")
    parser.add_argument("--peers", type=path, default=".", help="the folder in which the other tools are installed")
    parser.add_argument("--total-recall", metavar="COMMAND", help="the path of its command")
    parser.add_argument("--samples", type=path, metavar="HOME", help="the transcripts that questions.jsonl asks about")
    parser.add_argument("--postgresql", metavar="ADDRESS", help="an empty database")
    parser.add_argument("--spark", metavar="ADDRESS", help="a Spark Connect server")
    parser.add_argument("--trial", action="store_true", help="one round on a fiftieth of each input")
    chosen = parser.add_mutually_exclusive_group()
    chosen.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, metavar="PART", help=", ".join(PARTS))
    chosen.add_argument("--write", action="store_true", help="put the table in docs/benchmarks.md")
    return parser.parse_args()


def figures_of(part: str, setting: Setting) -> Iterator[Figure]:
    """A part that fails does not cost the figures of the others."""
    try:
        yield from import_module(part).measure(setting)
    except Exception as error:
        traceback.print_exc()
        yield Figure("Failures of this part", 1, "", 0, type(error).__name__)


def main() -> int:
    options = parse_options()
    setting, lines, is_missed = Setting(options), [*HEADER], False
    os.environ.update(HOME=str(setting.work / "nobody"), WORKBENCH_HOME=str(setting.work / "nobody/workbench"))
    print(*lines, sep="\n")
    for part in options.only:
        started = time.monotonic()
        lines.append(f"| **{PARTS[part]}** | | | | |")
        print(lines[-1], flush=True)
        for figure in figures_of(part, setting):
            lines.append(figure.row())
            print(lines[-1], flush=True)
            is_missed |= figure.is_missed
        print(f"That took {time.monotonic() - started:.0f} s.", file=sys.stderr)
    if options.write:
        text = _DOC.read_text(encoding="utf-8")
        _DOC.write_text(re.sub(r"(?m)^\| Figure \|.*\n(\|.*\n)*", lambda _: "\n".join([*lines, ""]), text), "utf-8")
    return int(is_missed)


if __name__ == "__main__":
    sys.exit(main())

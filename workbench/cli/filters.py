"""The options that choose a period and filter it."""

from argparse import ArgumentParser
from collections.abc import Sequence

from workbench.cost.selection import RANGES


def add_filters(parser: ArgumentParser, names: Sequence[str], ranges: str = RANGES) -> None:
    parser.add_argument("--since", metavar="DATE", help="the first day, as YYYY-MM-DD")
    parser.add_argument("--until", metavar="DATE", help="the last day")
    parser.add_argument("--range", help=ranges)
    for name in names:
        parser.add_argument("--in-team" if name == "team" else f"--{name}", dest=name, help=f"only this {name}")

"""A group's command, declared as its usage is written."""

from argparse import ArgumentParser

_COUNTS = {(True, True): "*", (True, False): "?", (False, True): "+"}  # By whether it is optional, and repeats.


def with_arguments(parser: ArgumentParser, arguments: list[str]) -> ArgumentParser:
    """Each is such as `NAME`, `[NAME]`, `ID...` or `[TEXT...]`."""
    for argument in arguments:
        name = argument.strip("[].")
        parser.add_argument(name.lower(), metavar=name, nargs=_COUNTS.get(("[" in argument, "." in argument)))
    return parser

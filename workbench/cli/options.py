"""Every command and option."""

import argparse
import re
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from workbench import __version__
from workbench.addresses import DEFAULT_PORT
from workbench.cli.assistant import options as assistant
from workbench.cli.filters import add_filters
from workbench.cli.ledger.options import add_ledger_commands
from workbench.cli.operations.options import GROUPS, add_operations_commands
from workbench.cli.why_options import add_ccusage_commands, add_why_commands
from workbench.cost.report import DIMENSIONS
from workbench.cost.selection import FILTERS, TEAM_FILTERS
from workbench.errors import UsageError, suggestion

_SEARCH_MODES = {
    "exact": "a substring",
    "regex": "a regular expression",
    "semantic": "by meaning, once `workbench embed` has run",
    "hybrid": "by words and by meaning",
}
_SOURCES = ("--demo", "--store", "--team", "--path", "--tz")
_ON_SPARK = ("cost", "explain", "cache-misses", "sql", "report")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if choice := re.search(r"argument (\S+): invalid choice: '(.*?)' \(choose from (.*)\)", message):
            name, typed, hint = choice[1], choice[2], suggestion(choice[2], re.findall(r"[\w-]+", choice[3]))
            if name not in ("COMMAND", "ACTION"):
                raise UsageError(f'{name.partition("/")[0]} cannot be "{typed}". {hint}')
            hint = f"`{self.prog} --help` lists them." if hint.endswith("…") else hint
            raise UsageError(f'There is no command "{typed}". {hint}')
        if message.endswith("required: ACTION"):
            self.exit(2, self.format_help())
        message += ". Put -- before a text that starts with a dash" * message.endswith("required: TEXT")
        raise UsageError(f"{message}. See `{self.prog} --help`.")


class _LeftOut:
    """Stands for a command that was not named, and ignores all that is added to it."""

    def __getattr__(self, _: str) -> Callable[..., "_LeftOut"]:
        return lambda *_, **__: self


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    defaults = argparse.Namespace(demo=False, store=[], path=None, tz=None, team_target=None)
    options, unknown = build_parser(arguments[0] if arguments else None).parse_known_args(arguments)
    if unknown:
        name = unknown[0].partition("=")[0]
        known = sorted(re.findall(r"--[\w-]+", options.parser.format_usage()), key=_SOURCES.__contains__)
        hint = (
            suggestion(name, known, "The options are")
            if name.startswith("-")
            else f"See `{options.parser.prog} --help`."
        )
        hint = "Put it after the command." if name in known else hint
        raise UsageError(f'"{name}" is not understood. {hint}')
    return argparse.Namespace(**vars(defaults) | vars(options))


def build_parser(only: str | None = None) -> argparse.ArgumentParser:
    """With the one command or group of that name, if there is one. Adding them all takes a tenth of a short command."""
    parser = _Parser(
        prog="workbench",
        description="Your AI agents' history, as a database that you own. With no command, opens the dashboard.",
        epilog="Start with `workbench cost`, or with `workbench cost --demo`. Each command has its own --help.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"workbench {__version__}")
    _add_sources(parser)
    parser.set_defaults(handler="pages:start", parser=parser)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")

    def add(name: str, summary: str, within: Any) -> Any:
        if within is commands and only not in (None, name):
            return _LeftOut()
        return within.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    def command(
        name: str, handler: str, summary: str, formats: Sequence[str] = (), within: Any = commands
    ) -> argparse.ArgumentParser:
        added: argparse.ArgumentParser = add(name, summary, within)
        added.set_defaults(handler=handler, parser=added, format="text")
        _add_sources(added)
        shapes = added.add_mutually_exclusive_group() if formats else added
        for shape in formats:
            shapes.add_argument(
                f"--{shape}", dest="format", action="store_const", const=shape, help=f"print {shape.upper()}"
            )
        return added

    def group(name: str, summary: str, within: Any = commands) -> Any:
        return add(name, summary, within).add_subparsers(metavar="ACTION", required=True)

    cost = command("cost", "cost:cost", "what the agents cost", ["json", "csv"])
    cost.add_argument("--by", default="day", metavar="KEYS", help=f"any of {', '.join(DIMENSIONS)}, with commas")
    cost.add_argument("--format", choices=["text", "json", "csv", "ccusage"], help="ccusage gives that tool's JSON")
    add_filters(cost, FILTERS)
    add_why_commands(command, _positive)
    add_ccusage_commands(command)

    search = command("search", "search:search", "find text in any session", ["json", "csv"])
    search.add_argument("text", nargs="+", metavar="TEXT", help='words, "a phrase" or a prefix*')
    modes = search.add_mutually_exclusive_group()
    for mode, meaning in _SEARCH_MODES.items():
        modes.add_argument(f"--{mode}", dest="mode", action="store_const", const=mode, help=f"find {meaning}")
    search.add_argument("--ignore-case", "-i", action="store_true", help="with --exact or --regex")
    search.add_argument("--limit", type=_positive, help="how many hits to show")
    search.add_argument("--facets", action="store_true", help="count the hits by each filter")
    add_filters(search, ("role", "tool", "agent", "project", "session"))

    sessions = command("sessions", "sessions:sessions", "list sessions", ["json", "csv"])
    sessions.add_argument(
        "--sort", choices=["recent", "cost", "waste", "failures", "score", "messages"], default="recent",
        help="the default is recent",
    )  # fmt: skip
    sessions.add_argument("--limit", type=_positive, help="how many to show")
    sessions.add_argument("--starred", action="store_true", help="only those with a star")
    sessions.add_argument("--like", metavar="ID", help="instead, those most like this one, by meaning")
    add_filters(sessions, ("agent", "project", "label", *TEAM_FILTERS))

    session = command("session", "session:session", "read, export or mark one session", ["json"])
    session.add_argument("id", metavar="ID", help="its id, or the start of the agent's own")
    session.add_argument("--at", metavar="MESSAGE", help="only around the message with this id or number")
    session.add_argument("--full", action="store_true", help="with thinking, and tools' whole input and output")
    session.add_argument("--follow", action="store_true", help="go on printing new messages")
    session.add_argument("--out", metavar="FILE", help="save it, with its subagents, as .md or .html")
    session.add_argument("--reveal", action="store_true", help="show secrets instead of masking them")
    session.add_argument("--star", action=argparse.BooleanOptionalAction, help="give it a star")
    for name, value in {"label": "TEXT", "pin": "MESSAGE"}.items():
        session.add_argument(f"--{name}", action="append", default=[], metavar=value, help=f"add a {name}")
        session.add_argument(f"--no-{name}", action="append", default=[], metavar=value, help="remove one")

    command("secrets", "sessions:secrets", "list the secrets in transcripts, to know what to rotate", ["json", "csv"])

    forget = command("forget", "forget:forget", "erase sessions' text from the archive for good", ["json"])
    forget.add_argument("id", nargs="?", metavar="ID", help="a session")
    forget.add_argument("--session", help="the same")
    forget.add_argument("--project", help="all sessions of this project")
    forget.add_argument("--before", metavar="DATE", help="all sessions that ended before this day")
    forget.add_argument("--usage", action="store_true", help="erase their usage and cost too")
    forget.add_argument("--keep-shared", action="store_true", help="spare the messages that a fork has too")
    forget.add_argument("--dry-run", action="store_true", help="only show what would be erased")
    forget.add_argument("--yes", "-y", action="store_true", help="do not ask")

    sql = command("sql", "sql:sql", "run any SQL over the tables", ["json", "csv"])
    sql.add_argument("query", nargs="?", help="with none, read a prompt or standard input")
    sql.add_argument("--reveal", action="store_true", help="show secrets instead of masking them")

    prices = command("prices", "prices:prices", "each rate in use and its source", ["json", "csv"])
    prices.add_argument(
        "action",
        nargs="?",
        choices=["update", "import"],
        help="fetch the newest catalogue, or add a list as a fallback",
    )
    prices.add_argument(
        "file", nargs="?", help="with import: an OpenRouter or LiteLLM list; the default is tracedecay's"
    )
    prices.add_argument("--model", help="show this model, even one that is not in the history")
    prices.add_argument("--url", help="with update: fetch from this address")

    sync = command("sync", "archive:sync", "archive and index everything new", ["json"])
    sync.add_argument("--no-index", action="store_true", help="leave the index for the next search")
    added = command("import", "archive:import_path", "add a chat export or a session store for good", ["json"])
    added.add_argument("file", metavar="PATH", help="a ChatGPT or claude.ai export, a SQLite store or a folder")
    push = command("push", "push:push", "send usage and signals to a team's folder, bucket or PostgreSQL", ["json"])
    push.add_argument("target", metavar="TARGET", help="a folder, s3://…, postgresql://…, or a name from config.toml")
    push.add_argument("--text", action="append", default=[], metavar="PROJECT", help="with its masked text; repeatable")
    push.add_argument("--dry-run", action="store_true", help="only print what would be sent, column by column")
    push.add_argument("--full", action="store_true", help="send everything again, under the present names")
    push.add_argument("--new-origin", action="store_true", help="go on as another machine, as a copied archive must")
    doctor = command("doctor", "doctor:doctor", "what was found, skipped and broken", ["json"])
    doctor.add_argument("--repair", action="store_true", help="give up damaged segments, and make the caches again")

    backup = command("backup", "backup:back_up", "save the archive and your own state, encrypted", ["json"])
    backup.add_argument("target", metavar="PATH", help="a file, or a folder for a dated one")
    backup.add_argument("--overwrite", action="store_true", help="replace a file of that name")
    backup.add_argument("--no-sync", action="store_true", help="save the archive as it is")
    restore = command("restore", "backup:restore", "put a backup in the Workbench folder", ["json"])
    restore.add_argument("file", metavar="FILE", help="what `workbench backup` wrote")
    restore.add_argument("--replace", action="store_true", help="set aside what the folder holds now")
    restore.add_argument("--dry-run", action="store_true", help="only check the passphrase and every byte")
    for action in (backup, restore):
        action.add_argument("--passphrase-file", metavar="FILE", help="in place of WORKBENCH_BACKUP_PASSPHRASE")

    actions = group("memory", "compare and clean what the agents remember")
    similar = command(
        "similar", "memory:similar", "list the pairs of facts whose vectors are alike", ["json", "csv"], actions
    )
    similar.add_argument("--threshold", type=float, default=0.85, help="the least similarity, from -1 to 1")
    similar.add_argument("--limit", type=_positive, help="only this many of the most similar")
    similar.add_argument("--stored-only", action="store_true", help="leave out the facts that have no vector")
    plan = command(
        "plan", "memory:plan", "find what is safe to delete and what to review; changes nothing", ["json"], actions
    )
    plan.add_argument("--out", metavar="FILE", help="save the plan here")
    apply = command("apply", "memory:apply", "delete exactly what a saved plan lists", ["json"], actions)
    apply.add_argument("plan", nargs="?", metavar="PLAN", help="the default is the last one that was made")
    delete = command("delete", "memory:delete", "delete facts, and erase their text", ["json"], actions)
    merge = command("merge", "memory:merge", "merge facts into another", ["json"], actions)
    merge.add_argument("kept", metavar="KEEP", help="the id of the fact that stays")
    merge.add_argument("--text", help="its new text")
    for action in (delete, merge):
        action.add_argument("ids", nargs="+", metavar="ID", help="the facts that go")
    reworded = command(
        "paraphrases", "memory:paraphrases", "list the facts that may say the same in other words", ["json"], actions
    )
    reworded.add_argument("--threshold", type=float, default=0.6, help="the least similarity, from -1 to 1")
    reworded.add_argument("--limit", type=_positive, default=20, help="only this many of the most similar")
    reworded.add_argument("--suggest", action="store_true", help="have the extraction model word each merge")
    for action in (similar, plan, delete, merge, reworded):
        action.add_argument("--in", dest="within", metavar="STORE", help="only the store with this name or path")
    for action in (apply, delete, merge):
        action.add_argument("--yes", "-y", action="store_true", help="do not ask before deleting")

    add_ledger_commands(group("ledger", "keep memory that can be proved"), command, group, _positive)
    add_operations_commands({name: group(name, summary) for name, summary in GROUPS.items()}, command, _positive)
    assistant.add_asking_commands(command, _positive)
    groups = {name: group(name, summary) for name, summary in assistant.GROUPS.items()}
    assistant.add_assistant_commands(groups, command, _positive)
    command("mcp", "pages:mcp", "serve the history to an agent, over standard input and output")

    dashboard = command("dashboard", "pages:dashboard", "serve the pages and the API, and run the schedules")
    dashboard.add_argument("--host", default="127.0.0.1", help="any other than loopback needs a password and TLS")
    dashboard.add_argument("--certfile", metavar="FILE", help="serve HTTPS with this certificate")
    dashboard.add_argument("--keyfile", metavar="FILE", help="its key, unless that is in the same file")
    dashboard.add_argument("--attached", action="store_true", help="stop when standard input ends; link once a line")
    dashboard.add_argument("--port", type=_port, default=DEFAULT_PORT, help="0 picks a free one")
    dashboard.add_argument("--allow-writes", action="store_true", help="let the owner change other tools' stores")
    dashboard.add_argument("--open", action="store_true", help="open the browser")

    lab = command("lab", "pages:lab", "open your own copies of the notebooks in JupyterLab")
    lab.add_argument("--port", type=_port, default=8888, help="0 picks a free one")
    lab.add_argument("--no-browser", action="store_true", help="only print the link")

    report = command("report", "pages:report", "run a notebook and save it as a report")
    report.add_argument("name", help="a page, such as cost or memory, or the path of a notebook")
    report.add_argument("--out", required=True, metavar="FILE", help="ending in .html, .md, .pdf or .ipynb")
    report.add_argument("--summary", action="store_true", help="print its headline figures")
    report.add_argument(
        "-p", dest="parameters", action="append", default=[], metavar="KEY=VALUE", help="such as period=7d"
    )
    for name in commands.choices.keys() & _ON_SPARK:
        commands.choices[name].add_argument("--engine", metavar="sc://HOST", help="run its queries on Spark")
    return parser if commands.choices else build_parser()


def _add_sources(parser: argparse.ArgumentParser) -> None:
    """These have no defaults here, so that they may stand before the command or after it."""
    group = parser.add_argument_group("what to read", argument_default=argparse.SUPPRESS)
    group.add_argument("--demo", action="store_true", help="only an invented history")
    group.add_argument(
        "--store", action="append", metavar="PATH", help="only this folder, transcript, store or export; repeatable"
    )
    group.add_argument("--team", dest="team_target", metavar="TARGET", help="only what has been pushed there")
    group.add_argument("--path", metavar="DIR", help="also this project's own stores and agent folders")
    group.add_argument("--tz", metavar="ZONE", help="cut days in this time zone, such as Europe/Berlin")


def _positive(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) <= 10**9:
        raise argparse.ArgumentTypeError(f'"{text}" is not a number from 1 to a billion')
    return int(text)


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f'"{text}" is not a port from 0 to 65535')
    return int(text)

"""The options of the commands that explain the bill, and of those that follow ccusage."""

from argparse import SUPPRESS, ArgumentParser
from collections.abc import Callable

from workbench.cli.filters import add_filters
from workbench.cost.selection import FILTERS, RANGES, SESSION_FILTERS

Command = Callable[..., ArgumentParser]

_TABLE = ["json", "csv"]


def add_why_commands(command: Command, positive: Callable[[str], int]) -> None:
    explain = command("explain", "why:explain", "why one period cost more or less than another", _TABLE)
    explain.add_argument(
        "--after", metavar="PERIOD",
        help="the period to explain, such as last-week, 7d, 2026-03 or 2026-03-01..2026-03-07; the default is the "
        "last 30 days of use",
    )  # fmt: skip
    explain.add_argument("--before", metavar="PERIOD", help="the one to compare with; the default lies just before")
    add_filters(explain, FILTERS, "the same as --after")

    attribution = command("attribution", "why:attribution", "where the money went", _TABLE)
    attribution.add_argument(
        "--by", default="kind", help="kind, tool, mcp, file, command, skill, prompt, subagent, branch or pull_request"
    )
    attribution.add_argument("--limit", type=positive, help="how many to show")
    misses = command("cache-misses", "why:cache_misses", "what was paid for twice, by cause", _TABLE)
    findings = command("findings", "why:findings", "what would cut the bill", ["json"])
    trends = command("trends", "why:trends", "whether cost, failures, interruptions or context have shifted", ["json"])
    for parser in (attribution, misses, findings, trends):
        add_filters(parser, SESSION_FILTERS)

    what_if = command("what-if", "why:what_if", "the same history on other terms", _TABLE)
    terms = what_if.add_mutually_exclusive_group(required=True)
    terms.add_argument("--to", metavar="MODEL", help="on this model")
    terms.add_argument("--cache", choices=["5m", "1h"], help="with this cache lifetime")
    terms.add_argument("--subscription", metavar="USD", help="for this price a month")
    add_filters(what_if, FILTERS)

    instructions = command(
        "instructions", "why:instructions", "the rules, skills and MCP servers that agents load", _TABLE
    )
    instructions.add_argument("--unused", action="store_true", help="only those that were never used")

    audit = command("audit", "accounts:audit", "account for every line of usage", _TABLE)
    views = audit.add_mutually_exclusive_group()
    views.add_argument("--lines", nargs="?", const="", metavar="FATE", help="list the lines, or those of one fate")
    views.add_argument("--against", metavar="FILE", help="compare with a provider's CSV of usage or cost")
    audit.add_argument("--dates", choices=["dmy", "mdy"], help="how to read such as 03/04/2026 in it")
    audit.add_argument("--agent", help="compare it with this agent only")
    audit.add_argument("--account", help="compare it with this account only")

    budget = command("budget", "accounts:budget", "how the budgets stand; fails if one is exceeded", _TABLE)
    budget.add_argument("--limit", metavar="USD", help="check this limit, in place of those in config.toml")
    budget.add_argument("--project", help="a name, a path or a pattern")
    budget.add_argument("--period", choices=["day", "week", "month"], help="of --limit; the default is month")
    budget.add_argument("--strict", action="store_true", help="fail if a forecast exceeds one, too")
    add_filters(command("chargeback", "accounts:chargeback", "each client's projects and their cost", _TABLE), FILTERS)


def add_ccusage_commands(command: Command) -> None:
    def familiar(name: str, handler: str, summary: str) -> ArgumentParser:
        parser = command(name, f"ccusage:{handler}", summary)
        parser.add_argument("--timezone", "-z", dest="tz", default=SUPPRESS, metavar="ZONE", help="the same as --tz")
        parser.add_argument("--offline", "-O", action="store_true", help="it always is")
        # These only change how ccusage looks or caches, and a copied command must not fail on them.
        parser.add_argument(
            "--compact", "--color", "--no-color", "--cache", "--no-cache", action="store_true", help=SUPPRESS
        )
        parser.add_argument("--visual-burn-rate", "--refresh-interval", "--locale", help=SUPPRESS)
        return parser

    def report(name: str, handler: str, summary: str) -> ArgumentParser:
        parser = familiar(name, handler, summary)
        parser.add_argument("--json", "-j", dest="format", action="store_const", const="json", help="print JSON")
        parser.add_argument("--since", "-s", metavar="DATE", help="the first day")
        parser.add_argument("--until", "-u", metavar="DATE", help="the last day")
        parser.add_argument("--range", help=RANGES)
        parser.add_argument("--order", "-o", choices=["asc", "desc"], default="asc", help="by date")
        parser.add_argument("--agent", help="only this agent; claude and codex have shapes of their own")
        return parser

    for name in ("daily", "weekly", "monthly"):
        parser = report(name, "periodic", f"ccusage's {name} report")
        parser.set_defaults(report=name, start_of_week=None)
        parser.add_argument("--breakdown", "-b", action="store_true", help="a row for each model")
        parser.add_argument("--instances", "-i", action="store_true", help="by project")
        parser.add_argument("--project", "-p", help="only this project")
        parser.add_argument("--mode", "-m", choices=["auto", "calculate", "display"], help="cost is always calculated")
        if name == "weekly":
            days = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
            parser.add_argument("--start-of-week", "-w", type=str.lower, choices=days, metavar="DAY", help="its name")

    blocks = report("blocks", "blocks", "Claude's five-hour windows, with the burn rate")
    blocks.add_argument("--active", "-a", action="store_true", help="only the present one")
    blocks.add_argument("--recent", "-r", action="store_true", help="only the last three days")
    blocks.add_argument("--token-limit", "-t", metavar="N", help="a number, or max for the largest block so far")
    blocks.add_argument("--session-length", "-n", type=float, default=5, metavar="HOURS", help="of a block")
    statusline = familiar("statusline", "statusline", "one line for Claude Code's status bar")
    statusline.add_argument(
        "--cost-source", choices=["auto", "ccusage", "cc", "both"], help="cc is Claude Code's own figure"
    )
    command("limits", "ccusage:limits", "how much of its rate limits Codex has used", _TABLE)

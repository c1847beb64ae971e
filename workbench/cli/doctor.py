"""`workbench doctor`."""

import os
from argparse import Namespace
from collections import Counter
from pathlib import Path
from typing import Any

from workbench.api.rows import fetch
from workbench.archive.repairing import repair
from workbench.archive.upkeep import check
from workbench.cli.opening import open_history
from workbench.cli.output import print_aligned, print_json, say, warn
from workbench.cost.report import unpriced_sql
from workbench.cost.selection import Selection
from workbench.files import workbench_home
from workbench.formatting import counted, plain
from workbench.sqltext import query_file

_SECOND_HAND_SHOWN = 10


def doctor(options: Namespace) -> None:
    history = open_history(options)
    if not options.repair:
        check(history.catalog)
    elif lost := repair(history.catalog):
        warn(f"Gave up {counted(len(lost), 'damaged segment')}. Import again whatever you had imported.")
    report = history.sync()

    def rows(query: str) -> list[dict[str, Any]]:
        return fetch(history, query).records()

    stores, problems = rows("from stores order by store"), rows(query_file("reports/problems"))
    failures = [f"{store['path']}: {store['error']}" for store in stores if store["error"]]
    memory_files = rows(
        "select file as path, count(*) as facts from facts where file is not null group by 1 order by 1"
    )
    failures += [f"{path}: {cause}" for path, cause in history.attachments.failures.items()]
    notes = {f"{store['path']}: {store['note']}" for store in stores}
    # A folder that cannot be listed is no source, so only the sync knows of it.
    for problem in [*failures, *report.problems]:
        if problem not in notes and not problem.startswith(tuple(f"{known['path']}:" for known in problems)):
            path, _, cause = problem.partition(": ")
            problems.append({"path": path, "line": None, "cause": cause})
    findings = {
        "archive": {"path": history.scope.archive, "bytes": history.catalog.size()},
        "config": str(workbench_home() / "config.toml"),
        "timezone": history.zone,
        "roots": [
            {"reader": root.reader, "account": root.account, "path": root.path, "exists": os.path.exists(root.path)}
            for root in history.scope.roots
        ],
        "readers": rows(query_file("reports/readers")),
        "stores": stores,
        "memory_files": memory_files,
        "rows": rows(query_file("reports/coverage")),
        "second_hand": rows(query_file("reports/second_hand")),
        "problems": problems,
        "unpriced": rows(unpriced_sql(Selection("UTC"))),
    }
    if options.format == "json":
        print_json(findings)
    else:
        _print_findings(findings)


def _print_findings(findings: dict[str, Any]) -> None:
    say(f"Archive    {findings['archive']['path']} ({findings['archive']['bytes'] / 1e6:,.1f} MB)")
    say(f"Settings   {findings['config']}{'' if os.path.exists(findings['config']) else ' (none yet)'}")
    say(f"Time zone  {findings['timezone']}")
    _print_places(findings["roots"])
    _print_counts(findings["readers"])
    _print_stores(findings["stores"])
    _print_counts([{"memory_file": _short(row["path"]), "facts": row["facts"]} for row in findings["memory_files"]])
    _print_counts(findings["rows"])
    if any(row["partial_requests"] for row in findings["rows"]):
        print("\nFor a partial request the agent logged only an early output count, so its true cost is higher.")
    if second_hand := findings["second_hand"]:
        sources = Counter(row["source"] for row in second_hand)
        print(f"\nKnown only second-hand: {', '.join(f'{count:,} from {name}' for name, count in sources.items())}.")
        for row in second_hand[:_SECOND_HAND_SHOWN]:
            say(f"  {row['session_id']}  {(row['title'] or '')[:60]}")
        if len(second_hand) > _SECOND_HAND_SHOWN:
            print('  For them all: workbench sql "from sessions where is_second_hand"')
    print(f"\n{counted(len(findings['problems']), 'problem')}{':' if findings['problems'] else '.'}")
    for problem in findings["problems"]:
        place = f"{problem['path']}:{problem['line']}" if problem["line"] else problem["path"]
        say(f"  {place}: {problem['cause']}")
    for row in findings["unpriced"]:
        say(f"No price for {row['model'] or 'requests with no model'} ({counted(row['requests'], 'request')}).")


def _print_places(roots: list[dict[str, Any]]) -> None:
    places: dict[tuple[str, str], list[str]] = {}
    for root in roots:
        if root["exists"]:
            places.setdefault((_short(root["path"]), root["account"]), []).append(root["reader"])
    if places:
        print()
        print_aligned(
            ["Found", "Account", "Read by"],
            [[*place, ", ".join(names)] for place, names in places.items()],
            [False] * 3,
        )
    absent = dict.fromkeys(_short(root["path"]) for root in roots if not root["exists"])
    # Each extension is looked for in several editors.
    extensions = dict.fromkeys(Path(path).name for path in absent if Path(path).parent.name == "globalStorage")
    shown = [path for path in absent if Path(path).parent.name != "globalStorage"]
    if shown or extensions:
        print()
        say(f"Absent: {', '.join([*shown, *(f'the editors’ globalStorage/{name}' for name in extensions)])}.")


def _print_stores(stores: list[dict[str, Any]]) -> None:
    if not stores:
        return
    print()
    cells = [
        [
            store["store"],
            store["kind"],
            plain(store["version"]),
            "unreadable" if store["error"] else f"{sum(store['row_counts'].values()):,}",
            _short(store["path"]),
        ]
        for store in stores
    ]
    print_aligned(["Store", "Kind", "Version", "Rows", "Path"], cells, [False, False, False, True, False])
    for store in stores:
        if store["note"]:
            say(f"{store['store']}: {store['note']}.")
        for reason in dict.fromkeys(store["skipped"].values()):
            tables = ", ".join(table for table, why in store["skipped"].items() if why == reason)
            say(f"{store['store']}: skipped {tables} ({reason}).")


def _print_counts(rows: list[dict[str, Any]]) -> None:
    """The first column names a row, and the others count."""
    if rows:
        print()
        cells = [[name, *(f"{count:,}" for count in counts)] for name, *counts in map(dict.values, rows)]
        header = [name.replace("second_hand", "second-hand").replace("_", " ").capitalize() for name in rows[0]]
        print_aligned(header, cells, [index > 0 for index in range(len(header))])


def _short(path: str) -> str:
    return f"~{os.sep}{Path(path).relative_to(Path.home())}" if Path(path).is_relative_to(Path.home()) else path

"""`workbench sync` and `workbench doctor`."""

import os
from argparse import Namespace
from typing import Any

from workbench.cli.opening import open_history, places_searched, sync_aloud
from workbench.cli.output import fetch, print_aligned, print_json, warn
from workbench.config import workbench_home
from workbench.cost.report import unpriced_sql
from workbench.cost.selection import Selection
from workbench.formatting import counted, printable
from workbench.history import History
from workbench.sqltext import query_file


def sync(options: Namespace) -> None:
    history = open_history(options)
    report = sync_aloud(history, text=True, will_query=False)
    size = _archive_size(history)
    if not report.files_found:
        warn(f"No transcripts were found in {places_searched(history)}.")
    if options.format == "json":
        files = {"files_found": report.files_found, "files_read": len(report.files_read)}
        print_json({**files, "problems": report.problems, "archive_bytes": size})
    else:
        print(
            f"Found {counted(report.files_found, 'file')}, of which {len(report.files_read):,} had changed. "
            f"The archive holds {size / 1e6:,.1f} MB."
        )


def doctor(options: Namespace) -> None:
    history = open_history(options)
    report = history.sync()
    damaged = fetch(history, query_file("reports/problems")).records()
    known = tuple(f"{problem['path']}:" for problem in damaged)
    # A folder that cannot be listed is no source, so only the sync knows of it.
    for problem in report.problems:
        if not problem.startswith(known):
            path, _, cause = problem.rpartition(": ")
            damaged.append({"path": path, "line": None, "cause": cause})
    findings = {
        "archive": {"path": history.scope.archive, "bytes": _archive_size(history)},
        "config": str(workbench_home() / "config.toml"),
        "timezone": history.zone,
        "roots": [
            {"agent": root.agent, "account": root.account, "path": root.path, "exists": os.path.exists(root.path)}
            for root in history.scope.roots
        ],
        "rows": fetch(history, query_file("reports/coverage")).records(),
        "problems": damaged,
        "unpriced": fetch(history, unpriced_sql(Selection("UTC"))).records(),
    }
    if options.format == "json":
        print_json(findings)
    else:
        _print_findings(findings)


def _archive_size(history: History) -> int:
    return sum(segment.size for segment in history.catalog.segments())


def _print_findings(findings: dict[str, Any]) -> None:
    lines = [
        f"Archive    {findings['archive']['path']} ({findings['archive']['bytes'] / 1e6:,.1f} MB)",
        f"Settings   {findings['config']}{'' if os.path.exists(findings['config']) else ' (none yet)'}",
        f"Time zone  {findings['timezone']}",
        "",
    ]
    print(*map(printable, lines), sep="\n")
    roots = [
        [root["agent"], root["account"], root["path"], "found" if root["exists"] else "absent"]
        for root in findings["roots"]
    ]
    print_aligned(["Agent", "Account", "Looked in", ""], roots, [False] * 4)
    if rows := findings["rows"]:
        print()
        cells = [[row["agent"], *(f"{count:,}" for count in list(row.values())[1:])] for row in rows]
        header = [name.replace("_", " ").capitalize() for name in rows[0]]
        print_aligned(header, cells, [name != "agent" for name in rows[0]])
        if any(row["partial_requests"] for row in rows):
            print("\nFor a partial request the agent logged only an early output count, so its true cost is higher.")
    print(f"\n{counted(len(findings['problems']), 'problem')}{':' if findings['problems'] else '.'}")
    for problem in findings["problems"]:
        place = f"{problem['path']}:{problem['line']}" if problem["line"] else problem["path"]
        print(printable(f"  {place}: {problem['cause']}"))
    for row in findings["unpriced"]:
        print(
            printable(
                f"No price for {row['model'] or 'requests with no model'} ({counted(row['requests'], 'request')})."
            )
        )

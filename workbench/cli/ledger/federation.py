"""`workbench ledger federation …`."""

from argparse import Namespace

from workbench.cli.ledger.opening import JUDGED_COLUMNS, open_ledger, report, tabled, telling_refusals
from workbench.ledger.federation import Federation
from workbench.ledger.knowledge.truth import line_of
from workbench.ledger.times import parse_time


def register(options: Namespace) -> int:
    target = Federation(open_ledger(options)).register(
        options.name, options.folder, scopes=options.scope, role=options.role, description=options.description
    )
    return report(options, target, [f"Registered {target['name']}, for its {', '.join(target['scopes'])} events."])


def remove(options: Namespace) -> int:
    Federation(open_ledger(options)).remove(options.name)
    return report(options, {"name": options.name}, [f"Removed {options.name}."])


def targets(options: Namespace) -> int:
    rows = list(Federation(open_ledger(options)).targets().values())
    lines = tabled(rows, ["name", "scopes", "role", "path"], "There are none.")
    columns = ["description", "home_hash", "name", "path", "registered_at", "role", "scopes"]
    return report(options, {"rows": rows}, lines, columns)


@telling_refusals
def query(options: Namespace) -> int:
    found = Federation(open_ledger(options)).query(
        options.query, options.target, authorize=options.authorize, scopes=options.scope, mode=options.mode,
        limit=options.limit, at=parse_time(options.at_time, options.tz, is_end=True),
    )  # fmt: skip
    lines = []
    for one in found["workspaces"]:
        lines.append(f"{one['name']} ({', '.join(one['scopes']) or 'no scope'}): {one.get('error') or one['answer']}")
        lines += [f"  {number}. {line_of(row)}" for number, row in enumerate(one["rows"], 1)]
    return report(options, found, lines, ["workspace", *JUDGED_COLUMNS, "coverage"])

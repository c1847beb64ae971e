"""Choose sessions to forget, and forget them."""

import json
import time
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from workbench.archive.catalog import Catalog
from workbench.archive.erasing import erase
from workbench.archive.tombstones import Tombstone, digests_of
from workbench.errors import UsageError, WorkbenchError, suggestion
from workbench.files import REPLACED, replacing
from workbench.sessions.names import resolve
from workbench.sqltext import filled, literal, query_file
from workbench.tables.database import Database


class Chosen(NamedTuple):
    session_id: str
    title: str | None
    project: str | None
    last_at: datetime | None
    messages: int
    cost_usd: Decimal | None
    is_marked: bool  # It has a star, label or pin, or another of its family has.


def choose(
    database: Database, session: str | None, project: str | None, before: date | None, *, has_usage: bool
) -> list[Chosen]:
    """The sessions that meet all that is given, each with its subagents."""
    if not (session or project or before):
        raise UsageError("Say what to forget: a session, a project, or all before a date.")
    conditions = ["true" if has_usage else "has_text"]
    if session:
        wanted = literal(resolve(session, database.distinct("sessions", "session_id")))
        conditions.append(f"{wanted} in (session_id, root_session_id)")
    if project:
        names, paths = (database.distinct("sessions", column) for column in ("project", "project_path"))
        if project not in (*names, *paths):
            raise UsageError(f'There is no project "{project}". {suggestion(project, names, "Seen in this history")}')
        conditions.append(f"{literal(project)} in (project, project_path)")
    if before:
        conditions.append(f"family_last_at::date < {literal(before)}")
    return _select(database, " and ".join(conditions))


def expired(database: Database, days: int, now: float) -> list[Chosen]:
    """Those whose family has been idle for that long, and has no star, label or pin."""
    return _select(database, f"has_text and not is_marked and epoch(family_last_at) < {now - days * 86_400}")


class Shared(NamedTuple):
    """Another session, which has some of the same messages as those chosen."""

    session_id: str
    messages: int
    is_owner: bool  # They count as its own, and so stay in any case.
    is_marked: bool


def shared_with(database: Database, chosen: list[Chosen]) -> list[Shared]:
    query = filled(query_file("reports/sharing"), sessions=[one.session_id for one in chosen])
    return [Shared(*row) for row in database.internal(query).fetchall()] if chosen else []


def forget(database: Database, catalog: Catalog, chosen: list[Chosen], *, has_usage: bool, keeps_shared: bool) -> None:
    """With `keeps_shared`, what another session has too passes to that one."""
    if not chosen:
        return
    sessions = [one.session_id for one in chosen]
    query = filled(query_file("reports/own_ids"), sessions=sessions, has_usage=has_usage, keeps_shared=keeps_shared)
    digests, result = {}, database.internal(query)
    while row := result.fetchone():
        digests[row[0]] = digests_of(row[1])
    ends = (max(time.time(), one.last_at.timestamp() if one.last_at else 0) for one in chosen)
    tombstones = [
        Tombstone(one.session_id, has_usage, end, digests.get(one.session_id, b""))
        for one, end in zip(chosen, ends, strict=True)
    ]
    erase(catalog, tombstones)
    for file in catalog.folder.parent.glob(f"{REPLACED}/*/{catalog.folder.name}/catalog.sqlite"):
        with suppress(WorkbenchError):  # What a restore has set aside may be damaged, as its message said.
            clear_outputs(file.parents[1] / "notebooks")
            erase(Catalog(file.parent), tombstones)


def notebooks_with_outputs(folder: Path) -> dict[Path, bytes]:
    """The user's notebooks whose saved outputs or widgets may quote a session, each as it would be without them."""
    cleared = {}
    for path in sorted(folder.rglob("*.ipynb")):
        try:
            notebook = json.loads(path.read_bytes())
            removed = [notebook["metadata"].pop("widgets", None)]
            for cell in notebook["cells"]:
                if cell.get("outputs"):
                    removed.append(cell["outputs"])
                    cell["outputs"] = []
        except (ValueError, LookupError, TypeError, AttributeError):
            continue
        if any(removed):
            cleared[path] = json.dumps(notebook, indent=1).encode()
    return cleared


def clear_outputs(folder: Path) -> None:
    for path, content in notebooks_with_outputs(folder).items():
        with replacing(path) as draft:
            draft.write_bytes(content)


def _select(database: Database, condition: str) -> list[Chosen]:
    query = f"select {', '.join(Chosen._fields)} from ({query_file('reports/forgettable')}) where {condition}"
    return [Chosen(*row) for row in database.internal(f"{query} order by last_at desc, session_id").fetchall()]

"""The demo history, dealt out to an invented team and pushed as theirs."""

from copy import copy
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING

from msgspec.structs import replace

from workbench.archive.catalog import Catalog
from workbench.archive.sync import Progress
from workbench.caches import fingerprint
from workbench.config import Budget, Config
from workbench.scope import Scope
from workbench.team.mirror import pull
from workbench.team.origins import Origin, OwnState
from workbench.team.outgoing import Outgoing
from workbench.team.publishing import Publisher
from workbench.team.targets import Folder

if TYPE_CHECKING:
    from workbench.history import History

# Each user and machine, with the days since its last push.
_MACHINES = [
    ("backend-1", "laptop-1", 0), ("backend-1", "workstation", 0), ("backend-2", "laptop-2", 1),
    ("frontend-1", "laptop-3", 0), ("frontend-2", "laptop-4", 12), ("ci", "runner", 0),
]  # fmt: skip
_TEAMS: dict[str, str | list[str]] = {"Backend": ["backend-*", "backend-3"], "Frontend": "frontend-*"}
_BUDGETS = [Budget(Decimal(200)), Budget(Decimal(50), team="Backend"), Budget(Decimal(10), "week", user="ci")]


def demo_team(history: "History") -> tuple[Scope, Config]:
    folder = history.catalog.folder
    target, mirror = Folder(folder / "demo-team"), Catalog(folder / "demo-mirror")
    with history.catalog.writing("push"):
        if not mirror.segments():
            _push(history, target)
            pull(mirror, target.address, Progress())
    scope = replace(history.scope, archive=str(mirror.folder), roots=[], team=target.address)
    return scope, replace(history.config, teams=_TEAMS, budgets=_BUDGETS, clients={})


def _push(history: "History", target: Folder) -> None:
    whole = Outgoing(history.catalog, history.connect_apart, None, Origin("", "", ""), [], 1)
    sessions = whole.database.internal("select session_id, root_session_id, epoch(ended_at) from sessions").fetchall()
    roots = {root: place for place, root in enumerate(sorted({root for _, root, _ in sessions}))}
    shares, state = whole.shares, OwnState(history.catalog)
    for place, (user, machine, days) in enumerate(_MACHINES):
        pushed_at = datetime.now(UTC) - timedelta(days=days)
        own = {
            session_id
            for session_id, root, ended_at in sessions
            if roots[root] % len(_MACHINES) == place and not (days and (ended_at or 0) > pushed_at.timestamp())
        }
        outgoing = copy(whole)
        outgoing.origin = Origin(fingerprint(machine)[:16], user, machine)
        outgoing.shares = [one for one in shares if one.session_id in own]
        Publisher(outgoing, state, target, is_demo=True).push(now=pushed_at)

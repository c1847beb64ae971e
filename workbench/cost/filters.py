"""Check a selection's filters against what a history holds."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from workbench.cost.report import with_selection
from workbench.cost.selection import TEAM_FILTERS, Selection
from workbench.errors import UsageError, suggestion

if TYPE_CHECKING:
    from workbench.history import History


def check_filters(history: "History", selection: Selection, by: Sequence[str]) -> None:
    for name in () if history.scope.team else {*selection.filters, *by}.intersection(TEAM_FILTERS):
        raise UsageError(f'Only a team\'s history has a "{name}". Add --team and where it is kept.')
    for name, value in selection.filters.items():
        tables = ["selected", "unlogged"] if selection.table == "spend" else ["selected"]
        tables = ["machines"] if name in TEAM_FILTERS else tables
        query = " union ".join(f"select distinct {name} from {table}" for table in tables)
        relation = history.relation(
            with_selection(f"{query} order by 1", Selection(selection.zone, table=selection.table))
        )
        seen = [known for (known,) in relation.fetchall() if known] if relation is not None else []
        if value not in seen:
            raise UsageError(f'There is no {name} "{value}". {suggestion(value, seen, "Seen in this history")}')

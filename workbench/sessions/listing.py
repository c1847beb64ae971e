"""The sessions of a period or a person, each with only that part of its figures, as in the cost report."""

from collections.abc import Sequence
from dataclasses import replace

from workbench.cost.selection import TEAM_FILTERS, Selection
from workbench.sqltext import filled, query_file, with_steps

_STEPS = {
    "period_spend": "spend",
    "period_messages": "timeline",
    "period_calls": "call_signals",
    "period_ends": "session_health",
}


def with_sessions(query: str, selection: Selection, derived: Sequence[str] = ()) -> str:
    """Define `selected` and `previous`, as rows of `session_health`, for a query that reads them."""
    previous = selection.previous()
    earlier = _sessions_sql(previous, derived) if previous else "select * from selected where false"
    return with_steps(query, {"selected": _sessions_sql(selection, derived), "previous": earlier})


def coverage_of(selection: Selection) -> str:
    if selection.since or selection.until:
        return "Figures are this period's, and money includes subagents. The grade is of the whole session."
    if selection.filters.keys() & TEAM_FILTERS:
        return "Money includes subagents. Where machines share a session, each has the cost that it pushed first."
    return "Money includes subagents."


def _sessions_sql(selection: Selection, derived: Sequence[str]) -> str:
    filters = {name: value for name, value in selection.filters.items() if name not in TEAM_FILTERS}
    if (whole := replace(selection, since=None, until=None, filters=filters)) == selection:
        return selection.sql(derived)
    steps = {"all_sessions": whole.sql(derived)}
    steps |= {name: replace(selection, table=table).sql() for name, table in _STEPS.items()}
    query = filled(query_file("reports/sessions_in_period"), first_second=selection.seconds()[0])
    return with_steps(query, steps).strip()

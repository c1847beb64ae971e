"""The query over public tables that each analysis starts from, for whoever wants to check it."""

from collections.abc import Callable
from dataclasses import replace

from workbench.cost.selection import Selection
from workbench.sqltext import query_file
from workbench.why.asking import input_query, selecting
from workbench.why.change import Change, movers_query, over_periods
from workbench.why.findings import evidence_query


def input_of(name: str, selection: Selection, change: Callable[[], Change]) -> str:
    """`name` is one in `queries/why/inputs.sql`, `findings`, `trends`, or `project` or `session` for what moved."""
    if name in ("change", "project", "session"):
        periods = change().before, change().after
        before, after = (replace(selection, since=one["since"], until=one["until"]) for one in periods)
        return over_periods(input_query(name) if name == "change" else movers_query(name), before, after).strip()
    if name == "budgets":
        return budgets_input(selection.zone)
    own = {"findings": evidence_query(), "trends": query_file("why/session_metrics")}
    return selecting(own.get(name) or input_query(name), selection).strip()


def budgets_input(zone: str) -> str:
    """Each budget has its own period and project, whatever is selected."""
    return selecting(input_query("budgets"), Selection(zone))

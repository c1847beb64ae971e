"""Run the analyses' SQL over a selection."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from workbench.cost.selection import SESSION_FILTERS, TEAM_FILTERS, Selection
from workbench.sqltext import filled, named_queries, query_file, with_steps
from workbench.why.rows import Rows

if TYPE_CHECKING:
    from workbench.tables.database import Database

Row = dict[str, Any]

# What a query may call the selected rows of each table. `why/periods.sql` adds `attribution` and `items`.
_STEPS = {
    "selected": "spend",
    "billed": "requests",
    "chosen_spend": "spend",
    "chosen_steps": "context_steps",
    "chosen_calls": "call_signals",
    "misses": "cache_misses",
    "messages_chosen": "timeline",
}


def selecting(query: str, selection: Selection) -> str:
    of_sessions = {name: value for name, value in selection.filters.items() if name in SESSION_FILTERS}
    steps = {
        name: replace(
            selection, table=table, filters=selection.filters if name in ("selected", "billed") else of_sessions
        ).sql()
        for name, table in _STEPS.items()
    }
    if selection.filters.keys() & TEAM_FILTERS:  # A shared session's steps are one machine's, whoever paid for them.
        steps["chosen_steps"] = "select * from context_steps where request_id in (select request_id from billed)"
    return with_steps(query, steps | named_queries("why/periods"))


def rows_of(database: "Database", query: str) -> Rows:
    result = database.analyse(query)
    names = [column[0] for column in result.description]
    return Rows((dict(zip(names, row, strict=True)) for row in result.fetchall()), names)


def input_query(name: str) -> str:
    return named_queries("why/inputs")[name]


def ask(database: "Database", name: str, selection: Selection, **values: object) -> list[Row]:
    """The rows of a file in `queries/why`."""
    return rows_of(database, selecting(filled(query_file(f"why/{name}"), **values), selection))

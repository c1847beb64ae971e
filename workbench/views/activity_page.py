"""The Activity page."""

from dataclasses import replace

from workbench.cost.selection import SESSION_FILTERS, Selection
from workbench.sqltext import with_steps
from workbench.views import tables
from workbench.views.filtered_page import FilteredPage


class ActivityPage(FilteredPage):
    """`selected` and `previous` hold rows of `timeline`, `calls` those of `call_signals`, and `chosen` those of
    `session_health`. Each is chosen by its own time."""

    SETTINGS = ("period", "since", "until", "by", "tab", "more", *SESSION_FILTERS)
    TABLE = "timeline"
    OVERVIEW = "reports/sessions_overview"
    SERIES = ("project", "agent")
    ROWS = "messages"
    REMARK = "Active time is the gaps between a session's messages, each up to five minutes. Subagents count"
    COLUMNS = tables.Columns(keys=("session", "project", "agent"), measures=("calls", "messages"))

    def _expand(self, query: str, selection: Selection | None = None) -> str:
        chosen = selection or self.selection
        steps = {"calls": "call_signals", "chosen": "session_health"}
        expanded = super()._expand(query, selection)
        return with_steps(expanded, {name: replace(chosen, table=table).sql() for name, table in steps.items()})

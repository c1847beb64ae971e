"""A page over tracedecay's savings ledger."""

from workbench.caches import fingerprint
from workbench.cost.selection import FILTERS_OF
from workbench.readers.sqlite import database_stamp
from workbench.stores import tracedecay
from workbench.views.filtered_page import FilteredPage
from workbench.views.panel import HIDDEN, Content, Panel
from workbench.views.rendering import markdown_text, render


class SavingsPage(FilteredPage):
    """`selected` and `previous` hold rows of `savings`."""

    SETTINGS = ("period", "since", "until", "by", "more", *FILTERS_OF["savings"])
    TABLE = "savings"
    OVERVIEW = "reports/savings_overview"
    SERIES = ("tool", "project")
    READERS = ("tracedecay",)
    ROWS = "calls of tracedecay"
    REMARK = "Estimated, and an upper bound. Valued at Claude Sonnet's input price"

    def recording(self) -> Panel:
        """Whether tracedecay adds to its ledger."""

        def build() -> Content:
            is_on, reason = tracedecay.recording()
            if is_on and self._is_blank():
                return HIDDEN
            state = f"Recording is {'on' if is_on else 'off'}"
            detail = f"That is {reason}. A running tracedecay server keeps the setting that it started with."
            values = {"is_on": is_on, "state": state, "detail": detail}
            return Content(lambda _: render("recording", **values), markdown_text(f"{state}. {detail}"))

        return self._add("recording", None, build)

    def _is_blank(self) -> bool:
        """A store with an empty ledger still has its lifetime counters."""
        return super()._is_blank() and bool(self._failures() or not self._paths())

    def _key_of_rows(self) -> str:
        return fingerprint(list(map(database_stamp, self._paths())))

    def _paths(self) -> list[str]:
        return [store.path for store in self.history.attachments.stores().values() if "savings" in store.reader.tables]

    def _failures(self) -> dict[str, str]:
        return self.history.attachments.failures

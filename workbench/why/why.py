"""`History.why()`."""

from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING

from workbench.config import Config
from workbench.cost.prices import PriceBook
from workbench.cost.selection import Selection
from workbench.errors import UsageError, suggestion
from workbench.sqltext import literal, query_file
from workbench.tables.plain_errors import plain_errors
from workbench.why import budgets, change, findings, what_if, wording
from workbench.why.asking import Row, rows_of, selecting

if TYPE_CHECKING:
    from workbench.tables.database import Database
    from workbench.why.trends import Trend

ROLLUPS = ("kind", "tool", "mcp", "file", "command", "skill", "prompt", "subagent", "branch", "pull_request")


class Why:
    """The analyses of one selection of the history."""

    def __init__(self, database: "Database", prices: PriceBook, config: Config, selection: Selection) -> None:
        self._database, self._prices, self._config, self.selection = database, prices, config, selection

    @plain_errors()
    def change(self, before: str | None = None, now: datetime | None = None) -> change.Change:
        """Against `before`, such as `2026-02` or `2026-03-01..2026-03-07`, or else the period before."""
        earlier = change.period_of(before, self.selection, now) if before else None
        with self._database.frozen():
            return change.explain(self._database, earlier, self.selection)

    def attribution(self, by: str = "kind", limit: int | None = None) -> list[Row]:
        """What the period's requests paid for, the dearest first."""
        if (by := by.strip().lower().replace("-", "_")) not in ROLLUPS:
            raise UsageError(f'Cannot roll up by "{by}". {suggestion(by, ROLLUPS)}')
        rows = f"select * exclude (rollup) from ({query_file('why/rollup')}) where rollup = {literal(by)}"
        return self._rows(f"{rows} order by cost_usd desc nulls last, name limit {literal(limit)}")

    def cache_misses(self) -> list[Row]:
        sums = "count(*) as requests, sum(tokens) as tokens, sum(wasted_usd) as wasted_usd"
        return self._rows(f"select cause, {sums} from misses group by cause order by wasted_usd desc nulls last, cause")

    @plain_errors()
    def on_model(self, model: str) -> what_if.WhatIf:
        return what_if.on_model(self._database, self._prices, self.selection, model)

    @plain_errors()
    def with_cache(self, lifetime: str) -> what_if.WhatIf:
        return what_if.with_lifetime(self._database, self.selection, lifetime)

    @plain_errors()
    def on_subscription(self, monthly_usd: Decimal | float | str) -> what_if.WhatIf:
        try:
            price = Decimal(str(monthly_usd).strip().removeprefix("$"))
        except ArithmeticError:
            raise UsageError(f'"{monthly_usd}" is not a number of US dollars, such as 200 or 19.99.') from None
        return what_if.on_subscription(self._database, self.selection, price)

    @plain_errors()
    def findings(self) -> list[findings.Finding]:
        with self._database.frozen():
            return findings.find(self._database, self._prices, self.selection)

    @plain_errors()
    def trends(self) -> list["Trend"]:
        from workbench.why.trends import trends

        return trends(self._database, self.selection)

    @plain_errors()
    def chargeback(self) -> list[Row]:
        return budgets.chargeback(self._database, self._config.client_patterns(), self.selection)

    @plain_errors()
    def total(self) -> Row:
        """The period's `since`, `until`, `cost_usd` and `unpriced_requests`."""
        period = change.bounded(self._database, self.selection)
        (row,) = self._rows(
            "select coalesce(sum(cost_usd), 0) as cost_usd, sum(unpriced_requests) as unpriced_requests from selected"
        )
        return row | {"since": period.since, "until": period.until}

    def summary(self) -> list[str]:
        """A few sentences that could be forwarded."""
        return wording.summary(self.total(), self.change(), self.attribution(), self.findings(), self._config.currency)

    @plain_errors()
    def _rows(self, query: str) -> list[Row]:
        return rows_of(self._database, selecting(query, self.selection))

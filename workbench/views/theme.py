"""How a page's panels look: its colours, currency and time axis."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from itertools import cycle
from typing import Any

from workbench.config import Currency
from workbench.formatting import UNKNOWN, compact, duration, money, plain, short_date

ACCENT = "#5b6ee1"
OTHER = "#9aa3b2"
# Mid-tones, which read on both a light and a dark page.
PALETTE = (
    ACCENT, "#f0a13c", "#27a99a", "#e2607d", "#9b6fd6", "#4db2e8", "#8fb339", "#c9734a", "#d982c7", "#3d7f5f",
    "#d9c23f", "#3a5fa8", "#f08a78", "#74cdb4", "#a8485f", "#b3a4ee", "#8a7a3c", "#2f8aa6",
)  # fmt: skip

# The style sheet overrides these colours on a page, to follow its theme.
CHART_CONFIG: dict[str, Any] = {
    "font": "Inter, system-ui, sans-serif",
    "background": "transparent",
    "view": {"stroke": None},
    "mark": {"color": ACCENT, "aria": False},  # The tables beside a chart say the same to a screen reader.
    "range": {"category": list(PALETTE)},
    "axis": {
        "labelColor": "#6b7280",
        "titleColor": "#6b7280",
        "titleFontWeight": "normal",
        "labelFontSize": 11,
        "labelPadding": 6,
        "gridColor": "#e5e7eb",
        "domainColor": "#d1d5db",
        "ticks": False,
    },
    "axisY": {"domain": False, "tickCount": 5, "titlePadding": 10},
    "axisX": {"grid": False},
}


def colours_of(names_by_first_use: Iterable[str]) -> dict[str, str]:
    """A name keeps its colour whatever is selected, and as the history grows."""
    return dict(zip(dict.fromkeys(names_by_first_use), cycle(PALETTE), strict=False))


@dataclass(frozen=True)
class Look:
    currency: Currency = field(default_factory=Currency)
    span: tuple[date, date] | None = None
    series: str = "model"
    colours: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    shows_text: bool = True

    @property
    def bucket(self) -> str:
        """How much time one bar stands for."""
        days = (self.span[1] - self.span[0]).days if self.span else 0
        return "day" if days < 100 else "week" if days < 600 else "month" if days < 6000 else "year"

    def periods(self) -> dict[date, tuple[date, date]]:
        """For the start of each bar, its first and last day within the span."""
        periods: dict[date, tuple[date, date]] = {}
        day, last = self.span or (date.max, date.min)
        while day <= last:
            if self.bucket == "year":
                start, end = day.replace(month=1, day=1), day.replace(month=12, day=31)
            elif self.bucket == "month":
                start = day.replace(day=1)
                end = (start + timedelta(days=31)).replace(day=1) - timedelta(days=1)
            else:
                start = day - timedelta(days=day.weekday()) if self.bucket == "week" else day
                end = start + timedelta(days=6) if self.bucket == "week" else day
            periods[start] = day, min(end, last)
            if end >= last:
                break
            day = end + timedelta(days=1)
        return periods

    def text(self, column: str, value: Any) -> str:
        """A value as its column's name says that it should read."""
        if value is None:
            return UNKNOWN
        if isinstance(value, date):
            return short_date(value)
        if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
            return plain(value)
        if column.endswith("_usd"):
            sign = "+" * (column == "change_usd" and value > 0)
            return sign + money(value, self.currency, is_bound=column.startswith("unlogged_"))
        if column.endswith("_usd_per_mtok"):
            return f"${value:.6f}".rstrip("0").ljust(len(f"${value:.2f}"), "0")
        if column.endswith("share"):
            return f"{value:.1%}"
        if column.endswith("seconds"):
            return duration(float(value))
        if column.endswith("_a_minute") and isinstance(value, float):
            return f"{value:,.1f}"
        if column.endswith("ratio"):
            return f"{value:,.2f}×"
        if column.endswith("tokens") or column.startswith("tokens_"):
            return compact(value)
        return f"{value:,.0f}" if value % 1 == 0 else f"{value:,.2f}"

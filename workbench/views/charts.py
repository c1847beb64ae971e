"""Charts: each is a function from a frame to an Altair chart, which you can go on editing."""

import json
from collections.abc import Callable
from datetime import date
from typing import Any

import polars as pl

from workbench.formatting import date_span, plain, short_date, symbol
from workbench.views.panel import Content
from workbench.views.plotting import alt, debug_mode
from workbench.views.rendering import markdown_text, render
from workbench.views.theme import CHART_CONFIG, OTHER, PALETTE, Look

MAX_SERIES = 8
MAX_BARS = 400
_MAX_CATEGORIES = 20
COMPACT_LABEL = (
    "abs(datum.value) < 1000 ? datum.label : replace(replace(format(datum.value, '~s'), 'G', 'B'), 'k', 'K')"
)
WHOLE_LABEL = "datum.value % 1 ? '' : format(datum.value, ',d')"
_AXIS_FORMATS = {"day": "%b %-d", "week": "%b %-d, %Y", "month": "%b %Y", "year": "%Y"}


def spend_over_time(frame: pl.DataFrame, look: Look) -> alt.Chart:
    """Stacked bars of `cost_usd` by `period` and `series`. The smallest series are drawn as one."""
    factor = float(look.currency.per_usd or 1)
    return stacked(frame, look, "cost_usd", "Cost", look.currency.code, money_label(look), factor)


def money_label(look: Look) -> str:
    """The expression for an axis of money, which reads $2.50 and not $2.5."""
    return f"{json.dumps(symbol(look.currency))} + datum.label + (test(regexp('[.].$'), datum.label) ? '0' : '')"


def tokens_over_time(frame: pl.DataFrame, look: Look) -> alt.Chart:
    """Stacked bars of `tokens` by `period` and `series`."""
    return stacked(frame, look, "tokens", "Tokens", "Tokens", COMPACT_LABEL, 1)


def people_over_time(frame: pl.DataFrame, look: Look) -> alt.Chart:
    """Stacked bars of `people` by `period` and `series`."""
    return stacked(frame, look, "people", "People", "People", WHOLE_LABEL, 1)


def stacked(
    frame: pl.DataFrame, look: Look, column: str, title: str, unit: str, label: str, factor: float
) -> alt.Chart:
    frame = frame.select("period", "series", amount=column)
    named = pl.col("series").cast(pl.String).fill_null(f"No {look.series}")
    frame = frame.with_columns(named).drop_nulls(["period", "amount"])
    ranked = frame.group_by("series").agg(pl.col("amount").sum()).sort(["amount", "series"], descending=True)["series"]
    names = ranked.to_list() if len(ranked) <= MAX_SERIES + 1 else ranked.head(MAX_SERIES).to_list()
    rest = f"{len(ranked) - len(names)} others"
    folded = frame.group_by("period", pl.when(pl.col("series").is_in(names)).then("series").otherwise(pl.lit(rest)))
    known = look.colours.get(look.series, {})
    colours = {name: known.get(name, OTHER if known else PALETTE[index]) for index, name in enumerate(names)}
    colours |= {rest: OTHER} if len(names) < len(ranked) else {}
    order, periods = list(colours), look.periods()
    marks = [
        _mark(period, periods, {look.series: series} if series in known else {})
        | {
            "series": series,
            "order": order.index(series),
            "amount": float(amount) * factor,
            "shown": look.text(column, amount),
        }
        for period, series, amount in folded.agg(pl.col("amount").sum().cast(pl.Decimal(24, 6)))
        .sort("period", "series")
        .rows()
    ]
    legend = [[name, colour, {look.series: name} if name in known else None] for name, colour in colours.items()]
    chart: alt.Chart = _bars_over_time(marks, look, height=280).encode(
        y=alt.Y("amount:Q", title=f"{unit} per {look.bucket}", axis=alt.Axis(labelExpr=label)),
        color=alt.Color("series:N", scale=alt.Scale(domain=order, range=list(colours.values())), legend=None),
        order=alt.Order("order:Q"),
        tooltip=[
            alt.Tooltip("when:N", title=look.bucket.capitalize()),
            alt.Tooltip("series:N", title=look.series.capitalize()),
            alt.Tooltip("shown:N", title=title),
        ],
    )
    return chart.properties(usermeta={"legend": legend})


def share_over_time(frame: pl.DataFrame, look: Look) -> alt.Chart:
    """Bars of `share`, from 0 to 1, by `period`."""
    periods = look.periods()
    rows = frame.select("period", "share").drop_nulls().rows()
    marks = [_mark(period, periods, {}) | {"share": float(share)} for period, share in rows]
    chart: alt.Chart = _bars_over_time(marks, look, height=300).encode(
        y=alt.Y("share:Q", title="Share of prompt tokens", scale=alt.Scale(domain=[0, 1]), axis=alt.Axis(format="%")),
        tooltip=[
            alt.Tooltip("when:N", title=look.bucket.capitalize()),
            alt.Tooltip("share:Q", title="Share", format=".1%"),
        ],
    )
    return chart


def trust_histogram(frame: pl.DataFrame, look: Look) -> alt.Chart:
    """Bars of `facts` for each `tenth` of the trust score, from 0 to 9."""
    names = [f"{tenth / 10:.1f}" for tenth in range(10)]
    marks = [{"from": names[tenth], "facts": facts} for tenth, facts in frame.select("tenth", "facts").rows()]
    chart: alt.Chart = (
        alt.Chart({"values": marks}, height=220)
        .mark_bar()
        .encode(
            x=alt.X("from:O", title="Trust, from", scale=alt.Scale(domain=names), axis=alt.Axis(labelAngle=0)),
            y=alt.Y("facts:Q", title="Facts", axis=alt.Axis(labelExpr=COMPACT_LABEL, tickMinStep=1)),
            tooltip=[alt.Tooltip("from:N", title="Trust, from"), alt.Tooltip("facts:Q", title="Facts", format=",")],
        )
    )
    return chart


def growth(frame: pl.DataFrame, look: Look) -> alt.Chart:
    """Steps of the `total` of facts by `day`, with how many were `added`."""
    rows = frame.select("day", "added", "total").rows()
    marks = [{"day": str(day), "when": short_date(day), "added": added, "total": total} for day, added, total in rows]
    steps = alt.Chart({"values": marks}, height=220).mark_area(
        interpolate="step-after", line=True, fillOpacity=0.15, point={"size": 14 if len(marks) < 100 else 4}
    )
    chart: alt.Chart = steps.encode(
        x=alt.X("day:T", title=None, scale=alt.Scale(type="utc"), axis=alt.Axis(format="%b %-d", tickCount=5)),
        y=alt.Y("total:Q", title="Facts", axis=alt.Axis(labelExpr=COMPACT_LABEL, tickMinStep=1)),
        tooltip=[
            alt.Tooltip("when:N", title="Day"),
            *(alt.Tooltip(f"{one}:Q", format=",") for one in ("added", "total")),
        ],
    )
    return chart


def quick_chart(frame: pl.DataFrame, x: str, y: str) -> tuple[alt.Chart, bool]:
    """Bars of the sum of `y` for each `x`, and whether some had to be left out."""
    is_ordered = frame[x].dtype.is_temporal() or frame[x].dtype.is_numeric()
    labels = frame[x] if is_ordered else pl.Series([plain(value) for value in frame[x].to_list()], dtype=pl.String)
    summed = pl.DataFrame({"x": labels, "y": frame[y].cast(pl.Float64)}).group_by("x").agg(pl.col("y").sum())
    summed = summed.filter(pl.col("y").is_finite())
    shown = (
        summed.sort("x").head(MAX_BARS)
        if is_ordered
        else summed.sort(["y", "x"], descending=True).head(_MAX_CATEGORIES)
    )
    marks = [{"x": str(name)[:200], "y": size} for name, size in shown.rows()]
    chart = alt.Chart({"values": marks}).mark_bar(cornerRadiusEnd=2)
    tooltip = [alt.Tooltip("x:N", title=x), alt.Tooltip("y:Q", title=y, format=",.6~f")]
    sizes = alt.Axis(labelExpr=COMPACT_LABEL, grid=True, tickCount=6)
    if is_ordered:
        ticks = alt.Axis(labelAngle=0, labelOverlap=True, labelSeparation=16)
        chart = chart.encode(
            alt.X("x:O", title=x, sort=None, axis=ticks), alt.Y("y:Q", title=y, axis=sizes), tooltip=tooltip
        )
    else:
        names = alt.Y("x:N", title=None, sort=None, axis=alt.Axis(labelLimit=170), scale=alt.Scale(paddingInner=0.25))
        chart = chart.encode(alt.X("y:Q", title=y, axis=sizes), names, tooltip=tooltip)
    return chart.properties(height=280 if is_ordered else 50 + 26 * len(marks)), shown.height < summed.height


def content(draw: Callable[[], Any]) -> Content:
    """A chart in the page's theme, as wide as its panel."""
    with debug_mode(False):  # Checking each part against the schema would take most of a redraw.
        spec = draw().to_dict(validate=False)
    spec.setdefault("height", 280)
    spec |= {"width": "container", "autosize": {"type": "fit", "contains": "padding"}, "padding": 2}
    own = {name: value for name, value in spec.get("config", {}).items() if name != "view"}
    spec["config"] = CHART_CONFIG | own
    legend = spec.get("usermeta", {}).get("legend", [])
    markdown = f"From the bottom up: {markdown_text(', '.join(name for name, _, _ in legend))}." if legend else ""
    return Content(lambda is_live: render("legend", legend=legend, is_live=is_live), markdown, spec)


def _mark(period: date, periods: dict[date, tuple[date, date]], filters: dict[str, str]) -> dict[str, Any]:
    """`select` holds the settings that a click on the mark makes."""
    first, last = periods.get(period, (period, period))
    settings = {"since": str(first), "until": str(last)} | filters
    return {"period": str(period), "when": date_span(first, last), "select": json.dumps(settings)}


def _bars_over_time(marks: list[dict[str, Any]], look: Look, height: int) -> alt.Chart:
    starts = [str(start) for start in look.periods()] or sorted({mark["period"] for mark in marks})
    label = f"utcFormat(toDate(datum.value), '{_AXIS_FORMATS[look.bucket]}')"
    sticks_out = f"scale('x', datum.value) + bandwidth('x') / 2 + 3 * length({label}) > width"
    align = {"expr": f"{sticks_out} ? 'right' : 'center'"}
    axis = alt.Axis(labelExpr=label, labelAngle=0, labelOverlap=True, labelSeparation=24, labelAlign=align)
    # A few bars keep a bar's width, and do not fill the panel.
    scale = alt.Scale(domain=starts, paddingInner=0.22, paddingOuter=max(0.1, (7 - len(starts)) / 2))
    chart: alt.Chart = alt.Chart({"values": marks}, height=height).mark_bar(cursor="pointer")
    return chart.encode(x=alt.X("period:O", title=None, scale=scale, axis=axis))

"""Charts of sessions and activity. Each is a function from a frame to an Altair chart."""

import json
from datetime import timedelta
from typing import Any

import polars as pl

from workbench.formatting import short_date
from workbench.views.charts import COMPACT_LABEL, WHOLE_LABEL, money_label, stacked
from workbench.views.plotting import alt
from workbench.views.theme import ACCENT, OTHER, PALETTE, Look

_FAILED, _COMPACTED = PALETTE[3], PALETTE[1]
_WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
_LEVELS = ["#8891a022", f"{ACCENT}40", f"{ACCENT}75", f"{ACCENT}b5", ACCENT]
_CALENDAR_DAYS = 371


def along_session(frame: pl.DataFrame, look: Look) -> alt.LayerChart:
    """Bars of the last column from `first` to `last`, with marks for `failures` and `compactions`.

    A click goes to the row's `message`.
    """
    column, is_money = frame.columns[-1], frame.columns[-1].endswith("_usd")
    factor = float(look.currency.per_usd or 1) if is_money else 1
    marks = [
        {"x": row["first"] - 0.5, "x2": row["last"] + 0.5, "at": row["first"], "y": float(row[column] or 0) * factor}
        | {"shown": look.text(column, row[column]), "failures": row["failures"], "compactions": row["compactions"]}
        | {"select": json.dumps({"message": row["message"]})}
        for row in frame.rows(named=True)
    ]
    label = money_label(look) if is_money else COMPACT_LABEL
    scale = {"domain": [0.5, marks[-1]["x2"]], "nice": False, "zero": False}
    x: Any = {
        "field": "x",
        "type": "quantitative",
        "title": "Message",
        "scale": scale,
        "axis": {"tickMinStep": 1, "tickCount": 6},
    }
    tips: Any = [
        {"field": name, "title": title}
        for name, title in (("at", "Message"), ("shown", "Amount"), ("failures", "Failed calls"))
    ]
    y: Any = {
        "field": "y",
        "type": "quantitative",
        "title": look.currency.code if is_money else "Tokens",
        "axis": {"labelExpr": label},
    }
    middle = x | {"field": "at"}
    bars = {"type": "rect", "cursor": "pointer", "opacity": 0.75}
    rules = {"type": "rule", "color": _COMPACTED, "strokeWidth": 2.5, "cursor": "pointer", "tooltip": "Compaction"}
    flags = {"type": "point", "shape": "triangle-down", "filled": True, "color": _FAILED, "cursor": "pointer"}
    flags |= {"opacity": 1, "size": 60, "y": 5}
    layers: Any = [
        {"mark": bars, "encoding": {"x": x, "x2": {"field": "x2"}, "y": y, "y2": {"datum": 0}, "tooltip": tips}},
        {"transform": [{"filter": "datum.compactions"}], "mark": rules, "encoding": {"x": middle}},
        {"transform": [{"filter": "datum.failures"}], "mark": flags, "encoding": {"x": middle, "tooltip": tips}},
    ]
    legend = [
        [name, colour, None]
        for name, colour in (("failures", _FAILED), ("compactions", _COMPACTED))
        if frame[name].sum()
    ]
    parts = [alt.Chart(**layer | {"encoding": alt.FacetedEncoding(**layer["encoding"])}) for layer in layers]
    return alt.LayerChart(data={"values": marks}, layer=parts, height=150, usermeta={"legend": legend})


def calendar(frame: pl.DataFrame, look: Look) -> alt.Chart:
    """A square for each `day` of the last year in the range, darker with its `messages`."""
    counts = dict(frame.select("day", "messages").drop_nulls().rows())
    first, last = look.span or (min(counts), max(counts))
    days = [last - timedelta(days=back) for back in range(min((last - first).days + 1, _CALENDAR_DAYS))][::-1]
    marks = [
        {"x": str(day - timedelta(days=day.weekday())), "y": _WEEKDAYS[day.weekday()], "when": short_date(day)}
        | {"messages": counts.get(day, 0), "select": json.dumps({"since": str(day), "until": str(day)})}
        for day in days
    ]
    axis = alt.Axis(
        labelExpr="utcFormat(toDate(datum.value), '%b %-d')", labelAngle=0, labelOverlap=True, labelSeparation=16
    )
    return _heatmap(marks, alt.X("x:O", title="Week of", axis=axis))


def hours_of_week(frame: pl.DataFrame, look: Look) -> alt.Chart:
    """A square for each `weekday`, from 1 for Monday, and `hour`, darker with its `messages`."""
    counts = {(day, hour): count for day, hour, count in frame.select("weekday", "hour", "messages").rows()}
    marks = [
        {"x": hour, "y": name, "when": f"{name} {hour:02}:00", "messages": counts.get((day, hour), 0)}
        for day, name in enumerate(_WEEKDAYS, 1)
        for hour in range(24)
    ]
    return _heatmap(marks, alt.X("x:O", title="Hour", axis=alt.Axis(labelAngle=0, labelOverlap=True)))


def hours_over_time(frame: pl.DataFrame, look: Look) -> alt.Chart:
    """Stacked bars of `hours` by `period` and `series`."""
    return stacked(frame, look, "hours", "Hours", "Active hours", "datum.label", 1)


def peak_over_time(frame: pl.DataFrame, look: Look) -> alt.Chart:
    """Bars of `peak` by `period`."""
    chart = stacked(
        frame.with_columns(series=pl.lit("sessions")), look, "peak", "At once", "Most at once", WHOLE_LABEL, 1
    )
    return chart.encode(color=alt.value(ACCENT)).properties(usermeta={})


def distribution(frame: pl.DataFrame, look: Look) -> alt.Chart:
    """Bars of `sessions` for each `band`, in the order given."""
    marks = frame.select("band", "sessions").rows(named=True)
    chart: alt.Chart = (
        alt.Chart({"values": marks}, height=180)
        .mark_bar()
        .encode(
            x=alt.X("band:O", title=None, sort=None, axis=alt.Axis(labelAngle=0, labelOverlap=True)),
            y=alt.Y("sessions:Q", title="Sessions", axis=alt.Axis(tickMinStep=1)),
            tooltip=[alt.Tooltip("band:N", title="Range"), alt.Tooltip("sessions:Q", title="Sessions", format=",")],
        )
    )
    return chart


def counts_over_time(frame: pl.DataFrame, look: Look) -> alt.Chart:
    """Stacked bars of `count` from `start` to `stop`, by `kind`."""
    marks = [
        {
            "start": f"{start:%Y-%m-%dT%H:%M}Z",
            "stop": f"{stop:%Y-%m-%dT%H:%M}Z",
            "when": f"{start:%Y-%m-%d %H:%M}",
            "kind": kind,
            "count": count,
        }
        for start, stop, kind, count in frame.select("start", "stop", "kind", "count").rows()
    ]
    colours = dict(zip(sorted(set(frame["kind"])), (ACCENT, PALETTE[1], OTHER), strict=False))
    bars = alt.Chart({"values": marks}, height=220, usermeta={"legend": [[*one, None] for one in colours.items()]})
    chart: alt.Chart = bars.mark_bar(minBandSize=2, orient="vertical").encode(
        x=alt.X(
            "start:T",
            title=None,
            bin="binned",
            scale=alt.Scale(type="utc"),
            axis=alt.Axis(format="%b %-d", tickCount=6),
        ),
        x2="stop:T",
        y=alt.Y("count:Q", title="Count", stack=True),
        color=alt.Color("kind:N", scale=alt.Scale(domain=list(colours), range=list(colours.values())), legend=None),
        tooltip=[
            alt.Tooltip(name, title=name.partition(":")[0].capitalize()) for name in ("when:N", "kind:N", "count:Q")
        ],
    )
    return chart


def _heatmap(marks: list[dict[str, Any]], x: alt.X) -> alt.Chart:
    """The shades part the counts above zero into quarters."""
    counts = sorted(mark["messages"] for mark in marks if mark["messages"]) or [0]
    cuts = [0, *(counts[len(counts) * quarter // 4] for quarter in (1, 2, 3))]
    marks = [mark | {"colour": _LEVELS[sum(mark["messages"] > cut for cut in cuts)]} for mark in marks]
    columns = len({mark["x"] for mark in marks})
    chart: alt.Chart = (
        alt.Chart({"values": marks}, height=200)
        .mark_rect(cornerRadius=2)
        .encode(
            x=x.scale(paddingInner=0.14, paddingOuter=max(0, (14 - columns) / 2)),
            y=alt.Y("y:O", title=None, scale=alt.Scale(domain=_WEEKDAYS, paddingInner=0.14)),
            color=alt.Color("colour:N", scale=None),
            tooltip=[alt.Tooltip("when:N", title="When"), alt.Tooltip("messages:Q", title="Messages", format=",")],
        )
    )
    return chart

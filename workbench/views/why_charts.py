"""The Why page's charts."""

from dataclasses import replace

import polars as pl

from workbench.formatting import money
from workbench.views.charts import money_label, spend_over_time
from workbench.views.plotting import alt
from workbench.views.theme import ACCENT, PALETTE, Look
from workbench.why.wording import signed


def waterfall(frame: pl.DataFrame, look: Look) -> alt.LayerChart:
    """A bar for each `step` and its `cost_usd`. The first and last are totals, and those between lead from one to the
    other."""
    marks, level, factor = [], 0.0, float(look.currency.per_usd or 1)
    for number, (step, usd) in enumerate(frame.select("step", "cost_usd").rows()):
        is_total = number in (0, frame.height - 1)
        start = 0 if is_total else level
        level = start + float(usd) * factor
        shown = money(usd, look.currency) if is_total else signed(usd, look.currency)
        colour = ACCENT if is_total else PALETTE[3] if usd > 0 else PALETTE[2]
        marks.append(
            {"step": step, "start": start, "end": level, "edge": max(start, level), "shown": shown, "colour": colour}
        )
    axis = alt.Axis(labelExpr=money_label(look), tickCount=5, grid=True)
    scale = alt.Scale(range=[0, {"expr": "width - 64"}])  # Leaves room for the labels.
    base = alt.Chart({"values": marks}).encode(
        y=alt.Y("step:N", sort=None, title=None, axis=alt.Axis(labelLimit=150, grid=False))
    )
    bars = base.mark_bar(cornerRadius=2).encode(
        x=alt.X("start:Q", title=look.currency.code, axis=axis, scale=scale),
        x2="end:Q",
        color=alt.Color("colour:N", scale=None),
    )
    labels = base.mark_text(align="left", dx=5, color="#8891a0", fontWeight=600).encode(x="edge:Q", text="shown:N")
    chart: alt.LayerChart = alt.LayerChart(layer=[bars, labels], height=270)
    return chart


def cost_per_prompt(frame: pl.DataFrame, look: Look) -> alt.Chart:
    """Bars of `cost_usd` by `period`."""
    chart: alt.Chart = spend_over_time(frame.with_columns(series=pl.lit("all")), replace(look, colours={}))
    chart.encoding.y["title"] = f"{look.currency.code} per prompt"
    return chart.properties(usermeta={})

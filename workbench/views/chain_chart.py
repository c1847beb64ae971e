"""A ledger's chain as one bar."""

import polars as pl

from workbench.views.plotting import alt
from workbench.views.theme import PALETTE, Look

_COLOURS = {"signed": PALETTE[2], "unsigned": PALETTE[1], "not verified": PALETTE[3]}


def chain(frame: pl.DataFrame, look: Look) -> alt.Chart:
    """Stretches of events from `first` to `last`, each with its `state` and the time when it was `signed_at`."""
    marks = [
        {
            "x": row["first"] - 1,
            "x2": row["last"],
            "state": row["state"],
            "events": f"{row['first']:,} to {row['last']:,}",
        }
        | {"signed": look.text("signed_at", row["signed_at"])}
        for row in frame.rows(named=True)
    ]
    legend = [[state, colour, None] for state, colour in _COLOURS.items() if state in frame["state"]]
    bars = alt.Chart({"values": marks}, height=72, usermeta={"legend": legend})
    chart: alt.Chart = bars.mark_bar(stroke="#8891a0", strokeWidth=1 if len(marks) < 150 else 0, cornerRadius=3).encode(
        x=alt.X(
            "x:Q", title="Event", scale=alt.Scale(nice=False), axis=alt.Axis(format=",d", tickMinStep=1, tickCount=8)
        ),
        x2="x2:Q",
        color=alt.Color("state:N", scale=alt.Scale(domain=list(_COLOURS), range=list(_COLOURS.values())), legend=None),
        tooltip=[alt.Tooltip(f"{name}:N", title=name.capitalize()) for name in ("events", "state", "signed")],
    )
    return chart

"""Did it get worse? Shifts in four measures, each beside what else changed about then."""

from datetime import date
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from workbench.cost.selection import Selection
from workbench.why.asking import Row, ask
from workbench.why.change_points import Level, has_enough, level_of, shifts_in

if TYPE_CHECKING:
    from workbench.tables.database import Database

# Each one's label, and the columns that it is a ratio of.
MEASURES = {
    "cost_per_prompt_usd": ("Cost per prompt", "cost", "prompts"),
    "failure_share": ("Tool failure rate", "failures", "calls"),
    "interruption_share": ("Interruptions per prompt", "interruptions", "prompts"),
    "context_tokens": ("Tokens of context", "context", "replies"),
}

_NEAR_DAYS = 3


class Trend(NamedTuple):
    measure: str
    status: str  # `rose`, `fell`, `no change found` or `not enough data`.
    day: date | None = None
    before: Level | None = None  # With no change, the whole period.
    after: Level | None = None
    nearby: tuple[Row, ...] = ()  # New versions, models and instructions. They coincide, which shows no cause.


def trends(database: "Database", selection: Selection) -> list[Trend]:
    sessions, found = ask(database, "session_metrics", selection), []
    changes: list[Row] | None = None
    for measure, (_, amount, count) in MEASURES.items():
        rows = [row for row in sessions if row[count] and row[amount] is not None]
        days = np.array([row["day"].toordinal() for row in rows], np.int64)
        amounts, counts = (np.array([row[name] for row in rows], float) for name in (amount, count))
        if not has_enough(days):
            found.append(Trend(measure, "not enough data"))
        elif not (shifts := shifts_in(days, amounts, counts)):
            found.append(Trend(measure, "no change found", before=level_of(amounts, counts)))
        else:
            changes = ask(database, "first_uses", selection, zone=selection.zone) if changes is None else changes
            for day, before, after, is_rise in shifts:
                nearby = tuple(one for one in changes if abs(one["day"].toordinal() - day) <= _NEAR_DAYS)
                status = "rose" if is_rise else "fell"
                found.append(Trend(measure, status, date.fromordinal(day), before, after, nearby))
    return found

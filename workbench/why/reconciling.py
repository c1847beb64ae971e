"""Set a provider's statement beside the transcripts."""

import re
from collections import defaultdict
from typing import TYPE_CHECKING, Any

from workbench.cost.selection import Selection
from workbench.why.asking import Row, selecting
from workbench.why.statements import Statement

if TYPE_CHECKING:
    from workbench.tables.database import Database

_FIGURES = ("cost_usd", "input_tokens", "output_tokens")
_FAMILIES = {"claude": "claude", "gpt": r"gpt|codex|^o\d"}
_OURS = """
    select day, model, sum(cost_usd), sum(input_tokens + cache_read_tokens + cache_write_tokens), sum(output_tokens)
    from selected
    group by day, model
"""


def reconcile(database: "Database", statement: Statement, filters: dict[str, str]) -> list[Row]:
    """One row per UTC day and model, with each figure that the statement has beside ours, for its days and its
    provider."""
    days, has_models = [row.day for row in statement.rows], any(row.model for row in statement.rows)
    ours = database.internal(selecting(_OURS, Selection("UTC", min(days), max(days), filters))).fetchall()
    named = {row.model.lower() for row in statement.rows if row.model}
    families = [
        one
        for name, one in _FAMILIES.items()
        if name == statement.provider or any(re.search(one, model) for model in named)
    ]
    keys = set(map(_key, named))
    ours = [row for row in ours if re.search("|".join(families), (row[1] or "").lower()) or _key(row[1] or "") in keys]
    given = [name for name in _FIGURES if any(getattr(row, name) is not None for row in statement.rows)]
    rows: dict[tuple[Any, str], Row] = defaultdict(
        lambda: {f"{side}{name}": 0 for name in given for side in ("", "billed_")}
    )
    for side, found in (("billed_", statement.rows), ("", ours)):
        for day, model, *figures in found:
            row = rows[day, _key(model or "") if has_models else ""]
            row |= {"day": day, "model": model if has_models else None}
            for name, value in zip(_FIGURES, figures, strict=True):
                if name in given:
                    row[side + name] += value or 0
    for row in rows.values() if "cost_usd" in given else ():
        row["difference_usd"] = row["cost_usd"] - row["billed_cost_usd"]
    return [{"day": row["day"], "model": row["model"]} | row for _, row in sorted(rows.items())]


def _key(model: str) -> str:
    """The same for `Claude Opus 4.5`, `claude-opus-4-5-20251101` and `gpt-5.5, input`."""
    name = re.sub(r"-?20\d\d-?\d\d-?\d\d|\[.*\]", "", model.lower().partition(",")[0].rpartition("/")[2])
    return " ".join([*sorted(re.findall("[a-z]+", name)), *re.findall(r"\d+", name)])

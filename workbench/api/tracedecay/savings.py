"""`/api/plugins/savings`: tracedecay's ledger of savings, and our own count of every agent's tokens."""

import time
from typing import Literal

from workbench.api.arguments import Offset
from workbench.api.rows import Row
from workbench.api.tracedecay.common import Queries, clamped, store_with
from workbench.history import History
from workbench.stores import tracedecay

Range = Literal["today", "7d", "30d", "all"]

_SPANS: dict[str, Range] = {"today": "today", "last_7d": "7d", "last_30d": "30d", "all_time": "all"}
_TIERS = ("actual", "tokenized", "estimated")
_COUNTS = ("usage_messages", "tokenized_messages", "estimated_messages")


def overview(history: History) -> Row:
    """Totals of savings, tokens and cost."""
    chosen, queries, (is_on, why) = store_with(history, "savings"), _queries(history, "all"), tracedecay.recording()
    savings = {
        "available": bool(chosen.name),
        "db": chosen.path,
        "recording": {"enabled": is_on, "mode": why},
        "ledger": {name: _queries(history, span).row("total") for name, span in _SPANS.items()},
        "lifetime_counters": queries.row("lifetime") | {"projects": queries.rows("lifetime_projects")},
    }
    tokens = _block(queries.rows("all_tiers")) | queries.row("session_totals")
    return {
        "savings": savings,
        "sessions": _source(history) | tokens | {"token_counting": True},
        "turns": {"available": True, "cost_basis": "actual"} | queries.row("turns"),
        "pricing": {name: value for name, value in pricing(history).items() if name != "models"},
    }


def ledger(history: History, range_: Range = "all") -> Row:
    """The tokens that tracedecay reckons it saved. Its ranges roll, and its days are in UTC."""
    chosen, queries = store_with(history, "savings"), _queries(history, range_)
    about = {"available": bool(chosen.name), "db": chosen.path, "range": range_, "since": _since(range_)}
    return (
        about
        | {"total": queries.row("total")}
        | {name: queries.rows(name) for name in ("by_day", "by_tool", "by_project")}
    )


def sessions(history: History, range_: Range = "all", limit: int = 25, offset: Offset = 0) -> Row:
    """The newest sessions, each with its tokens by model."""
    queries = _queries(history, range_, limit=clamped(limit, 100), offset=offset)
    rows = queries.rows("paged_sessions")
    tiers = _grouped(queries.rows("session_tiers", ids=[row["id"] for row in rows]), "session_id")
    for row in rows:
        own = tiers.get(row.pop("id"), [])
        row |= _block(own) | {"models": _by_model(own)}
    about = {"range": range_, "since": _since(range_), "sessions": rows}
    return _source(history) | about | queries.row("sessions_in_range")


def models(history: History, range_: Range = "all") -> Row:
    """Tokens and cost by model and by day."""
    queries = _queries(history, range_)
    counts = {row["model"]: row["sessions"] for row in queries.rows("model_sessions")}
    return {
        "available": True,
        "range": range_,
        "since": _since(range_),
        "models": [one | {"sessions": counts[one["model"]]} for one in _by_model(queries.rows("model_tiers"))],
        "daily": [{"day": day} | _block(rows) for day, rows in _grouped(queries.rows("day_tiers"), "day").items()],
        "turns": {
            "available": True,
            "by_model": queries.rows("turns_by_model"),
            "by_day": queries.rows("turns_by_day"),
        },
    }


def pricing(history: History) -> Row:
    """Today's base rates for the models in this history, by their ids as logged. It never fetches any."""
    rates = {row.pop("model"): row for row in _queries(history, "all").rows("rates")}
    about = {"source": "fallback", "fetched_at": None, "ttl_secs": 0, "offline": True, "cache_path": None}
    return about | {"model_count": len(rates), "models": rates}


def _since(span: Range) -> int:
    now = int(time.time())
    return {"today": now - now % 86400, "7d": now - 7 * 86400, "30d": now - 30 * 86400, "all": 0}[span]


def _queries(history: History, span: Range, **values: object) -> Queries:
    return Queries(history, "savings", since=_since(span), **values)


def _source(history: History) -> Row:
    return {"available": True, "db": history.scope.archive, "scope": "global"}


def _grouped(rows: list[Row], key: str) -> dict[object, list[Row]]:
    groups: dict[object, list[Row]] = {}
    for row in rows:
        groups.setdefault(row[key], []).append(row)
    return groups


def _by_model(rows: list[Row]) -> list[Row]:
    blocks = [
        {"model": model, "tokenizer": next((row["tokenizer"] for row in own if row["tokenizer"]), None)} | _block(own)
        for model, own in _grouped(rows, "model").items()
    ]
    return sorted(blocks, key=lambda block: -block["messages"])


def _block(rows: list[Row]) -> Row:
    """From rows that each have one `basis`."""

    def total(basis: str, name: str) -> int:
        return sum(row[name] or 0 for row in rows if row["basis"] == basis)

    counts = {name: total(basis, "messages") for name, basis in zip(_COUNTS, _TIERS, strict=True)}
    tokens = {basis: {name: total(basis, name) for name in ("input_tokens", "output_tokens")} for basis in _TIERS}
    tokens["actual"] |= {name: total("actual", name) for name in ("cache_read_tokens", "cache_write_tokens")}
    bases = {row["basis"] for row in rows}
    basis = next(iter(bases)) if len(bases) == 1 else "mixed" if "actual" in bases else "estimated"
    return {"messages": sum(counts.values()), "cost_basis": basis} | counts | tokens

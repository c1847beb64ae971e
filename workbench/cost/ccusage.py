"""Cost reports in the JSON shapes of ccusage, for scripts that were written for those."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, NamedTuple

from workbench.cost.selection import Selection
from workbench.sqltext import query_file, with_steps

if TYPE_CHECKING:
    from workbench.tables.database import Database

Row = dict[str, Any]

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

_KEYS = {"daily": "date", "weekly": "week", "monthly": "month"}
_COUNTS = {
    "inputTokens": "input_tokens",
    "outputTokens": "output_tokens",
    "cacheCreationTokens": "cache_write_tokens",
    "cacheReadTokens": "cache_read_tokens",
}


class Usage(NamedTuple):
    """Some requests of one model."""

    day: date
    agent: str
    model: str
    session: str | None
    file: str | None
    project: str | None
    first_at: datetime
    last_at: datetime
    requests: int
    input_tokens: int
    output_tokens: int
    cache_write_tokens: int
    cache_read_tokens: int
    reasoning_tokens: int
    microdollars: int | None


def usage_of(
    database: "Database", selection: Selection, *, by_session: bool = False, by_quarter: bool = False
) -> list[Usage]:
    """In order of time."""
    query = query_file("reports/usage").format(by_session=str(by_session), by_quarter=str(by_quarter))
    rows = database.internal(
        with_steps(query, {"selected": replace(selection, table="staging.rated_spend").sql()})
    ).fetchall()
    moments = ([at and datetime.fromtimestamp(at / 1e6, UTC) for at in row[6:8]] for row in rows)
    return [Usage._make((*row[:6], *times, *row[8:])) for row, times in zip(rows, moments, strict=True)]


def instant(at: datetime) -> str:
    return f"{at.astimezone(UTC).isoformat(timespec='milliseconds')[:23]}Z"


def total_of(usage: list[Usage]) -> Row:
    counts = {name: sum(getattr(one, own) for one in usage) for name, own in _COUNTS.items()}
    return counts | {
        "totalTokens": sum(counts.values()),
        "totalCost": sum(one.microdollars or 0 for one in usage) / 1e6,
    }


def by_period(
    usage: list[Usage], report: str, agent: str | None, first_weekday: str | None = None, *, by_project: bool = False
) -> Row:
    """`daily`, `weekly` or `monthly`. Claude's own weeks start on Sunday."""
    start = WEEKDAYS.index(first_weekday or ("sunday" if agent == "claude" else "monday"))
    periods: dict[str, Callable[[Usage], str]] = {
        "daily": lambda one: str(one.day),
        "weekly": lambda one: str(one.day - timedelta(days=(one.day.weekday() - start) % 7)),
        "monthly": lambda one: str(one.day)[:7],
    }

    def rows(some: list[Usage]) -> list[Row]:
        groups = sorted(_grouped((one for one in some if one.day), periods[report]).items())
        if agent in ("claude", "codex"):
            return [{_KEYS[report]: key, **_figures(own, agent)} for key, own in groups]
        agents = ({"agents": sorted({one.agent for one in own})} for _, own in groups)
        return [
            {"period": key, "agent": "all", "metadata": names, **_figures(own, agent)}
            for (key, own), names in zip(groups, agents, strict=True)
        ]

    if by_project:
        projects = sorted(_grouped(usage, project_of).items())
        return {
            "projects": {name: [row | {"project": name} for row in rows(own)] for name, own in projects},
            "totals": _totals(usage, agent),
        }
    return {report: rows(usage), "totals": _totals(usage, agent)}


def by_session(usage: list[Usage], agent: str | None) -> Row:
    """The dearest first."""
    groups = sorted(_grouped(usage, lambda one: str(one.session)).values(), key=lambda own: -total_of(own)["totalCost"])
    rows = [_session(own, agent) | _figures(own, agent) for own in groups]
    return {"sessions" if agent in ("claude", "codex") else "session": rows, "totals": _totals(usage, agent)}


def project_of(usage: Usage) -> str:
    """The folder in which the agent files the session."""
    parts = PurePath(usage.file or "unknown/-").parts
    folders = [place for place, name in enumerate(parts[:-2]) if name == "projects"]
    return parts[folders[-1] + 1] if folders else parts[-2] if usage.agent == "pi" else usage.project or "unknown"


def _session(usage: list[Usage], agent: str | None) -> Row:
    first, path = usage[0], PurePath(min(one.file or "" for one in usage))
    last = max((one.last_at for one in usage if one.last_at), default=None)
    times = {"firstActivity": first.first_at and instant(first.first_at), "lastActivity": last and instant(last)}
    name, folder = path.name.partition(".")[0], "/".join(path.parts[-4:-1])
    session_id = f"{folder}/{name}" if name.startswith("rollout-") else str(first.session).partition(":")[2]
    if agent == "claude":
        return {"sessionId": session_id, "projectPath": project_of(first), **times}
    if agent == "codex":
        return {
            "sessionId": session_id,
            "sessionFile": name,
            "directory": folder,
            "lastActivity": times["lastActivity"],
        }
    metadata = {"lastActivity": times["lastActivity"], "projectPath": project_of(first)}
    return {"period": session_id, "agent": first.agent, "metadata": metadata}


def _figures(usage: list[Usage], agent: str | None) -> Row:
    models = _grouped(usage, lambda one: f"[pi] {one.model}" if one.agent == "pi" else one.model)
    if agent == "codex":
        counts = {
            name: {key: value for key, value in _sums(own, agent).items() if key != "costUSD"}
            for name, own in models.items()
        }
        return _sums(usage, agent) | {"models": {name: one | {"isFallback": False} for name, one in counts.items()}}
    breakdowns = [
        {"modelName": name, **{key: total[key] for key in _COUNTS}, "cost": total["totalCost"]}
        | ({"missingPricing": True} if any(one.microdollars is None for one in own) else {})
        for name, own in models.items()
        for total in [total_of(own)]
    ]
    return total_of(usage) | {
        "modelsUsed": sorted(models),
        "modelBreakdowns": sorted(breakdowns, key=lambda one: -one["cost"]),
    }


def _sums(usage: list[Usage], agent: str | None) -> Row:
    total = total_of(usage)
    if agent == "codex":
        total |= {
            "costUSD": total.pop("totalCost"),
            "reasoningOutputTokens": sum(one.reasoning_tokens for one in usage),
        }
    return total


def _totals(usage: list[Usage], agent: str | None) -> Row:
    unpriced = sorted({one.model for one in usage if one.microdollars is None})
    return _sums(usage, agent) | ({"unpricedModels": unpriced} if unpriced else {})


def _grouped(usage: Iterable[Usage], key: Callable[[Usage], str]) -> dict[str, list[Usage]]:
    groups = defaultdict(list)
    for one in usage:
        groups[key(one)].append(one)
    return groups

"""The routes under `/api/plugins/holographic` that plan and make changes to a memory store."""

from contextlib import suppress
from typing import Annotated, Any

import msgspec

from workbench.api.arguments import Store
from workbench.api.rows import Row
from workbench.api.tracedecay.common import PREVIEW_CHARACTERS, Chosen, clamped, store_with
from workbench.errors import NotFoundError, WorkbenchError
from workbench.history import History
from workbench.memory.operations import Operation, Outcome
from workbench.memory.plans import FactId, Plan
from workbench.memory.stores import digest_of

_TIERS = {
    "secret": "secret_like",
    "transient": "transient",
    "superseded": "supersession",
    "contradicting": "supersession",
}


class Delete(msgspec.Struct, tag="delete", tag_field="op"):
    fact_id: FactId
    reason: str = ""


class Merge(msgspec.Struct, tag="merge", tag_field="op"):
    winner_id: FactId
    loser_ids: Annotated[list[FactId], msgspec.Meta(min_length=1)]
    merged_content: str | None = None


def status(history: History, store: Store = None) -> Row:
    """When the store was last planned for and changed."""
    chosen = store_with(history, "facts", store)
    plan, times = _saved(history, chosen), [one.at for one in _outcomes(history, chosen) if one.status == "done"]
    state = {
        "paused": False, "last_run_at": max(times, default=None), "run_count": len(set(times)),
        "last_run_summary": None, "last_run_id": None, "last_preview_at": plan and plan.made_at,
        "last_preview_run_id": None, "last_preview_summary": plan and f"{len(plan.actions)} to delete as repeats",
    }  # fmt: skip
    config = {"enabled": bool(chosen.name), "interval_hours": None, "min_idle_hours": None, "mode": "similarity_dedup"}
    return {"provider": "tracedecay", "state": state, "config": config | {"dry_run_first": True}, "snapshots": []}


def activity(history: History, limit: int = 100, store: Store = None) -> Row:
    """What was done to the store through Workbench, the newest first."""
    events = _outcomes(history, store_with(history, "facts", store))[: (limit := clamped(limit, 300))]
    return {"events": events, "count": len(events), "limit": limit, "error": ""}


def preview(history: History, store: Store = None) -> Row:
    """The saved plan. It is stale once a fact that it names has changed."""
    plan, reason = _saved(history, chosen := store_with(history, "facts", store)), ""
    if plan:
        digests = {one.fact_id: digest_of(one) for one in history.memory.one_store(chosen.name).facts}
        named = (
            pair for one in plan.actions for pair in ((one.fact_id, one.digest), (one.duplicate_of, one.kept_digest))
        )
        reason = next(
            (f"Fact {key} has changed since." for key, digest in named if digests.get(str(key)) != digest), ""
        )
    saved = {"report": plan and _report(plan), "saved_at": plan and plan.made_at}
    return saved | {"stale": bool(reason), "stale_reason": reason, "error": ""}


def curate(history: History, dry_run: bool = True, store: Store = None) -> Row:
    """Plan the deletes of provable repeats, and save that preview; or, with `dry_run` false, apply exactly that."""
    chosen = _required(history, store)
    if dry_run:
        return _report(history.memory.plan(chosen.name))
    if not (plan := _saved(history, chosen)):
        raise WorkbenchError("There is no saved preview. Ask for one with dry_run true, and review it.")
    outcomes = history.memory.apply(plan)
    for refused in (one for one in outcomes if one.status == "refused"):
        raise WorkbenchError(f"Nothing was changed: {refused.detail}.")
    if len(history.memory.saved_plan().actions) == len(plan.actions):
        history.memory.plan_file.unlink()
    report = _report(plan)
    return report | {"dry_run": False, "applied_counts": report["counts"], "skipped_actions": 0}


def apply(
    history: History, ops: Annotated[list[dict[str, Any]], msgspec.Meta(max_length=10_000)], store: Store = None
) -> Row:
    """Delete or merge facts for good. Each op is `delete` with a `fact_id`, or `merge` with a `winner_id`, `loser_ids`
    and any `merged_content`. One that fails stops no other."""
    chosen, asked = _required(history, store), list(map(_parsed, ops))
    operations = [_operation(one) for one in asked if not isinstance(one, str)]
    outcomes = iter(history.memory.perform(operations, chosen.name) if operations else [])
    results = [
        {"op": given.get("op"), "status": "error", "error": one}
        if isinstance(one, str)
        else _result(one, next(outcomes))
        for given, one in zip(ops, asked, strict=True)
    ]
    statuses = [one["status"] for one in results]
    counts = {
        "deleted": statuses.count("deleted"),
        "merged": statuses.count("merged"),
        "errors": statuses.count("error"),
    }
    return {"results": results, "counts": counts}


def _required(history: History, store: str | None) -> Chosen:
    if not (chosen := store_with(history, "facts", store)).name:
        raise NotFoundError("No memory store was found.")
    return chosen


def _outcomes(history: History, chosen: Chosen) -> list[Outcome]:
    return [one for one in history.memory.activity() if one.store == chosen.name]


def _saved(history: History, chosen: Chosen) -> Plan | None:
    """As much of the saved plan as is about this store. One that is only about others is none."""
    with suppress(WorkbenchError):
        plan = history.memory.saved_plan()
        actions = [one for one in plan.actions if one.path == chosen.path]
        candidates = [one for one in plan.hygiene_candidates if one.store == chosen.name]
        if actions or (chosen.name and not plan.actions):
            return Plan(plan.made_at, plan.facts, actions, hygiene_candidates=candidates)
    return None


def _report(plan: Plan) -> Row:
    actions = [
        {"op": one.op, "fact_id": one.fact_id, "duplicate_of": one.duplicate_of, "reason": one.reason}
        | {"content": one.content[:PREVIEW_CHARACTERS], "similarity": 1.0, "tier": "duplicate"}
        for one in plan.actions
    ]
    candidates: dict[str, list[Row]] = {tier: [] for tier in _TIERS.values()}
    for one in plan.hygiene_candidates:
        candidates[_TIERS[one.kind]].append({
            "recommended_op": "review" if one.kind == "contradicting" else "delete", "fact_id": one.fact_id,
            "superseded_by": one.other_id, "reason": one.reason, "content": one.content[:PREVIEW_CHARACTERS],
            "status": "candidate", "review_required": True, "tier": _TIERS[one.kind],
        })  # fmt: skip
    return {
        "ran": True, "dry_run": True, "actions": actions, "hygiene_candidates": candidates,
        "counts": {"delete": len(actions)} if actions else {}, "applied_counts": None, "llm_calls": 0,
        "coverage": {"scanned": plan.facts, "active_total": plan.facts, "due_remaining": 0},
        "provider": "tracedecay", "mode": "similarity_dedup",
    }  # fmt: skip


def _parsed(given: Row) -> Delete | Merge | str:
    """Or what is wrong with it."""
    if given.get("op") not in ("delete", "merge"):
        return f"unsupported op '{given.get('op')}'"
    try:
        parsed: Delete | Merge = msgspec.convert(given, Delete | Merge)
    except msgspec.ValidationError as error:
        return str(error)
    return parsed


def _operation(one: Delete | Merge) -> Operation:
    if isinstance(one, Delete):
        return Operation("delete", [str(one.fact_id)])
    return Operation(
        "merge", list(map(str, one.loser_ids)), str(one.winner_id), (one.merged_content or "").strip() or None
    )


def _result(one: Delete | Merge, outcome: Outcome) -> Row:
    is_done = outcome.status == "done"
    if isinstance(one, Delete):
        result: Row = {"op": "delete", "fact_id": one.fact_id, "reason": one.reason, "status": "deleted"}
    else:
        result = {"op": "merge", "winner_id": one.winner_id, "failed_losers": [], "status": "merged"}
        result["content_updated"] = is_done and bool(_operation(one).content)
        result["deleted_loser_ids"] = one.loser_ids * is_done
    return result if is_done else result | {"status": "error", "error": outcome.detail}

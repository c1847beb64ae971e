"""`workbench ledger knowledge …` and `learning review`."""

from argparse import Namespace
from collections import Counter

from workbench.cli.ledger.opening import JUDGED_COLUMNS, open_ledger, report, tabled
from workbench.cli.output import in_scope
from workbench.ledger.knowledge.knowledge import Knowledge
from workbench.ledger.knowledge.learning import ADVICE
from workbench.ledger.knowledge.truth import as_text, line_of
from workbench.ledger.times import parse_time

_NO_EDGES = "No entity has such a name."
_EDGE_COLUMNS = (
    "edge_id", "source_id", "source", "relation", "target_id", "target", "source_ref", "is_signed", "evidence_hash",
)  # fmt: skip
_REVIEW_COLUMNS = (
    *JUDGED_COLUMNS, "candidate_id", "what_changed", "layer", "advice", "target_page", "page_action", "confidence",
    "boundary", "next_trigger",
)  # fmt: skip


def query(options: Namespace) -> int:
    found = _knowledge(options).query(options.query, mode=options.mode, limit=options.limit)
    cited = [f"{number}. {line_of(row)}" for number, row in enumerate(found["rows"], 1)]
    lines = [found["answer"], *([f"Confidence: {found['confidence']}", "", *cited] if cited else [])]
    return report(options, found | {"ok": found["status"] != "REFUSED"}, lines, [*JUDGED_COLUMNS, "coverage"])


def freshness(options: Namespace) -> int:
    found = _knowledge(options).freshness(category=options.category, entity=options.entity, limit=options.limit)
    counts = ", ".join(f"{count:,} {state}" for state, count in sorted(found["counts"].items())) or "nothing"
    lines = [f"{row['category']}, {row['effective_at'][:10]}: {line_of(row, 120)}" for row in found["rows"]]
    cut = f" These are the first {len(lines):,}." * (sum(found["counts"].values()) > len(lines))
    return report(options, found, [*lines, f"As of {found['as_of']}: {counts}.{cut}"], JUDGED_COLUMNS)


def timeline(options: Namespace) -> int:
    found = _knowledge(options).timeline(options.entity, limit=options.limit)
    lines = []
    for when, title in {"then": f"In effect by {found['as_of']}", "later": "Later"}.items():
        lines.append(f"{title}: {found['counts'][when]:,}")
        for row in (row for row in found["rows"] if row["when"] == when):
            late = f" (written down on {row['timestamp'][:10]})" * row["is_backdated"]
            lines.append(f"  {row['effective_at'][:10]}{late} {line_of(row, 160)}")
    return report(options, found, lines, [*JUDGED_COLUMNS, "when", "is_backdated"])


def inspect(options: Namespace) -> int:
    found = _knowledge(options).inspect(options.entity, limit=options.limit)
    columns = ["source", "relation", "target", "is_signed", "source_ref"]
    return report(options, found, tabled(found["rows"], columns, _NO_EDGES), _EDGE_COLUMNS)


def traverse(options: Namespace) -> int:
    found = _knowledge(options).traverse(options.entity, depth=options.depth, limit=options.limit)
    columns = ["depth", "source", "relation", "target", "is_signed", "source_ref"]
    return report(options, found, tabled(found["rows"], columns, _NO_EDGES), [*_EDGE_COLUMNS, "depth"])


def truth(options: Namespace) -> int:
    rows = _knowledge(options).truth()
    text = as_text(rows, is_markdown=options.format == "md") or "The ledger has no decision, promise, policy or task."
    return report(options, {"rows": rows}, text.split("\n"), JUDGED_COLUMNS)


def synthesis(options: Namespace) -> int:
    rows = open_ledger(options).knowledge().synthesis()
    lines = [line for row in rows for line in [row["proposal_id"], *row["text"].split("\n"), ""]]
    advice = "`workbench ledger knowledge synthesize promote ID` adds one." if rows else "There is nothing to propose."
    return report(options, {"rows": rows}, [*lines, in_scope(advice, options)])


def promote(options: Namespace) -> int:
    event_id = open_ledger(options).promote_synthesis(options.id)
    return report(options, {"event_id": event_id}, [f"Added {event_id}."])


def evaluate(options: Namespace) -> int:
    rows = open_ledger(options).knowledge().evaluation()
    return report(options, {"rows": rows}, tabled(rows, ["measure", "passed", "of"], ""))


def review(options: Namespace) -> int:
    since = parse_time(options.since, options.tz)
    rows = open_ledger(options).knowledge(scopes=options.scope).review(since=since, limit=options.limit)
    counts, lines = Counter(row["layer"] for row in rows), []
    for layer in (layer for layer in ADVICE if counts[layer] and layer != "archive"):
        pages = ((row, f" → {row['target_page']}" * bool(row["target_page"])) for row in rows if row["layer"] == layer)
        lines += [ADVICE[layer], *(f"- {line_of(row, 160)}{page}" for row, page in pages), ""]
    said = f"Of {len(rows):,} events, {counts['archive']:,} call for nothing. Nothing was changed."
    return report(
        options, {"session_id": options.session_id, "counts": counts, "rows": rows}, [*lines, said], _REVIEW_COLUMNS
    )


def _knowledge(options: Namespace) -> Knowledge:
    return open_ledger(options).knowledge(parse_time(options.at_time, options.tz, is_end=True), scopes=options.scope)

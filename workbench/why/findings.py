"""What would cut the bill. Findings overlap, so their savings are never added up."""

from decimal import Decimal
from typing import TYPE_CHECKING, NamedTuple

from workbench.cost.prices import PriceBook
from workbench.cost.selection import Selection
from workbench.sqltext import filled, literal, query_file
from workbench.why.asking import Row, ask, rows_of, selecting
from workbench.why.change import bounded
from workbench.why.what_if import repriced_sql

if TYPE_CHECKING:
    from workbench.tables.database import Database

LARGE_RESULT_TOKENS = 5_000
USUAL_PREFIX_TOKENS = 20_000
SMALL_TASK_REQUESTS = 20
SMALL_MODELS = {"claude": "claude-haiku-4-5", "gpt": "gpt-5-mini", "gemini": "gemini-2.5-flash"}

_MIN_DAYS = 7  # A shorter period says too little about a month.
_SHOWN = 5
_MOSTLY = 0.75
_LEAST_USD = Decimal("0.005")
# Each one's title, the change to make, and how its saving is reckoned.
_FINDINGS = {
    "oversized_results": (
        "Oversized tool results",
        "Read files in ranges, and pass long output through head, tail or grep.",
        f"The cost of each result's tokens beyond {LARGE_RESULT_TOKENS:,}.",
    ),
    "repeated_reads": (
        "Files read again, unchanged",
        "Tell the agent in its instructions not to read a file that it already holds.",
        "The cost of each later copy in the same context.",
    ),
    "idle_cache": (
        "Cache lost to idle gaps",
        "Compact before a break or start afresh after one, and try `workbench what-if --cache 1h`.",
        "What those requests cost above the price of reading the cache.",
    ),
    "broken_cache": (
        "Cache lost without a pause",
        "Keep tools, settings and instructions the same within a session, and update an agent that rewrites "
        "its own history.",
        "What those requests cost above the price of reading the cache.",
    ),
    "failing_loops": (
        "Loops of failing calls",
        "Fix what the calls fail on, and tell the agent to stop and ask after two failures.",
        "The cost of making the third and later failures in a row.",
    ),
    "heavy_prefix": (
        "A heavy fixed prefix",
        "Remove unused MCP servers and skills, and shorten rule files. `workbench instructions` lists them.",
        f"The cost of the prefix beyond {USUAL_PREFIX_TOKENS:,} tokens.",
    ),
    "dear_subagents": (
        "A dear model on small subagent tasks",
        "Give subagents that only search and read a small model.",
        f"The same tokens on the provider's small model, for subagents of up to {SMALL_TASK_REQUESTS} requests "
        "that change no file.",
    ),
}


class Finding(NamedTuple):
    finding: str
    title: str
    monthly_usd: Decimal
    saving_usd: Decimal  # In the period.
    places: int
    mostly_in: str  # A sentence, if one session has most of it.
    change: str
    basis: str
    evidence: list[Row]  # The dearest places, each with its `session_id`, `message_id`, `detail` and `saving_usd`.


def evidence_query() -> str:
    return filled(query_file("why/evidence"), large_result=LARGE_RESULT_TOKENS, usual_prefix=USUAL_PREFIX_TOKENS)


def find(database: "Database", prices: PriceBook, selection: Selection) -> list[Finding]:
    """The dearest first."""
    period = bounded(database, selection)
    assert period.since and period.until  # noqa: PT018
    days = max((period.until - period.since).days + 1, _MIN_DAYS)
    query = f"""
        select finding, count(*) as places, cast(sum(saving_usd) as decimal(18, 6)) as saving_usd, max_by(
            struct_pack(session_id, message_id, project, detail, saving_usd := saving_usd::decimal(18, 6)),
            (saving_usd, session_id, detail), {_SHOWN}
        ) as evidence, max(own_usd) / sum(saving_usd) as share,
            arg_max(format('{{}} session, begun on {{}}', agent, started_at::date), own_usd) as dearest
        from (
            select *, sum(saving_usd) over (partition by finding, session_id) as own_usd
            from ({" union all ".join([evidence_query(), *_on_small_models(database, prices, selection)])})
            where saving_usd > 0
        )
        left join (select session_id, project, agent, started_at from staging.session_facts) using (session_id)
        group by finding
        order by saving_usd desc, finding
    """
    found = []
    for row in rows_of(database, selecting(query, selection)):
        title, change, basis = _FINDINGS[row["finding"]]
        if row["saving_usd"] >= _LEAST_USD:
            monthly = round(row["saving_usd"] * 30 / days, 6)
            share, dearest = row.pop("share"), row.pop("dearest")
            row["mostly_in"] = f"{share:.0%} of that is in one {dearest}." if dearest and share >= _MOSTLY else ""
            found.append(Finding(title=title, monthly_usd=monthly, change=change, basis=basis, **row))
    return found


def _on_small_models(database: "Database", prices: PriceBook, selection: Selection) -> list[str]:
    if not (
        tasks := [row["session_id"] for row in ask(database, "small_tasks", selection, requests=SMALL_TASK_REQUESTS)]
    ):
        return []
    among = f"session_id in {literal(tasks)}"
    models = database.distinct("spend", "model", among)
    return [
        f"""
        select 'dear_subagents', session_id, null, format('{{}} requests on {{}}', count(*), min(logged_model)),
            sum(logged_microdollars - cost_microdollars) / 1e6
        from ({repriced_sql(database, prices, small, f"{among} and contains(model, {literal(family)})")})
        group by session_id
        """
        for family, small in SMALL_MODELS.items()
        if any(family in model for model in models)
    ]

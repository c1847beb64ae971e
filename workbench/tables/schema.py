"""The public tables and their descriptions, which stand at the top of each file in `queries/`."""

import re
from typing import NamedTuple

from workbench.sqltext import query_file, typed_columns

PUBLIC_TABLES = (
    "requests", "spend", "context_steps", "context_items", "cost_attribution", "cache_misses", "pull_requests",
    "rate_limits", "instructions", "instruction_revisions",
    "message_tokens", "sessions", "messages", "tool_calls", "file_reads", "file_edits", "images",
    "timeline", "call_signals", "session_signals", "session_health", "health_penalties", "compactions", "secrets",
    "marks", "summaries", "summary_sources", "context_messages", "context_audit", "savings", "savings_counters",
    "facts", "entities", "memory_banks", "memory_log", "symbols", "symbol_edges", "events", "checkpoints", "incidents",
    "prices", "sources", "stores", "machines",
)  # fmt: skip
MACHINE_COLUMNS = typed_columns(
    "user machine team origin pushed_at:TIMESTAMPTZ sessions:BIGINT text_sessions:BIGINT rejected:BIGINT problem"
)
WITHHELD = "[withheld]"
_WITHHELD = f"'{WITHHELD}'"
# The tables that may be shown without text, each with what stands in for the columns that quote a transcript.
WITHOUT_TEXT = dict.fromkeys((
    "requests", "spend", "context_steps", "cost_attribution", "cache_misses", "rate_limits", "message_tokens",
    "timeline", "health_penalties", "compactions", "savings", "savings_counters", "prices", "machines",
), "") | {
    "sessions": "session_id as title",
    "session_health": "session_id as title",
    "context_items": f"if(target is null, null, {_WITHHELD}) as target",
    "call_signals": f"list_transform(paths, lambda path: {_WITHHELD}) as paths",
    "pull_requests": f"{_WITHHELD} as url",
}  # fmt: skip


class Table(NamedTuple):
    name: str
    description: str
    columns: dict[str, str]


def describe(name: str, query: str | None = None) -> Table:
    text = query or query_file(name)
    return Table(
        name, text.partition("\n")[0].removeprefix("-- "), dict(re.findall(r"(?m)^-- ([a-z0-9_]+): (.+)$", text))
    )


def without_text(name: str, query: str) -> str:
    if name not in WITHOUT_TEXT:
        return f"from ({query}\n) limit 0"
    return f"select * replace ({WITHOUT_TEXT[name]}) from ({query}\n)" if WITHOUT_TEXT[name] else query


def reference() -> str:
    """The text of docs/tables.md."""
    lines = [
        "# Tables",
        "",
        "Query these with `workbench sql`, `History.sql`, `%%sql` or the Explore page. Money is `DECIMAL(18,6)` in US",
        "dollars, times are `TIMESTAMPTZ` shown in your zone, and an unknown value is null.",
        "",
        "`make docs` writes this page from the comments at the top of each file in `queries/`.",
    ]
    for table in map(describe, PUBLIC_TABLES):
        lines += ["", f"## {table.name}", "", table.description, "", "| Column | Meaning |", "|---|---|"]
        lines += [f"| `{name}` | {meaning} |" for name, meaning in table.columns.items()]
    return "\n".join(lines)


if __name__ == "__main__":
    print(reference())

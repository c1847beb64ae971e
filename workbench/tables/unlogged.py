"""Measure the messages that no logged usage covers. The counts are cached, and renewed session by session."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from workbench.caches import Cache, fingerprint
from workbench.cost.tokens import measure, vocabulary_of
from workbench.parquet import record_batch, write_stream
from workbench.sqltext import query_file, query_rules, read_parquet, rows_as_sql
from workbench.tables.engine import duckdb

if TYPE_CHECKING:
    from arro3.core import RecordBatch

    from workbench.tables.definitions import Definitions

NAME = "given.message_sizes"

_COLUMNS = {
    "message_id": "VARCHAR",
    "session_id": "VARCHAR",
    "version": "BIGINT",
    "kind": "VARCHAR",
    "created_at": "TIMESTAMPTZ",
    "model": "VARCHAR",
    "input_tokens": "BIGINT",
    "output_tokens": "BIGINT",
    "basis": "VARCHAR",
    "vocabulary": "VARCHAR",
    "is_approximate": "BOOLEAN",
}
_BATCH_ROWS = 2048


def define_message_sizes(tables: "Definitions", cache: Cache) -> None:
    text = [segment.name for segment in tables.segments if segment.table in ("parts", "calls", "results")]
    if not text:
        tables.create("table", NAME, rows_as_sql(_COLUMNS, []))
        return
    # New usage matters only where it is a session's first, so most syncs of usage leave the cache as it is.
    without_usage = tables.column(
        f"select bit_xor(hash(session_id))::text from ({tables.query_of('staging.unbilled_sessions')})"
    )
    rules = fingerprint(query_rules())
    key = f"{rules}-{fingerprint(text, without_usage)}"
    if tables.load(NAME, cache.path(key)):
        return
    if not any(tables.load(NAME, earlier) for earlier in cache.paths(rules)):
        tables.create("table", NAME, rows_as_sql(_COLUMNS, []))
    tables.create("table", "working.unlogged", tables.query_of("staging.unlogged_sessions"))
    tables.connection.execute(f"""
        delete from {NAME} where (session_id, version) not in (select session_id, version from working.unlogged);
        delete from working.unlogged where session_id in (select session_id from {NAME});
    """)
    with cache.writing(key) as draft:
        if tables.column("select 1 from working.unlogged limit 1"):
            tables.define(["staging.outranked_text"])
            parts = query_file("staging/unlogged_parts").format(parts=tables.rows_of("parts", tables.segments))
            with tables.narrowed("parts", parts):
                write_stream(
                    draft, _COLUMNS, _measured(tables.connection.execute(tables.query_of("staging.unlogged_texts")))
                )
            tables.connection.execute(f"insert into {NAME} from {read_parquet([draft])}")
        tables.save(NAME, draft)


def _measured(result: duckdb.DuckDBPyConnection) -> Iterator["RecordBatch"]:
    while texts := result.fetchmany(_BATCH_ROWS):
        rows = []
        for *keys, model, inputs, outputs, omitted_input, omitted_output in texts:
            vocabulary, is_approximate = vocabulary_of(model)
            sent, written = measure(inputs, omitted_input, vocabulary), measure(outputs, omitted_output, vocabulary)
            basis = "estimated" if sent.is_estimated or written.is_estimated else "tokenized"
            rows.append(
                (*keys, model, sent.tokens, written.tokens, basis, vocabulary, is_approximate or basis == "estimated")
            )
        yield record_batch(_COLUMNS, list(zip(*rows, strict=True)))

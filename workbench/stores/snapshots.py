"""Copy the tables that a query needs out of a store, all as of one moment, into Parquet files for DuckDB.

DuckDB never opens a store: its own SQLite would read a live file inconsistently and drop this process's locks on it.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec import json

from workbench.caches import Cache, fingerprint
from workbench.errors import suggestion
from workbench.masking import MASK
from workbench.parquet import record_batch, write_stream
from workbench.readers.databases import DatabaseReader
from workbench.readers.shapes import moment
from workbench.readers.sqlite import CREDENTIAL_NAME, Database, StoreError, database_stamp
from workbench.sqltext import ascii_lower, identifier, literal, query_rules, typed_columns

if TYPE_CHECKING:
    from arro3.core import RecordBatch

# The columns that `queries/stores/KIND/TABLE.sql` returns. Those that are not text have a type.
MAPPED = {
    "facts": (
        "fact_id content category tags entities trust:DOUBLE uses:BIGINT helpful:BIGINT unhelpful:BIGINT "
        "has_vector:BIGINT created_at:TIMESTAMPTZ updated_at:TIMESTAMPTZ scope line:BIGINT heading "
        "recalls:BIGINT recalled_at:TIMESTAMPTZ"
    ),
    "memory_banks": "name category facts:BIGINT is_dirty:BIGINT updated_at:TIMESTAMPTZ",
    "memory_log": "entry_id:BIGINT logged_at:TIMESTAMPTZ op fact_id detail",
    "entities": "entity_id name facts:BIGINT type",
    "summaries": (
        "summary_id session_id depth:BIGINT text tokens:BIGINT source_tokens:BIGINT hint created_at:TIMESTAMPTZ"
    ),
    "summary_sources": "summary_id position:BIGINT kind source_id",
    "context_messages": (
        "message_id session_id position:BIGINT role source created_at:TIMESTAMPTZ tokens:BIGINT text payload"
    ),
    "symbols": "symbol_id kind name qualified_name path start_line:BIGINT end_line:BIGINT signature parent_id doc",
    "symbol_edges": "source_id target_id kind line:BIGINT",
    "savings": "called_at:TIMESTAMPTZ project_path tool before_tokens:BIGINT after_tokens:BIGINT",
    "savings_counters": "project_path saved_tokens:BIGINT",
}

_BATCH_ROWS = 4096
_CASTS = {
    "VARCHAR": "cast({0} as text)",
    "BLOB": "cast({0} as blob)",
    "BIGINT": "case when typeof({0}) in ('integer', 'real') then cast({0} as integer) end",
    "DOUBLE": "case when typeof({0}) in ('integer', 'real') then cast({0} as real) end",
    "TIMESTAMPTZ": "case when typeof({0}) != 'blob' then {0} end",
}


class Wanted(NamedTuple):
    table: str
    is_raw: bool


def mapped_columns(table: str) -> dict[str, str]:
    return typed_columns(MAPPED[table])


def snapshot(
    reader: DatabaseReader, path: str, wanted: list[Wanted], folder: Path, forgotten: list[str]
) -> dict[Wanted, Path]:
    """The file of each table. The store is opened only if it has changed since they were made."""
    key = fingerprint(database_stamp(path), reader.name, query_rules(), forgotten)
    caches = {one: Cache(folder / fingerprint(path), fingerprint(one), ".parquet") for one in wanted}
    if not all(cache.path(key).exists() for cache in caches.values()):
        with reader.opened(path) as database:
            for (table, is_raw), cache in caches.items():
                name, columns = _raw(database, table) if is_raw else (None, mapped_columns(table))
                query = _raw_query(database, name) if name else reader.query(database, table)
                if query and forgotten and not is_raw and "session_id" in columns:
                    listed = f"select value from json_each({literal(json.encode(forgotten).decode())})"
                    query = f"select * from ({query}\n) where coalesce(session_id, '') not in ({listed})"
                with cache.writing(key) as draft:
                    write_stream(draft, columns, _batches(database, query, columns) if query else [])
    return {one: cache.path(key) for one, cache in caches.items()}


def _raw(database: Database, typed: str) -> tuple[str, dict[str, str]]:
    """A table's name and column types. SQLite lets any column hold anything, so the values decide the types."""
    for name, reason in database.skipped.items():
        if ascii_lower(name) == typed:
            raise StoreError(f'its table "{name}" is not read: {reason}')
    if not (table := next((name for name in database.tables if ascii_lower(name) == typed), None)):
        raise StoreError(f'has no table "{typed}". {suggestion(typed, database.tables, "It has")}')
    declared = database.tables[table]
    # The names of the types sort as blob, integer, null, real, text.
    extremes = ", ".join(
        f"{end}(nullif(typeof({identifier(name)}), 'null'))" for name in declared for end in ("min", "max")
    )
    (found,) = database.rows(f"select {extremes} from {identifier(table)}")
    return table, {
        name: _type_of(low, high, kind.upper())
        for (name, kind), low, high in zip(declared.items(), found[::2], found[1::2], strict=True)
    }


def _raw_query(database: Database, table: str) -> str:
    """In a table of settings, the value under a key that suggests a credential is not read."""
    columns = {name.lower(): identifier(name) for name in database.tables[table]}
    if "value" in columns and (key := columns.get("key") or columns.get("name")):
        database.connection.create_function("is_credential", 1, lambda name: bool(CREDENTIAL_NAME.search(str(name))))
        columns["value"] = f"iif(is_credential({key}), {literal(MASK)}, {columns['value']}) as {columns['value']}"
    return f"select {', '.join(columns.values())} from {identifier(table)}"


def _type_of(lowest: str | None, highest: str | None, declared: str) -> str:
    if highest is None:
        affinities = {"INT": "BIGINT", "BLOB": "BLOB", "REAL": "DOUBLE", "FLOA": "DOUBLE", "DOUB": "DOUBLE"}
        return next((kind for word, kind in affinities.items() if word in declared), "VARCHAR")
    if lowest == "blob":
        return "VARCHAR" if highest == "text" and "TEXT" in declared else "BLOB"
    return {"integer": "BIGINT", "real": "DOUBLE"}.get(highest, "VARCHAR")


def _batches(database: Database, query: str, columns: dict[str, str]) -> Iterator["RecordBatch"]:
    casts = ", ".join(_CASTS[kind].format(identifier(name)) for name, kind in columns.items())
    cursor = database.connection.execute(f"select {casts} from ({query}\n)")
    while rows := cursor.fetchmany(_BATCH_ROWS):
        values = zip(columns.values(), zip(*rows, strict=True), strict=True)
        yield record_batch(columns, [list(map(moment, one)) if kind == "TIMESTAMPTZ" else one for kind, one in values])

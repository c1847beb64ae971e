"""The tables of each machine's rows, and the views in which a copied session counts once."""

from collections.abc import Iterator

from workbench import terms
from workbench.errors import UsageError, WorkbenchError
from workbench.sqltext import filled, identifier, literal, named_queries, query_file
from workbench.tables.schema import PUBLIC_TABLES, describe
from workbench.team.allowed import EVIDENCE, TABLES
from workbench.team.copies import fork_steps
from workbench.team.layout import ADDED, columns_of
from workbench.team.postgres.server import PUBLIC, PUSHED, Connection

FORMAT_VERSION = 1

_LOCK = 0x776F726B62656E63  # "workbenc"
_SEARCHED = {"messages": "text", "titles": "title"}
_TIMES = ("requested_at", "started_at", "called_at", "created_at")


def statement(name: str) -> str:
    return named_queries("postgresql/statements")[name]


def be_alone(connection: Connection) -> None:
    """Until this transaction ends."""
    connection.execute(f"select pg_advisory_xact_lock({_LOCK})")


def columns_there(connection: Connection) -> set[tuple[str, ...]]:
    return set(connection.execute(statement("columns"), [PUSHED]))


def check(connection: Connection, name: str, is_demo: bool | None = None) -> bool:
    """Whether anything has been pushed there."""
    if ("about", "format") not in columns_there(connection):
        return False
    for version, holds_demo in connection.execute(f"select format, is_demo from {PUSHED}.about"):
        if version > FORMAT_VERSION:
            raise WorkbenchError(
                f"{name} has format {version}, and this Workbench reads up to {FORMAT_VERSION}. Upgrade Workbench."
            )
        if is_demo not in (None, holds_demo):
            raise UsageError(f"{name} would mix the demo with real history. Push to another database.")
    return True


def prepare(connection: Connection, name: str, is_demo: bool) -> None:
    """Where nothing is missing, it needs no right to create anything."""
    wanted = {(table, column) for table in TABLES for column in columns_of(table)}
    if check(connection, name, is_demo) and wanted <= columns_there(connection):
        return
    with connection.transaction():
        be_alone(connection)
        if not (check(connection, name, is_demo) and wanted <= columns_there(connection)):
            connection.execute(filled(statement("create"), format=FORMAT_VERSION, is_demo=is_demo, **_patterns()))
            for sql in (*_tables(), *_views(), statement("create_others")):
                connection.execute(sql)


def is_json(kind: str) -> bool:
    return kind.startswith("STRUCT") or kind.endswith("]")


def _patterns() -> dict[str, str]:
    return {"unspaced": f"({terms.UNSPACED})", "accents": terms.ACCENTS}


def _tables() -> Iterator[str]:
    for table in TABLES:
        columns = {name: _type(kind) for name, kind in columns_of(table).items()}
        if table in _SEARCHED:
            columns["words"] = f"tsvector generated always as (to_tsvector('simple', plain({_SEARCHED[table]}))) stored"
        yield f"create table if not exists {table} ()"
        added = (f"add column if not exists {identifier(name)} {kind}" for name, kind in columns.items())
        yield f"alter table {table} {', '.join(added)}"
        indexes = {"session": "(session_id, origin)"}
        indexes |= {"time": f"({times[0]})"} if (times := [name for name in _TIMES if name in columns]) else {}
        indexes |= {"words": "using gin (words)"} if "words" in columns else {}
        indexes |= {name: f"({name})" for name in columns if name.endswith("_hash")}
        indexes |= {"id": "using hash (message_id)"} if table == "messages" else {}
        yield from (f"create index if not exists {table}_by_{name} on {table} {how}" for name, how in indexes.items())


def _type(kind: str) -> str:
    return "jsonb" if is_json(kind) else {"VARCHAR": "text", "DOUBLE": "double precision"}.get(kind, kind)


def _views() -> Iterator[str]:
    from workbench.team.postgres.dialect import view_of

    known = {f"pushed.{table}": list(columns_of(table)) for table in TABLES}
    known |= {"pushed.links": ["origin", "session_id"]}
    names = {name: name.partition(".")[2] for name in known}
    for name, query in _steps().items():
        sql, known[name] = view_of(query, known, names)
        schema, _, table = name.partition(".")
        names[name] = f"{schema}_{table}"
        yield f"create or replace view {PUBLIC + '.' + table if schema == 'public' else names[name]} as {sql}"
    for table in (table for table in TABLES if table in PUBLIC_TABLES):
        described = describe(table)
        yield f"comment on view {PUBLIC}.{table} is {literal(described.description)}"
        for column in described.columns.keys() & set(known[f"public.{table}"]):
            yield f"comment on column {PUBLIC}.{table}.{identifier(column)} is {literal(described.columns[column])}"


def _steps() -> dict[str, str]:
    """In DuckDB's SQL, each after those that it reads. They are the ones that `--team` uses."""
    written = named_queries("team/tables")
    steps = {
        "pushed.standings": query_file("team/standings"),
        **fork_steps(),
        "working.contested_requests": query_file("team/contested_requests").format(table="pushed.requests"),
        "pushed.contested_spend": query_file("team/contested_spend"),
    }
    shown = [table for table in TABLES if table not in EVIDENCE]
    for table in shown:
        special = {"requests": "from working.contested_requests", "spend": "from pushed.contested_spend"}
        chosen = special.get(table) or TABLES[table].choice(f"pushed.{table}")
        listed = f"{_listed(table)}, null::text as team"
        alone = f"select {listed} from pushed.{table} anti join pushed.links using (origin, session_id)"
        steps[f"once.{table}"] = f"{alone} union all select {listed} from ({chosen}\n)"
    steps["staging.session_titles"] = "select session_id, title from once.titles"
    steps["staging.shared_totals"] = written["staging_shared_totals"]
    for table in shown:
        own = written[table] if table in ("sessions", "session_health", "cost_attribution") else f"from once.{table}"
        title = ", title" * (table in ("sessions", "session_health"))
        steps[f"public.{table}"] = f"select {_listed(table)}{title} from ({own}\n)"
    return steps


def _listed(table: str) -> str:
    return ", ".join(identifier(name) for name in columns_of(table) if name not in ADDED.get(table, ())[:1])

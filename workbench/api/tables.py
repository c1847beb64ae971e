"""The tables, and read-only SQL over them."""

from typing import Annotated

from msgspec import Meta

from workbench.api.rows import Row
from workbench.errors import NotFoundError, suggestion
from workbench.history import History


def schema(history: History, table: Annotated[str, Meta(description="One to describe in full.")] | None = None) -> Row:
    """The tables that SQL may read, with what one row of each is and its columns."""
    tables = {one.name: one for one in history.tables()}
    if not table:
        return {"rows": [one._asdict() | {"columns": ", ".join(one.columns)} for one in tables.values()]}
    if not (found := tables.get(table.strip().lower())):
        raise NotFoundError(f'There is no table "{table}". {suggestion(table, tables)}')
    types = history.guarded_sql(f"select * from {found.name} limit 0").types
    rows = [{"name": name, "type": kind, "description": found.columns.get(name)} for name, kind in types.items()]
    return {"name": found.name, "description": found.description, "rows": rows}


def sql(
    history: History,
    query: Annotated[str, Meta(description="One SELECT in DuckDB's dialect, over the tables of the schema.")],
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 1000,
) -> Row:
    """Run read-only SQL. Secrets in text are masked, and money is in US dollars."""
    result = history.guarded_sql(query)
    is_truncated = result.is_truncated or result.frame.height > limit
    return {"columns": result.types, "is_truncated": is_truncated, "rows": result.frame.head(limit).to_dicts()}

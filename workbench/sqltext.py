"""SQL as text: the files in `queries/`, and values written into it.

Values are written as literals, because a bound parameter makes DuckDB import pyarrow (0.1 s), and because
the SQL that a panel shows must run as it stands.
"""

import glob
import os
import re
from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from pathlib import PurePath
from textwrap import indent
from typing import get_args

from workbench.files import shipped

_SQL_TYPES = {
    int: "BIGINT",
    float: "DOUBLE",
    bool: "BOOLEAN",
    bytes: "BLOB",
    date: "DATE",
    datetime: "TIMESTAMPTZ",
    Decimal: "DECIMAL(18, 6)",
}


@cache
def query_file(name: str) -> str:
    return (shipped("queries") / f"{name}.sql").read_text(encoding="utf-8")


@cache
def named_queries(name: str) -> dict[str, str]:
    """Those of a file in which each follows a line such as `-- name: totals`."""
    parts = re.split(r"(?m)^-- name: (\w+)\n", query_file(name))
    return {step: query.strip() for step, query in zip(parts[1::2], parts[2::2], strict=True)}


@cache
def query_rules() -> list[int]:
    """Changes when any file in `queries/` does."""
    files = (f"{folder}/{name}" for folder, _, names in os.walk(shipped("queries")) for name in names)
    return [os.stat(file).st_mtime_ns for file in sorted(files) if file.endswith(".sql")]


def literal(value: object) -> str:
    if value is None:
        return "null"
    if isinstance(value, bool | int | Decimal):
        return str(value).lower()
    if isinstance(value, date):
        return f"date '{value.isoformat()}'"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, str | PurePath):
        return "'" + str(value).replace("'", "''").replace("\0", "' || chr(0) || '") + "'"
    raise TypeError(f"No SQL literal for {type(value).__name__}")


def filled(query: str, **values: object) -> str:
    """A query with a literal for each `{name}`. Braces in a value stay as they are."""
    return re.sub(r"\{(\w+)\}", lambda match: literal(values[match[1]]) if match[1] in values else match[0], query)


def with_steps(query: str, definitions: dict[str, str]) -> str:
    """A query with those of these named steps that it reads and does not open with. Each may read earlier ones."""
    used: dict[str, str] = {}
    for name, sql in reversed(definitions.items()):
        is_read = re.search(rf"\b(from|join)\s+{name}\b", " ".join([query, *used.values()]), re.IGNORECASE)
        if is_read and not query.startswith(f"with {name} as ("):
            used[name] = sql
    if not used:
        return query
    steps = ",\n".join(f"{name} as (\n{indent(sql, '    ')}\n)" for name, sql in reversed(used.items()))
    comments = re.match(r"(\s*--.*\n)*\s*", query)
    assert comments
    body, own_steps = re.subn(r"(?i)^with\s+(?!recursive)", "", query[comments.end() :])
    return f"{comments[0].lstrip()}with {steps}{',' if own_steps else ''}\n{body}"


def ascii_lower(name: str) -> str:
    """As DuckDB and SQLite compare names."""
    return name.encode(errors="replace").lower().decode()


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def read_parquet(paths: Sequence[PurePath | str]) -> str:
    # DuckDB takes a path for a pattern, and a folder named `a=b` for a column.
    return f"read_parquet({literal([glob.escape(str(path)) for path in paths])}, hive_partitioning = false)"


def typed_columns(names: str) -> dict[str, str]:
    """From such as `name count:BIGINT`. A column with no type is text."""
    return {name: kind or "VARCHAR" for name, _, kind in (column.partition(":") for column in names.split())}


def columns_of_struct(struct: type) -> dict[str, str]:
    """A struct's fields and their SQL types. Strings, and choices among strings, are text."""
    fields = struct.__annotations__.items()
    return {name: _SQL_TYPES.get((get_args(kind) or [kind])[0], "VARCHAR") for name, kind in fields}


def rows_as_sql(columns: dict[str, str], rows: object) -> str:
    """A query that returns `rows`, a list of structs or dicts, in the given columns and SQL types."""
    import msgspec

    structure = literal(msgspec.json.encode([columns]).decode())
    return f"select unnest(from_json({literal(msgspec.json.encode(rows).decode())}, {structure}), recursive := true)"

"""Turn DuckDB's errors into one line that says what to do."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from workbench.errors import IF_DAMAGED, UsageError, WorkbenchError, suggestion
from workbench.tables.engine import duckdb
from workbench.tables.schema import PUBLIC_TABLES, describe

_MISTYPED = (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException, duckdb.ConversionException)
# One of our files is named, or the error comes from a library under the Parquet reader.
_DAMAGED = re.compile(r"archive[\\/](segments|cache)[\\/]\S+\.parquet|ZSTD|TProtocol|^(?![\w -]*Error: )")


def no_such_table(name: str) -> UsageError:
    return UsageError(f'There is no table "{name}". {suggestion(name, PUBLIC_TABLES, "The tables are")}')


@contextmanager
def explained(query: str = "") -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # DuckDB's answer to Ctrl-C.
            raise KeyboardInterrupt from None
        raise
    except duckdb.Error as error:
        message = re.sub(r"^\w+( \w+)? Error: ", "", str(error))
        if "sqlite_scanner" in message:
            raise UsageError(
                "To read a SQLite file, start the query with: attach 'FILE' as NAME (type sqlite);"
            ) from None
        if table := re.match(r"Table with name (.+) does not exist", message):
            raise no_such_table(table[1]) from None
        if column := re.match(
            r'Referenced column "?(.+?)"? (?:was )?not found|'
            r'(?:Table|Values list) ".*" does not have a column named "(.+?)"',
            message,
        ):
            name = column[1] or column[2]
            tables = [table for table in PUBLIC_TABLES if re.search(rf"(?i)\b(from|join)\s+{table}\b", query)]
            if columns := [column for table in tables for column in describe(table).columns]:
                hint = suggestion(name, columns)
                hint = hint if hint.endswith("?") else f"List the columns with: describe {tables[0]}"
                raise UsageError(f'There is no column "{name}". {hint}') from None
        line = " ".join(re.split(r"\n\s*\n|\nLINE \d|\n\tCandidate functions", message)[0].split())
        if not isinstance(error, _MISTYPED) and _DAMAGED.search(str(error)):
            line = f"{line.rstrip('.')}. {IF_DAMAGED}"
        raise (UsageError if isinstance(error, _MISTYPED) else WorkbenchError)(line) from None

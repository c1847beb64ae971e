"""The one place that opens another tool's SQLite file: read-only, in one transaction, and never a table of credentials.

Nothing else may open such a file, even to read its header. Closing it would drop this process's locks on it.
"""

import os
import re
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from workbench.caches import stamp_of
from workbench.readers.contract import Position
from workbench.readers.shapes import AnyShape, decoded_one
from workbench.regexes import regex
from workbench.sqltext import identifier
from workbench.state import address_of

ENDINGS = (".db", ".sqlite", ".sqlite3", ".vscdb")

LOCK_WAIT_SECONDS = 2
_SETTLING_NS = 2 * 10**9
_CREDENTIALS = "may hold credentials"
_CREDENTIAL_TABLE = regex(
    r"(?i)credential|(^|_)(secrets?|passwords?|api_?keys?|o?auth|cookies)$|^(\w*auth_?|access_|refresh_|api_)?tokens?$"
    r"|^ItemTable$"  # Where Cursor and VS Code keep their logins.
)
CREDENTIAL_NAME = regex(
    r"(?i)(^|[_./-]|access|refresh|auth|api|bearer|session)token$|secret$|passw(or)?d|passphrase"
    r"|(api|private|secret|access)[_-]?key$"
)
# A new column must not hide a whole store's sessions, so in these tables only that column is left out.
_CORE_TABLES = ("sessions", "session", "messages", "message")
_SHADOWS = ("_data", "_idx", "_docsize", "_config", "_content", "_segments", "_segdir", "_stat")
_CAUSES = {
    "SQLITE_BUSY": "locked by another program; it is tried again next time",
    "SQLITE_NOTADB": "corrupt, or not a SQLite file",
    "SQLITE_CORRUPT": "corrupt",
    "SQLITE_CANTOPEN": "cannot be opened",
}


class StoreError(Exception):
    """The message is the cause, without the file's name."""

    def __init__(self, cause: str, *, may_pass: bool = False) -> None:
        super().__init__(cause)
        self.may_pass = may_pass


class Database:
    def __init__(self, path: str, connection: sqlite3.Connection) -> None:
        self.path, self.connection = path, connection
        self.skipped: dict[str, str] = {}  # Table to reason.
        self.tables: dict[str, dict[str, str]] = {}  # Table to column to declared type.
        self._fitted: dict[str, str | None] = {}
        listed = self.rows("select name, sql from sqlite_master where type in ('table', 'view') order by name")
        self.views = {name for name, sql in listed if sql.upper().startswith("CREATE VIEW")}
        indexes = tuple(f"{name}_" for name, sql in listed if sql.upper().startswith("CREATE VIRTUAL"))
        for name, _ in listed:
            # A virtual table is an index of another, or needs a module that may be missing.
            if (
                name.startswith("sqlite_")
                or (name.endswith(_SHADOWS) and name.startswith(indexes))
                or f"{name}_" in indexes
            ):
                continue
            try:
                columns = {row[1]: row[2] for row in self.rows(f"pragma table_xinfo({identifier(name)})")}
            except sqlite3.OperationalError as error:  # A view of something that is missing.
                self.skipped[name] = str(error)
                continue
            withheld = set(filter(CREDENTIAL_NAME.search, columns))
            if _CREDENTIAL_TABLE.search(name) or (withheld and name not in _CORE_TABLES):
                self.skipped[name] = _CREDENTIALS
            else:
                self.tables[name] = {column: kind for column, kind in columns.items() if column not in withheld}
                self.skipped |= {f"{name}.{column}": _CREDENTIALS for column in sorted(withheld)}
        connection.set_authorizer(self._authorize)
        for view in sorted(self.views & self.tables.keys()):
            try:
                connection.execute(f"explain select * from {identifier(view)}")
            except sqlite3.DatabaseError as error:
                self.skipped[view] = _CREDENTIALS if "prohibited" in str(error) else str(error)
                del self.tables[view]

    def has(self, signature: dict[str, str]) -> bool:
        """Whether it has these tables, each with at least these columns."""
        return all(self.tables.get(table, {}).keys() >= set(columns.split()) for table, columns in signature.items())

    def rows(self, query: str, **parameters: object) -> list[Any]:
        return self.connection.execute(query, parameters).fetchall()

    def value(self, query: str) -> str | None:
        """The first value of a query, as text, if this generation has it."""
        rows = self.rows(fitted) if (fitted := self.fitted(query)) else []
        return None if not rows or rows[0][0] is None else str(rows[0][0])

    def file_beside(self, folder: str, name: object) -> Path | None:
        """A file that a row names. It is never one outside the folder, nor a link."""
        if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]{0,250}", name):
            return None
        file = Path(self.path).with_name(folder) / name
        return file if file.is_file() and not file.is_symlink() and os.access(file, os.R_OK) else None

    def records(self, query: str, shape: type[AnyShape], position: Position, **parameters: object) -> list[AnyShape]:
        """A query's rows by their columns' names. SQLite lets any column hold any type, so a misfit is left out."""
        cursor = self.connection.execute(query, parameters)
        names = [column[0] for column in cursor.description]
        rows = [dict(zip(names, row, strict=True)) for row in cursor]
        try:
            return msgspec.convert(rows, list[shape], strict=False)  # type: ignore[valid-type]
        except msgspec.ValidationError:
            texts = [{name: _as_text(value) for name, value in row.items()} for row in rows]
            return [decoded_one(msgspec.json.encode(row), shape, position) for row in texts]

    def fitted(self, query: str) -> str | None:
        """A query as this generation of the store can run it, or None if a table that it needs is missing.

        A column written as `table.column` is null where it is missing, and a left-joined table is empty.
        """
        if query not in self._fitted:
            self._fitted[query] = self._fit(query)
        return self._fitted[query]

    def _fit(self, query: str) -> str | None:
        while True:
            try:
                self.connection.execute(f"explain {query}", defaultdict(int))
                return query
            except sqlite3.OperationalError as error:
                if column := re.fullmatch(r"no such column: (\w+\.\w+)", str(error)):
                    query = re.sub(rf"\b{re.escape(column[1])}\b", "null", query)
                elif table := re.fullmatch(r"no such table: (\w+)", str(error)):
                    query, is_optional = re.subn(rf"left join {table[1]}\b", "left join (select 1 where 0)", query)
                    if not is_optional:
                        return None
                else:
                    raise

    def _authorize(self, action: int, table: str | None, column: str | None, *_: str | None) -> int:
        is_withheld = action == sqlite3.SQLITE_READ and (table in self.skipped or f"{table}.{column}" in self.skipped)
        return sqlite3.SQLITE_DENY if is_withheld else sqlite3.SQLITE_OK


def database_stamp(path: str) -> str:
    """Changes whenever a database's content may have."""
    try:
        log = os.stat(f"{path}-wal")
    except FileNotFoundError:
        log = None
    if not log or not log.st_size:
        return stamp_of(path)
    # A commit is in the log before readers can see it, so a log that was just written may yet show more.
    unsettled = now if abs((now := time.time_ns()) - log.st_mtime_ns) < _SETTLING_NS else ""
    return f"{stamp_of(path)}:{log.st_size}:{log.st_mtime_ns}:{unsettled}"


@contextmanager
def reading(path: str) -> Iterator[Database]:
    """Every query within the block sees the same moment of the database."""
    before, is_unlocked = stamp_of(path), False
    if not before:
        raise FileNotFoundError(path)
    try:
        with ExitStack() as stack:
            is_unlocked = _is_closed_wal(path)
            try:
                connection = stack.enter_context(_connect(path, "immutable=1" if is_unlocked else "mode=ro"))
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY or not _has_stranded_log(path):
                    raise
                connection = stack.enter_context(_connect(stack.enter_context(_copy_with_log(path)), "mode=ro"))
            yield Database(path, connection)
    except sqlite3.Error as error:
        if not (is_unlocked and stamp_of(path) != before):
            raise _explained(error) from error
    if is_unlocked and stamp_of(path) != before:
        raise StoreError("changed while it was read; it is tried again next time", may_pass=True)


@contextmanager
def _connect(path: str, options: str) -> Iterator[sqlite3.Connection]:
    address = address_of(Path(path).absolute(), options)
    with closing(sqlite3.connect(address, timeout=LOCK_WAIT_SECONDS, isolation_level=None, uri=True)) as connection:
        connection.text_factory = _as_text
        connection.execute("pragma trusted_schema = off")
        connection.execute("begin")
        connection.execute("pragma schema_version")  # The first read fixes the moment.
        yield connection


def _is_closed_wal(path: str) -> bool:
    """Opening such a file with locks would leave two files beside it, and fail in a read-only folder."""
    if os.path.exists(f"{path}-wal"):
        return False
    try:
        with _connect(path, "mode=ro&nolock=1"):
            return False
    except sqlite3.Error as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_CANTOPEN


def _has_stranded_log(path: str) -> bool:
    """A log without its index has no writer, and can be read only where the index can be made."""
    return os.path.exists(f"{path}-wal") and not os.path.exists(f"{path}-shm")


@contextmanager
def _copy_with_log(path: str) -> Iterator[str]:
    import shutil
    import tempfile

    with tempfile.TemporaryDirectory(prefix="workbench-") as folder:
        for ending in ("", "-wal"):
            shutil.copyfile(path + ending, os.path.join(folder, f"store{ending}"))
        yield os.path.join(folder, "store")


def _explained(error: sqlite3.Error) -> StoreError:
    name = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
    if re.search(r'malformed database schema.*near "USING"', str(error)):
        return StoreError("written by the Turso engine, whose indexes SQLite cannot read")
    cause = _CAUSES.get(name, str(error))
    return StoreError(cause, may_pass=name not in ("SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_ERROR"))


def _as_text(value: Any) -> Any:
    return value.decode(errors="replace") if isinstance(value, bytes) else value

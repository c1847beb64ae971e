"""One origin's rows in a database, and its record there of which version of each session they are."""

import shutil
from collections.abc import Collection
from typing import NamedTuple

from workbench.files import private_file
from workbench.sqltext import identifier, literal, rows_as_sql
from workbench.team.allowed import TABLES, Layer, tables_of
from workbench.team.layout import ADDED, columns_of
from workbench.team.origins import OwnState, Unwanted
from workbench.team.outgoing import BATCH_SIZES, Outgoing
from workbench.team.postgres import schema
from workbench.team.postgres.schema import statement
from workbench.team.postgres.server import Connection

_FORMS = {"VARCHAR": "replace({}, chr(0), chr(65533))"}  # PostgreSQL's text cannot hold a NUL.


class Held(NamedTuple):
    version: str
    cause: str | None  # Why it was rejected. It has no rows then.
    model_id: str | None = None  # Of its vectors.


class LastPush(NamedTuple):
    user: str
    machine: str
    token: str
    key: str
    settles_at: float | None


class Holdings:
    def __init__(self, connection: Connection, outgoing: Outgoing, state: OwnState) -> None:
        self._connection, self._outgoing, self._state, self._id = connection, outgoing, state, outgoing.origin.id
        self.held: dict[Layer, dict[str, Held]] = {layer: {} for layer in BATCH_SIZES}

    def sessions(self, layer: Layer) -> list[str]:
        return [name for name, one in self.held[layer].items() if not one.cause]

    def last_push(self) -> LastPush | None:
        row = self._connection.execute(statement("last_push"), [self._id]).fetchone()
        return LastPush(*row) if row else None

    def claim(self, token: str) -> None:
        """Any other push of this origin waits until the transaction ends."""
        self._connection.execute(statement("claim"), [*self._outgoing.origin, token])

    def finish(self, token: str, key: str) -> None:
        values = [*self._outgoing.origin[1:], token, key, self._outgoing.settles_at, self._id]
        self._connection.execute(statement("finish"), values)

    def report_in(self) -> None:
        self._connection.execute("update origins set pushed_at = now() where origin = %s", [self._id])

    def read(self) -> None:
        query = "select session_id, layer, version, cause, model_id from shares where origin = %s"
        for session, layer, *rest in self._connection.execute(query, [self._id]):
            self.held[layer][session] = Held(*rest)

    def write(self, sessions: Collection[str]) -> None:
        self.delete("shares", list(sessions))
        with self._connection.cursor().copy("copy shares from stdin") as stream:
            for layer, held in self.held.items():
                for session in held.keys() & sessions:
                    stream.write_row([self._id, session, layer, *held[session]])

    def withdraw(self, layer: Layer, sessions: list[str]) -> None:
        for table in self._tables_of(layer):
            self.delete(table, sessions)

    def token_of(self, origin: str) -> str | None:
        row = self._connection.execute(statement("last_push"), [origin]).fetchone()
        return LastPush(*row).token if row else None

    def take_from(self, origin: str, unwanted: Unwanted) -> None:
        """Another origin. If its own archive lives on, that can still push."""
        among = "origin = %s and session_id = any(%s)"
        with self._connection.transaction():
            self._connection.execute("update origins set key = '' where origin = %s", [origin])
            self._connection.execute(f"delete from links where {among}", [origin, unwanted["figures"]])
            for layer, sessions in unwanted.items():
                self._connection.execute(f"delete from shares where layer = %s and {among}", [layer, origin, sessions])
                for table in self._tables_of(layer):
                    self._connection.execute(f"delete from {table} where {among}", [origin, sessions])

    def delete(self, table: str, sessions: list[str]) -> None:
        if sessions:
            query = f"delete from {table} where origin = %s and session_id = any(%s)"
            self._connection.execute(query, [self._id, sessions])

    def add_loaded(self, layer: Layer, sessions: list[str]) -> int:
        """The rows that `Outgoing.load` has made ready. Returns their size in bytes."""
        columns, folder = {"session_id": "VARCHAR", "first_pushed_at": "BIGINT"}, self._outgoing.catalog.folder
        times = [dict(zip(columns, one, strict=True)) for one in self._state.first_pushes(sessions).items()]
        local, size = self._outgoing.database.connection, 0
        local.execute(f"create or replace table working.part as {rows_as_sql(columns, times)}")
        try:
            for table in tables_of(layer):
                draft = private_file(folder / "cache/push/rows.csv")
                rows = f"select {_values(table)} from working.{table} join working.part using (session_id)"
                local.execute(f"copy ({rows}) to {literal(draft)} (header false, force_quote *, use_tmp_file false)")
                target = f"copy {table} ({', '.join(map(identifier, columns_of(table)))}) from stdin (format csv)"
                with draft.open("rb") as file, self._connection.cursor().copy(target) as stream:
                    shutil.copyfileobj(file, stream, 2**20)
                    size += file.tell()
        finally:
            shutil.rmtree(folder / "cache/push", ignore_errors=True)
        return size

    def link(self, sessions: list[str]) -> None:
        """Note which of these another machine has too. Of two that push at once, the later sees the other's rows."""
        if sessions:
            schema.be_alone(self._connection)
            self.delete("links", sessions)
            self._connection.execute(statement("link"), {"origin": self._id, "sessions": sessions})

    def analyse(self) -> None:
        """Without statistics the first queries are slow. For any role but the owner this does nothing."""
        self._connection.execute(f"analyze (skip_locked) {', '.join([*TABLES, 'links'])}")

    def _tables_of(self, layer: Layer) -> list[str]:
        """Vectors go with their text."""
        has_vectors = layer == "text" and ("passages", "embedding") in schema.columns_there(self._connection)
        return [*tables_of(layer), *["passages"] * has_vectors]


def _values(table: str) -> str:
    added = dict([ADDED[table]]) if table in ADDED else {}
    forms = (
        (added.get(name, identifier(name)), "to_json({})" if schema.is_json(kind) else _FORMS.get(kind, "{}"))
        for name, kind in columns_of(table).items()
    )
    return ", ".join(form.format(value) for value, form in forms)

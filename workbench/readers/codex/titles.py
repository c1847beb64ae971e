"""The names of Codex's threads, which it keeps apart from the rollouts."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import msgspec
import xxhash

from workbench.readers.codex.lines import session_of
from workbench.readers.contract import Position
from workbench.readers.jsonl import LineParser, Shape, decoder_of
from workbench.readers.records import Rows, Title, TitleRank

_TITLE_COLUMNS = {"name": TitleRank.CHOSEN, "title": TitleRank.GENERATED}


class IndexLine(Shape):
    id: str | None = None
    thread_name: str | None = None


class IndexParser(LineParser):
    decoder = decoder_of(IndexLine)

    def feed(self, lines: Iterable[tuple[int, IndexLine]], rows: Rows) -> None:
        for number, line in lines:
            if line.id and line.thread_name:
                rows.titles.append(Title(session_of(line.id), TitleRank.LABEL, number, line.thread_name))


def read_database_titles(path: Path, position: Position, rows: Rows) -> None:
    """Add the titles that have changed since the last read."""
    # Opening a closed WAL database read-only would leave -wal and -shm files in Codex's folder.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    known = msgspec.msgpack.decode(position.state, type=dict[str, int]) if position.state else {}
    with closing(sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True)) as database:
        database.text_factory = lambda text: text.decode(errors="replace")
        columns = {name for (name,) in database.execute("select name from pragma_table_info('threads')")}
        for column in columns & _TITLE_COLUMNS.keys():
            for thread_id, title in database.execute(
                f"select id, cast({column} as text) from threads where {column} != ''"
            ):
                key, digest = f"{column}:{thread_id}", xxhash.xxh3_64_intdigest(title.encode())
                if known.get(key) != digest:
                    known[key] = digest
                    rows.titles.append(Title(session_of(thread_id), _TITLE_COLUMNS[column], 0, title))
    position.state = msgspec.msgpack.encode(known)

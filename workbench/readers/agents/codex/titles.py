"""The names of Codex's threads, which it keeps apart from the rollouts."""

from collections.abc import Iterable

from workbench.caches import fingerprint
from workbench.readers.agents.codex.lines import session_of
from workbench.readers.contract import Position
from workbench.readers.jsonl import LineParser
from workbench.readers.records import Rows, Title, TitleRank
from workbench.readers.rewrites import Rewrites
from workbench.readers.shapes import Shape
from workbench.readers.sqlite import reading

_TITLE_COLUMNS = {"name": TitleRank.CHOSEN, "title": TitleRank.GENERATED}


class IndexLine(Shape):
    id: str | None = None
    thread_name: str | None = None


class IndexParser(LineParser):
    shape = IndexLine

    def feed(self, lines: Iterable[tuple[int, IndexLine]], rows: Rows) -> None:
        for number, line in lines:
            if line.id and line.thread_name:
                rows.titles.append(Title(session_of(line.id), TitleRank.LABEL, number, line.thread_name))


def read_database_titles(path: str, position: Position, rows: Rows) -> None:
    """Add the titles that have changed since the last read."""
    rewrites = Rewrites(position, rows)
    with reading(path) as database:
        for column in database.tables.get("threads", {}).keys() & _TITLE_COLUMNS.keys():
            for thread_id, title in database.rows(
                f"select id, cast({column} as text) from threads where {column} != ''"
            ):
                key, version = f"{column}:{thread_id}", fingerprint(title)
                if not rewrites.is_unchanged(key, version):
                    with rewrites.only_new(key, version):
                        rows.titles.append(Title(session_of(thread_id), _TITLE_COLUMNS[column], 0, title))
    rewrites.save()

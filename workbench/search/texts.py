"""Read single texts, from the index where it keeps them and else from their segments."""

import re
from itertools import islice
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from workbench.archive.catalog import Catalog
from workbench.errors import UsageError
from workbench.search.patterns import Wanted
from workbench.search.results import Found, Span
from workbench.sqltext import literal, query_file, read_parquet

if TYPE_CHECKING:
    from workbench.tables.engine import duckdb

_FIELDS = (("parts", "text"), ("parts", "thinking"), ("calls", "input"), ("results", "output"))
_START, _END = "\ufdd0", "\ufdd1"  # Unicode keeps these for a program's own use.
_MAX_SPANS = 40


class Texts:
    """A text that the index does not keep holds no secret. DuckDB is imported only when one of those is needed."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self.segments: list[tuple[str, int, int]] = []  # Each with its lowest and highest row id.
        self._connection: duckdb.DuckDBPyConnection | None = None

    def read(self, found: list[Found]) -> list[str]:
        selects = self._selects(found)
        read = dict(self._run(" union all ".join(selects))) if selects else {}
        return [read.get(one.key, "") if one.text is None else one.text for one in found]

    def passing(self, found: list[Found], test: str, *, with_text: bool = False) -> list[Found]:
        """Those whose `text` passes a test in SQL. `with_text` spares reading them again, where most will be shown."""
        keys, texts = ([getattr(one, name) for one in found if one.text is not None] for name in ("key", "text"))
        kept = f"select unnest({literal(keys)}::bigint[]) as key, unnest({literal(texts)}::text[]) as text"
        rows = " union all ".join([kept, *self._selects(found)])
        passed = dict(self._run(f"select key, {'text' if with_text else 'null'} from ({rows}) where {test}"))
        return [replace(one, text=passed[one.key] or one.text) for one in found if one.key in passed]

    def check(self, pattern: str) -> None:
        from workbench.tables.engine import duckdb

        try:
            self._run(f"select regexp_matches('', {literal(pattern)})")
        except duckdb.InvalidInputException as error:
            cause = str(error).removeprefix("Invalid Input Error: ").splitlines()[0]
            cause = re.sub(r"\(\?mi?\)", "", cause, count=1)
            raise UsageError(f"That is not a regular expression that RE2 takes: {cause}") from None

    def spans(self, texts: list[str], wanted: Wanted) -> list[list[Span]]:
        """Where the first matches are in each text. A pattern's are found by the same engine that tested it."""
        if wanted.substring or not texts:
            find = re.compile(re.escape(wanted.substring)).finditer
            return [[match.span() for match in islice(find(text), _MAX_SPANS)] for text in texts]
        plain = literal([text.replace(_START, " ").replace(_END, " ") for text in texts])
        marking = f"regexp_replace(text, {literal(wanted.pattern)}, '{_START}\\0{_END}', 'g')"
        return [
            [
                (match.start() - 2 * number, match.end() - 2 * number - 2)
                for number, match in zip(range(_MAX_SPANS), re.finditer(f"{_START}[^{_END}]*{_END}", one), strict=False)
            ]
            for (one,) in self._run(f"select {marking} from (select unnest({plain}::text[]) as text)")
        ]

    def _selects(self, found: list[Found]) -> list[str]:
        """The `key` and `text` of those that came without their text."""
        selects = []
        for field, (table, column) in enumerate(_FIELDS):
            row_ids = [one.key // 4 for one in found if one.text is None and one.key % 4 == field]
            files = [
                self._catalog.path_of(name)
                for name, first, last in self.segments
                if name.startswith(table) and any(first <= row_id <= last for row_id in row_ids)
            ]
            if files:
                among = f"row_id in ({', '.join(map(str, row_ids))})"
                rows = f"select row_id, {field} as field, {column} as text from {read_parquet(files)} where {among}"
                selects.append(f"select row_id * 4 + field, {query_file('staging/readable')} as text from ({rows})")
        return selects

    def _run(self, query: str) -> list[Any]:
        return self.connect().execute(query).fetchall()

    def connect(self) -> "duckdb.DuckDBPyConnection":
        if not self._connection:
            from workbench.tables.engine import duckdb

            config: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
            self._connection = duckdb.connect(config=config).execute("set parquet_metadata_cache = true")
        return self._connection

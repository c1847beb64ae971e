"""A query's rows as plain values, and those as JSON."""

from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

if TYPE_CHECKING:
    from workbench.history import History

Row = dict[str, Any]


class Table(NamedTuple):
    columns: list[str]
    rows: list[tuple[Any, ...]]

    def records(self) -> list[Row]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]


def fetch(history: "History", query: str) -> Table:
    from workbench.tables.mistakes import explained

    with explained(query):
        relation = history.relation(query)
        if relation is None:
            return Table([], [])
        relation = relation.project("*")  # This gives repeated column names a suffix each.
        return Table(relation.columns, relation.fetchall())


def with_money(value: Any) -> Any:
    """Each value whose name ends in `_usd` as micro-dollars, under the name without that ending."""
    if isinstance(value, list | tuple):
        return list(map(with_money, value))
    if not isinstance(value, dict):
        return value
    return {
        name.removesuffix("_usd"): {"microdollars": round(item * 10**6)}
        if name.endswith("_usd") and item is not None
        else with_money(item)
        for name, item in value.items()
    }


def as_json(value: object) -> bytes:
    return msgspec.json.Encoder(decimal_format="number", enc_hook=str).encode(value)

"""Ask DuckDB what type each part of a query has, and what a constant comes to."""

from collections.abc import Iterator
from contextlib import suppress

from sqlglot import exp

from workbench.spark.resolving import Resolved, aggregates_in, refuse
from workbench.sqltext import identifier, literal
from workbench.tables.engine import duckdb


class Binder:
    """It has the query's tables without their rows, so asking is quick."""

    def __init__(self, resolved: Resolved, zone: str) -> None:
        self._connection = duckdb.connect(config={"enable_external_access": False, "threads": 1})
        self._connection.execute(f"set TimeZone = {literal(zone)}")
        self._types: dict[int, str] = {}
        self._contexts: dict[int, list[str]] = {}
        for name, columns in resolved.tables.items():
            listed = ", ".join(f"{identifier(column)} {kind}" for column, kind in columns.items()) or "nothing int"
            self._connection.execute(f"create table {identifier(name)} ({listed})")
        steps = (step for step in _inner_first(resolved.query) if isinstance(step, exp.CTE))
        for step in steps:
            names = f"({', '.join(map(identifier, step.alias_column_names))})" * bool(step.alias_column_names)
            with suppress(duckdb.Error):  # Whatever reads it is then refused.
                self._connection.execute(f"create table {identifier(step.alias)} {names} as {_sql(step.this)}")

    def type_of(self, node: exp.Expr) -> str:
        if id(node) not in self._types:
            self._types[id(node)] = self._bound(node)
        return self._types[id(node)]

    def types_of(self, query: exp.Query) -> list[str]:
        try:
            return list(map(str, self._connection.sql(_sql(query)).types))
        except duckdb.Error:
            refuse(query)

    def value_of(self, node: exp.Expr, template: str) -> object:
        return self._connection.sql(f"select {template.format(_sql(node))}").fetchall()[0][0]

    def _bound(self, node: exp.Expr) -> str:
        select = node.parent_select
        if not select:
            return self._bound_in(node, [""])
        if id(select) not in self._contexts:
            sources, outer = [_sources(select)], select
            while outer := outer.parent_select:  # type: ignore[assignment]
                sources.append(", ".join(filter(None, [sources[-1], _sources(outer)])))
            self._contexts[id(select)] = [f"from {one}" * bool(one) for one in sources]
        group = _sql(select.args["group"]) if select.args.get("group") and aggregates_in(node) else ""
        windows = ", ".join(map(_sql, select.args.get("windows") or [])) if node.find(exp.Window) else ""
        rest = f"{group} {f'window {windows}' * bool(windows)}"
        return self._bound_in(node, [f"{context} {rest}" for context in self._contexts[id(select)]])

    def _bound_in(self, node: exp.Expr, contexts: list[str]) -> str:
        """A correlated subquery needs the tables around it too."""
        for context in contexts:
            with suppress(duckdb.Error):
                return str(self._connection.sql(f"select {_sql(node)} {context}").types[0])
        return refuse(node)


def _sources(select: exp.Select) -> str:
    """All side by side, as the condition of a semi join may name both."""
    parts = filter(None, [select.args.get("from_"), *(select.args.get("joins") or [])])
    return ", ".join(_sql(part.this) for part in parts)


def _inner_first(node: exp.Expr) -> Iterator[exp.Expr]:
    """A step comes after all that it may read."""
    for child in sorted(node.iter_expressions(), key=lambda child: not isinstance(child, exp.With)):
        yield from _inner_first(child)
    yield node


def _sql(node: exp.Expr) -> str:
    return node.sql("duckdb", comments=False)

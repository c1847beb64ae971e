"""DuckDB's SQL as Spark's, with the same rows. sqlglot spells it, and the rules mend what it means.

Only what is listed here, or has a rule, is offered. Anything else is refused, as it might differ in silence.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar

import sqlglot
from sqlglot import ErrorLevel, exp
from sqlglot.errors import UnsupportedError

from workbench.spark.binding import Binder
from workbench.spark.resolving import Resolved, refuse

Node = TypeVar("Node", bound=exp.Expr)
Rule = Callable[["Translation", Any], exp.Expr]

RULES: dict[type | str, Rule] = {}  # By the class of a node or, if sqlglot has none for a function, by its name.

_SAME = (
    exp.And, exp.Boolean, exp.Column, exp.CTE, exp.Distinct, exp.Dot, exp.Except, exp.Exists, exp.From, exp.Group,
    exp.Having, exp.Identifier, exp.Is, exp.Join, exp.Limit, exp.Literal, exp.Neg, exp.Not, exp.Null,
    exp.Offset, exp.Or, exp.Order, exp.Ordered, exp.Paren, exp.PropertyEQ, exp.Qualify, exp.Rollup, exp.Select,
    exp.Star, exp.Struct, exp.Subquery, exp.Table, exp.TableAlias, exp.Tuple, exp.Union, exp.Values, exp.Where,
    exp.Window, exp.WindowSpec, exp.With, exp.Abs, exp.Array, exp.DenseRank, exp.Flatten, exp.Lag, exp.Lead, exp.Lower,
    exp.Rank, exp.RowNumber, exp.StartsWith, exp.EndsWith, exp.Upper,
)  # fmt: skip
_NOT_OFFERED = ("by_name", "method", "on", "exclude", "percent", "limit_options", "sample")


def rule(*kinds: type | str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(kinds, function))
        return function

    return register


def spark(template: str, **parts: exp.Expr) -> exp.Expr:
    """Spark's SQL, with an expression for each `:name`."""
    wrapped = {name: exp.paren(one) if isinstance(one, exp.Binary | exp.Unary) else one for name, one in parts.items()}
    return exp.replace_placeholders(_parsed(template), **wrapped)


def call(name: str, *arguments: exp.Expr) -> exp.Expr:
    """A function of Spark's, which sqlglot leaves as it is."""
    return exp.Anonymous(this=name, expressions=[one.copy() for one in arguments])


class Translation:
    """It reads the query's tree, and builds another."""

    def __init__(self, resolved: Resolved, zone: str) -> None:
        self.zone, self.binder = zone, Binder(resolved, zone)
        self.type_of = self.binder.type_of
        self._query = self.of(resolved.query)

    def sql(self, views: Mapping[str, str]) -> str:
        """`views` has Spark's name for each table."""
        query = self._query.copy()
        for table in query.find_all(exp.Table):
            table.set("this", exp.to_identifier(views.get(table.name, table.name)))
        try:
            return query.sql("spark", comments=False, unsupported_level=ErrorLevel.RAISE)
        except UnsupportedError as error:
            refuse(f"This ({error})")

    def of(self, node: exp.Expr) -> exp.Expr:
        if found := RULES.get(node.name.lower() if isinstance(node, exp.Anonymous) else type(node)):
            return found(self, node)
        if type(node) not in _SAME:
            refuse(node)
        return self.copied(node)

    def copied(self, node: Node, **replaced: object) -> Node:
        """The same kind of node, with its parts translated."""
        if any(node.args.get(name) for name in _NOT_OFFERED if name != "on" or not isinstance(node, exp.Join)):
            refuse(node)
        parts = {name: self._part(value) for name, value in node.args.items() if name not in replaced}
        return type(node)(**parts | replaced)

    def _part(self, value: object) -> object:
        if isinstance(value, list):
            return list(map(self._part, value))
        return self.of(value) if isinstance(value, exp.Expr) else value


@rule(exp.Intersect)
def _intersect(translation: Translation, node: exp.Intersect) -> exp.Expr:
    if not node.args.get("distinct"):  # Sail keeps too many of a row.
        refuse("INTERSECT ALL")
    return translation.copied(node)


@rule(exp.Select)
def _select(translation: Translation, node: exp.Select) -> exp.Expr:
    """QUALIFY, and the keys of an order, become columns of an inner SELECT. sqlglot's own way loses the order."""
    if sum(found.parent_select is node for found in node.find_all(exp.Explode)) > 1:
        refuse("More than one `unnest` in a SELECT")
    select: exp.Select = translation.copied(node)
    outputs = [exp.column(name, quoted=True) for name in select.named_selects]
    columns = {one.unalias(): column for one, column in zip(select.selects, outputs, strict=True)}
    columns = {value: column for value, column in columns.items() if outputs.count(column) == 1}
    hidden = []
    for number, key in enumerate(order.expressions if (order := select.args.get("order")) else ()):
        if key.this not in outputs:
            hidden += [] if key.this in columns else [exp.alias_(key.this, f"_key{number}")]
            key.set("this", columns.get(key.this, exp.column(f"_key{number}")).copy())
    if not ((condition := select.args.pop("qualify", None)) or hidden):
        return select
    # Two outputs may have one name.
    outer = exp.select(*(exp.alias_(exp.column(f"_out{n}"), one.name, quoted=True) for n, one in enumerate(outputs)))
    values = [exp.alias_(one.unalias(), f"_out{n}") for n, one in enumerate(select.selects)]
    select.set("expressions", [*values, *hidden, *([exp.alias_(condition.this, "_is_kept")] if condition else [])])
    for name in ("with_", "distinct", "order", "limit", "offset"):
        outer.set(name, select.args.pop(name, None))
    return outer.from_(select.subquery("_inner", copy=False)).where("_is_kept" if condition else None)


@cache
def _parsed(template: str) -> exp.Expr:
    return sqlglot.parse_one(template, "spark")

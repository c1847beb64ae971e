"""Make a query say all that DuckDB would take for granted: each name's table, each `*`, and `group by all`."""

from collections.abc import Callable
from typing import NamedTuple, NoReturn

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlglot.optimizer.pushdown_projections import pushdown_projections
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import traverse_scope

from workbench.errors import UsageError

Columns = dict[str, str]  # Each with its type in DuckDB.


class Resolved(NamedTuple):
    query: exp.Query
    tables: dict[str, Columns]  # Those that it reads, each with only the columns that it needs.


def refuse(what: str | exp.Expr, advice: str = "") -> NoReturn:
    shown = what if isinstance(what, str) else f"`{what.sql('duckdb', comments=False).replace(chr(34), '')[:80]}`"
    raise UsageError(
        f"{shown} is not offered on Spark, where it might give other rows. {advice or 'Leave out --engine.'}"
    )


def resolve(sql: str, columns_of: Callable[[str], Columns]) -> Resolved:
    """A table in the result has its whole name, such as `staging.rated_spend`, as one identifier."""
    try:
        query, *more = (one for one in sqlglot.parse(sql, "duckdb") if one and not isinstance(one, exp.Semicolon))
        if more or not isinstance(query, exp.Query):
            refuse("Anything but one SELECT")
        for found in query.find_all(exp.Table, exp.Pivot, exp.Columns, exp.With):
            if found.args.get("recursive") or not isinstance(found.this or found, exp.Identifier | exp.With):
                refuse(found)
        tables = {name: columns_of(name) for name in _name_tables(normalize_identifiers(query, dialect="duckdb"))}
        schema: dict[str, object] = {f'"{name}"': dict.fromkeys(columns, "UNKNOWN") for name, columns in tables.items()}
        query = qualify(query, dialect="duckdb", schema=schema)
        for select in query.find_all(exp.Select, exp.SetOperation):
            _spell_out(select)
        query = pushdown_projections(query)
    except (SqlglotError, ValueError) as error:
        if isinstance(error, UsageError):
            raise
        raise UsageError(f"The query cannot be translated for Spark: {str(error).partition('. Line')[0]}.") from None
    return Resolved(query, _needed(query, tables))


def aggregates_in(node: exp.Expr) -> bool:
    """Whether it makes its own SELECT a grouped one."""
    for found in node.walk(prune=lambda inner: isinstance(inner, exp.Query)):
        if isinstance(found, exp.AggFunc) or (isinstance(found, exp.Anonymous) and found.name == "weighted_avg"):
            call: exp.Expr = found
            while isinstance(call.parent, exp.Filter | exp.IgnoreNulls) and call.arg_key == "this":
                call = call.parent
            if not (isinstance(call.parent, exp.Window) and call.arg_key == "this"):
                return True
    return False


def _name_tables(query: exp.Expr) -> set[str]:
    """sqlglot moves every step to the top, so each gets a name that no other has."""
    steps = {id(step): f"_step{number}" for number, step in enumerate(query.find_all(exp.CTE))}
    names: dict[int, tuple[exp.Table, str]] = {}
    for scope in traverse_scope(query):
        for table in scope.tables:
            source = None if table.db else scope.cte_sources.get(table.name)
            step = source and source.expression.find_ancestor(exp.CTE)
            names[id(table)] = table, steps[id(step)] if step else ".".join(part.name for part in table.parts)
    for table, name in names.values():
        table.set("alias", table.args.get("alias") or exp.TableAlias(this=table.this))
        table.set("this", exp.to_identifier(name, quoted=True))
        table.set("db", None)
        table.set("catalog", None)
    for step in query.find_all(exp.CTE):
        step.args["alias"].set("this", exp.to_identifier(steps[id(step)], quoted=True))
        step.set("materialized", None)
    return {name for _, name in names.values()} - {*steps.values()}


def _spell_out(query: exp.Query) -> None:
    values = {one.alias_or_name: one.unalias() for one in query.selects}
    if (group := query.args.get("group")) and group.args.get("all"):
        keys = [one.unalias().copy() for one in query.selects if one.find(exp.Column) and not aggregates_in(one)]
        query.set("group", exp.Group(expressions=keys) if keys else None)
    if not (order := query.args.get("order")):
        return
    if isinstance((first := order.expressions[0]).this, exp.Var):  # By all.
        places = map(exp.Literal.number, range(1, len(query.selects) + 1))
        order.set("expressions", [exp.Ordered(**first.args | {"this": place}) for place in places])
    for key in order.expressions if isinstance(query, exp.Select) else ():
        if key.this.is_int:
            key.set("this", query.selects[key.this.to_py() - 1].unalias().copy())
        elif not isinstance(key.this, exp.Column):
            for column in [one for one in key.find_all(exp.Column) if not one.table and one.name in values]:
                column.replace(exp.paren(values[column.name]))


def _needed(query: exp.Expr, tables: dict[str, Columns]) -> dict[str, Columns]:
    read = [table for table in query.find_all(exp.Table) if table.name in tables]
    used = {(column.table, column.name) for column in query.find_all(exp.Column)}
    needed: dict[str, Columns] = {}
    for table in read:
        if table.alias_column_names:
            refuse(table.args["alias"])
        needed.setdefault(table.name, {}).update(
            (name, kind) for name, kind in tables[table.name].items() if (table.alias, name) in used
        )
    return needed

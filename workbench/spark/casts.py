"""Conversions, written or implied. Spark's session is in UTC, and a time without a zone is held as that time in UTC."""

import re

from sqlglot import exp

from workbench.spark.resolving import refuse
from workbench.spark.translating import Translation, call, rule, spark

ZONED, LOCAL = "TIMESTAMP WITH TIME ZONE", "TIMESTAMP"
TIMES = (ZONED, LOCAL, "DATE")
FLOATS = ("DOUBLE", "FLOAT")

_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.NullSafeEQ, exp.NullSafeNEQ)


def is_integer(kind: str) -> bool:
    return kind.endswith("INT") or kind == "INTEGER"


def is_number(kind: str) -> bool:
    return is_integer(kind) or kind in FLOATS or bool(digits_of(kind))


def digits_of(kind: str) -> tuple[int, int] | None:
    found = re.fullmatch(r"DECIMAL\((\d+),(\d+)\)", kind)
    return (int(found[1]), int(found[2])) if found else None


def moment(translation: Translation, node: exp.Expr, kind: str | None = None) -> exp.Expr | None:
    """A date or time that reads no column, such as `now() - interval 7 days`, is worked out here."""
    if (
        node.find(exp.Column, exp.AggFunc, exp.Query, exp.Null)
        or (kind := kind or translation.type_of(node)) not in TIMES
    ):
        return None
    value = translation.binder.value_of(node, f"epoch_us(cast({{}} as {kind}))")
    instant = spark(f"timestamp_micros(cast({value} as bigint))")
    return spark("cast(:x as date)", x=instant) if kind == "DATE" else instant


def converted(translation: Translation, node: exp.Expr, kind: str) -> exp.Expr:
    """As DuckDB would make it that type."""
    if isinstance(node, exp.Null):
        return exp.Null()
    if kind in TIMES and (constant := moment(translation, node, kind)):
        return constant
    if isinstance(node, exp.Array) and not node.expressions:
        return exp.cast(node, kind, dialect="duckdb")
    own, value = translation.type_of(node), translation.of(node)
    if own == kind:
        return value
    if own in TIMES and kind in TIMES:
        value = local(value, translation.zone) if own == ZONED else value
        value = spark(f"cast(:x as {'date' if kind == 'DATE' else 'timestamp'})", x=value)
        return zoned(value, translation.zone) if kind == ZONED else value
    if is_number(kind) and (is_number(own) or own in ("BOOLEAN", "VARCHAR")):
        return _number(value, own, kind)
    is_spelled_alike = kind == "VARCHAR" and (is_integer(own) or own in ("BOOLEAN", "DATE"))
    if is_spelled_alike or (own, kind) == ("VARCHAR", "DATE") or (kind == "BOOLEAN" and is_integer(own)):
        return spark(f"cast(:x as {kind.replace('VARCHAR', 'string')})", x=value)
    return refuse(f"Turning {own} into {kind}")


def local(instant: exp.Expr, zone: str) -> exp.Expr:
    return instant if zone == "UTC" else call("from_utc_timestamp", instant, exp.Literal.string(zone))


def zoned(time: exp.Expr, zone: str) -> exp.Expr:
    """When the clocks go back, two instants have one name. DuckDB takes the later, and Spark would take the earlier."""

    def by_offset(days: int) -> exp.Expr:
        near = spark(f"timestamp_micros(unix_micros(:x) + {days * 86_400_000_000})", x=time)
        template = "timestamp_micros(unix_micros(:x) - (unix_micros(:there) - unix_micros(:near)))"
        return spark(template, x=time, there=local(near, zone), near=near)

    later = by_offset(1)
    choice = spark(
        "if(:name = :x, :later, :earlier)", name=local(later, zone), x=time, later=later, earlier=by_offset(-1)
    )
    return time if zone == "UTC" else choice


def _number(value: exp.Expr, own: str, kind: str) -> exp.Expr:
    """Spark cuts a fraction off, and takes a float's shortest spelling for its value. DuckDB rounds the value."""
    if is_integer(kind):
        rounded = call("bround", value) if own in FLOATS else call("round", value) if digits_of(own) else value
        return spark("cast(:x as bigint)", x=rounded)
    if (digits := digits_of(kind)) and own in FLOATS:
        whole = f"cast(round(:x * 1e{digits[1]}) as decimal({min(digits[0], 30)}, 0))"
        return spark(f"cast({whole} * {10 ** -digits[1]:.{digits[1]}f} as {kind})", x=value)
    return spark(f"cast(:x as {kind})", x=value)


@rule(exp.Cast)
def _cast(translation: Translation, node: exp.Cast) -> exp.Expr:
    kind = translation.type_of(node)
    if isinstance(node.this, exp.Null):
        name = "timestamp" if kind in (ZONED, LOCAL) else "bigint" if is_integer(kind) else kind
        return exp.cast(exp.Null(), name, dialect="duckdb" if name == kind else "spark")
    return converted(translation, node.this, kind)


@rule(*_COMPARISONS, exp.Between, exp.In, exp.Nullif)
def _comparison(translation: Translation, node: exp.Expr) -> exp.Expr:
    names = [name for name in ("this", "expression", "low", "high") if node.args.get(name)]
    operands = [*(node.args[name] for name in names), *node.expressions]
    kinds = {translation.type_of(one) for one in operands if not isinstance(one, exp.Null)}
    if query := node.args.get("query"):
        if ZONED in (both := {*kinds, translation.type_of(query)}) and len(both) > 1:
            refuse(node)
        if not _is_plain_filter(node):
            refuse(node, "There, write it with EXISTS.")
    elif len(kinds) > 1 and (common := next((kind for kind in (*TIMES, *FLOATS) if kind in kinds), None)):
        values = [converted(translation, one, common) for one in operands]
        listed = {"expressions": values[len(names) :]} if node.expressions else {}
        return type(node)(**node.args | dict(zip(names, values, strict=False)) | listed)
    elif "VARCHAR" in kinds and len(kinds) > 1:
        refuse(node, "Compare text with text.")
    return translation.copied(node)


def _is_plain_filter(node: exp.Expr) -> bool:
    """Sail takes `IN (SELECT …)` for false where it is null, unless its negation is a whole condition of a filter."""
    above = node.parent
    while isinstance(above, exp.Paren):
        above = above.parent
    if is_negated := isinstance(above, exp.Not):
        above = above and above.parent
    while isinstance(above, exp.And | exp.Paren) or (isinstance(above, exp.Or) and not is_negated):
        above = above.parent
    return isinstance(above, exp.Where | exp.Having | exp.Join)


@rule(exp.Coalesce, exp.Greatest, exp.Least)
def _choice(translation: Translation, node: exp.Func) -> exp.Expr:
    kind = translation.type_of(node)
    values = [converted(translation, one, kind) for one in (node.this, *node.expressions)]
    return call(node.key, *values) if len(values) > 1 else values[0]


@rule(exp.If, exp.Case)
def _case(translation: Translation, node: exp.If | exp.Case) -> exp.Expr:
    kind, is_case = translation.type_of(node), isinstance(node, exp.Case)
    case = exp.Case(this=translation.of(node.this) if is_case and node.this else None)
    for branch in node.args["ifs"] if is_case else [node]:
        case = case.when(translation.of(branch.this), converted(translation, branch.args["true"], kind))
    default = node.args.get("default" if is_case else "false")
    return case.else_(converted(translation, default, kind)) if default else case


@rule(exp.Alias)
def _output(translation: Translation, node: exp.Alias) -> exp.Expr:
    """Each side of a union takes the whole's types. Sail would take those of the first."""
    union, above = None, node.parent and node.parent.parent
    while isinstance(above, exp.SetOperation | exp.Subquery):
        union, above = above if isinstance(above, exp.SetOperation) else union, above.parent
    if not union:
        return translation.copied(node)
    kind = translation.binder.types_of(union)[node.index or 0]
    return exp.alias_(converted(translation, node.this, kind), node.alias, quoted=True)

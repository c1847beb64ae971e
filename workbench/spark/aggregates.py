"""The rules for aggregates. A FILTER goes into the argument, where Spark takes it in a window too."""

from sqlglot import exp

from workbench.spark.casts import converted, digits_of, is_number
from workbench.spark.resolving import refuse
from workbench.spark.translating import Translation, call, rule, spark

_NAMES = {exp.Count: "count", exp.Sum: "sum", exp.Min: "min", exp.Max: "max", exp.Avg: "avg", exp.CountIf: "sum"}
_NAMES |= {exp.LogicalAnd: "bool_and", exp.LogicalOr: "bool_or", exp.AnyValue: "min", exp.Stddev: "stddev_samp"}


@rule(exp.Filter)
def _filter(translation: Translation, node: exp.Filter) -> exp.Expr:
    return translation.of(node.this)


@rule(exp.IgnoreNulls)
def _ignoring(translation: Translation, node: exp.IgnoreNulls) -> exp.Expr:
    """sqlglot reads this into `any_value`."""
    return translation.of(node.this) if isinstance(node.this, exp.AnyValue) else refuse(node)


@rule(*_NAMES)
def _simple(translation: Translation, node: exp.AggFunc) -> exp.Expr:
    is_distinct, argument = isinstance(node.this, exp.Distinct), node.this
    if node.expressions or (is_distinct and len(argument.expressions) > 1):
        refuse(node)
    argument = argument.expressions[0] if is_distinct else argument
    if argument is None or isinstance(argument, exp.Star):
        value: exp.Expr = exp.Literal.number(1)
    elif isinstance(node, exp.Avg | exp.Stddev):
        value = converted(translation, argument, "DOUBLE")
    elif isinstance(node, exp.Sum | exp.CountIf) and not is_number(translation.type_of(argument)):
        value = converted(translation, argument, "BIGINT")
    else:
        value = translation.of(argument)
    value = _filtered(translation, node, value)
    return call(_NAMES[type(node)], exp.Distinct(expressions=[value]) if is_distinct else value)


@rule("weighted_avg")
def _weighted(translation: Translation, node: exp.Anonymous) -> exp.Expr:
    _require_plain(node)
    value, weight = (_filtered(translation, node, converted(translation, one, "DOUBLE")) for one in node.expressions)
    return spark("(sum(:x * :w) / sum(if(:x is null, 0, :w)))", x=value, w=weight)


@rule(exp.Median, exp.PercentileCont, exp.PercentileDisc)
def _quantile(translation: Translation, node: exp.AggFunc) -> exp.Expr:
    _require_plain(node)
    share, kind = node.expression or exp.Literal.number("0.5"), translation.type_of(node.this)
    if not (isinstance(share, exp.Literal) and share.is_number and is_number(kind)):
        refuse(node)
    if isinstance(node, exp.PercentileDisc):
        values = call("sort_array", call("collect_list", _filtered(translation, node, translation.of(node.this))))
        place = spark("cast(greatest(ceil(:count * :share), 1) as int)", count=call("array_size", values), share=share)
        return call("try_element_at", values, place)
    if digits_of(kind):
        refuse(node, "Cast it to double first.")
    return call("percentile", _filtered(translation, node, converted(translation, node.this, "DOUBLE")), share)


@rule(exp.ArgMin, exp.ArgMax)
def _chosen(translation: Translation, node: exp.AggFunc) -> exp.Expr:
    """DuckDB passes over a row whose value is null, and sorts a null within a tuple last."""
    if node.args.get("count"):
        refuse(node)
    value, by = translation.of(node.this), node.expression
    parts = by.expressions if isinstance(by, exp.Tuple) else []
    keys = [one for part in parts for one in _nulls_last(translation.of(part))]
    key = spark("if(:x is null, null, :key)", x=value, key=_record(keys) if keys else translation.of(by))
    return call("min_by" if isinstance(node, exp.ArgMin) else "max_by", value, _filtered(translation, node, key))


@rule(exp.ArrayAgg, exp.GroupConcat)
def _collected(translation: Translation, node: exp.AggFunc) -> exp.Expr:
    """Each value is collected in a record, after its keys. That sorts it, and keeps a null."""
    _require_plain(node)
    order, argument = (node.this.expressions, node.this.this) if isinstance(node.this, exp.Order) else ([], node.this)
    is_distinct, is_text = isinstance(argument, exp.Distinct), isinstance(node, exp.GroupConcat)
    argument = argument.expressions[0] if is_distinct else argument
    if len(ways := {bool(key.args.get("desc")) for key in order}) > 1 or any(key.args["nulls_first"] for key in order):
        refuse(node)
    value = converted(translation, argument, "VARCHAR") if is_text else translation.of(argument)
    keys = [one for key in order for one in _nulls_last(translation.of(key.this), is_descending=True in ways)]
    record = _filtered(translation, node, _record([*keys, value]))
    record = spark("if(:x is null, null, :record)", x=value, record=record) if is_text else record
    records = call("array_distinct", call("collect_list", record)) if is_distinct else call("collect_list", record)
    records = call("sort_array", records, exp.Boolean(this=True not in ways)) if order else records
    values = spark(f"transform(:records, one -> one.field{len(keys)})", records=records)
    if is_text:
        values = call("array_join", values, translation.of(node.args.get("separator") or exp.Literal.string(",")))
    return spark("if(:count > 0, :list, null)", count=call("count", record), list=values)


def _filtered(translation: Translation, node: exp.Expr, value: exp.Expr) -> exp.Expr:
    whole = node.parent if isinstance(node.parent, exp.IgnoreNulls) else node
    if isinstance(whole.parent, exp.Filter) and whole.arg_key == "this":
        return exp.Case().when(translation.of(whole.parent.expression.this), value)
    return value


def _nulls_last(key: exp.Expr, *, is_descending: bool = False) -> tuple[exp.Expr, exp.Expr]:
    return spark(f":x is {'not ' * is_descending}null", x=key), key


def _record(fields: list[exp.Expr]) -> exp.Expr:
    return call(
        "named_struct", *(one for n, field in enumerate(fields) for one in (exp.Literal.string(f"field{n}"), field))
    )


def _require_plain(node: exp.Expr) -> None:
    """What becomes several calls cannot stand before OVER."""
    whole = node.parent if isinstance(node.parent, exp.Filter) else node
    if isinstance(whole.parent, exp.Window) and whole.arg_key == "this":
        refuse(whole.parent)

"""The rules for arithmetic, text, lists and times."""

import re

from sqlglot import exp

from workbench.spark.casts import FLOATS, LOCAL, TIMES, ZONED, converted, is_integer, is_number, local, moment, zoned
from workbench.spark.resolving import refuse
from workbench.spark.translating import Translation, call, rule, spark

_DAYS = "datediff(cast(:x as date), date '1970-01-04')"  # Since a Sunday. Sail's own weekday is wrong on Sundays.
_PARTS = {name: f"{name}(:x)" for name in ("year", "quarter", "month", "day", "hour", "minute")}
_PARTS |= {"dow": f"pmod({_DAYS}, 7)", "isodow": f"pmod({_DAYS} - 1, 7) + 1"}
_PART_OF = {exp.Year: "year", exp.Quarter: "quarter", exp.Month: "month", exp.Day: "day", exp.Hour: "hour"}
_PART_OF |= {exp.Minute: "minute", exp.DayOfWeek: "dow", exp.DayOfWeekIso: "isodow"}
_FORMATS = {"%Y": "yyyy", "%m": "MM", "%d": "dd", "%-d": "d", "%b": "MMM", "%H": "HH", "%M": "mm", "%S": "ss"}


@rule(exp.Add, exp.Sub, exp.Mul, exp.Mod, exp.IntDiv)
def _arithmetic(translation: Translation, node: exp.Binary) -> exp.Expr:
    kind, kinds = translation.type_of(node), (translation.type_of(node.left), translation.type_of(node.right))
    if kind in TIMES and (constant := moment(translation, node)):
        return constant
    if kinds == ("DATE", "DATE"):
        return spark("cast(:x as bigint)", x=call("datediff", translation.of(node.left), translation.of(node.right)))
    if kind == kinds[0] == "DATE":
        days = spark(f"cast({'-' * isinstance(node, exp.Sub)}:x as int)", x=translation.of(node.right))
        return call("date_add", translation.of(node.left), days)
    if not all(map(is_number, kinds)) or (isinstance(node, exp.IntDiv | exp.Mod) and not is_integer(kind)):
        refuse(node)
    left, right = (
        converted(translation, one, kind) if kind in FLOATS else translation.of(one) for one in (node.left, node.right)
    )
    if kind == "HUGEINT" and isinstance(node, exp.Mul):  # A product of sums may pass 64 bits.
        left, right = (spark("cast(:x as decimal(19, 0))", x=one) for one in (left, right))
    if isinstance(node, exp.IntDiv | exp.Mod):
        return spark(f"(:a {'div' if isinstance(node, exp.IntDiv) else '%'} nullif(:b, 0))", a=left, b=right)
    return type(node)(this=left, expression=right)


@rule(exp.Div)
def _division(translation: Translation, node: exp.Div) -> exp.Expr:
    """In DuckDB it is always of floats, and by zero it gives infinity."""
    left, right = (converted(translation, one, "DOUBLE") for one in (node.left, node.right))
    if node.right.is_number and node.right.to_py():
        return spark("(:a / :b)", a=left, b=right)
    return spark("if(:b = 0, :a * cast('Infinity' as double), :a / nullif(:b, 0))", a=left, b=right)


@rule(exp.Round)
def _round(translation: Translation, node: exp.Round) -> exp.Expr:
    places, value = node.args.get("decimals") or exp.Literal.number(0), translation.of(node.this)
    if not (isinstance(places, exp.Literal) and places.is_int):
        refuse(node)
    if translation.type_of(node) in FLOATS:
        return spark(f"(round(:x * 1e{places.name}) / 1e{places.name})", x=value)
    return call("round", value, places)


@rule(exp.Floor, exp.Ceil)
def _whole(translation: Translation, node: exp.Func) -> exp.Expr:
    value = call(node.key, translation.of(node.this))
    return spark("cast(:x as double)", x=value) if translation.type_of(node) in FLOATS else value


@rule(exp.Concat, exp.ConcatWs, exp.DPipe)
def _joined(translation: Translation, node: exp.Expr) -> exp.Expr:
    if translation.type_of(node) != "VARCHAR":
        refuse(node)
    parts = [converted(translation, one, "VARCHAR") for one in node.expressions or (node.this, node.expression)]
    if isinstance(node, exp.DPipe):
        return call("concat", *parts)
    return call("concat_ws", *[exp.Literal.string("")] * (not isinstance(node, exp.ConcatWs)), *parts)


@rule(exp.Like, exp.ILike)
def _like(translation: Translation, node: exp.Binary) -> exp.Expr:
    """Only in Spark does a backslash escape."""
    if not node.right.is_string:
        refuse(node)
    pattern = exp.Literal.string(node.right.name.replace("\\", "\\\\"))
    return translation.copied(node, expression=pattern)


@rule(exp.Substring, exp.Left)
def _substring(translation: Translation, node: exp.Func) -> exp.Expr:
    numbers = [exp.Literal.number(1), node.expression] if isinstance(node, exp.Left) else [*node.iter_expressions()][1:]
    if not all(isinstance(one, exp.Literal) and one.is_int and one.to_py() for one in numbers):
        refuse(node, "Give it numbers from 1.")
    return call("substring", translation.of(node.this), *numbers)


@rule(exp.Length)
def _length(translation: Translation, node: exp.Length) -> exp.Expr:
    name = {"VARCHAR": "char_length"}.get(kind := translation.type_of(node.this), "array_size" * kind.endswith("]"))
    return spark("cast(:x as bigint)", x=call(name or refuse(node), translation.of(node.this)))


@rule(exp.Contains)
def _contains(translation: Translation, node: exp.Contains) -> exp.Expr:
    if translation.type_of(node.this) != "VARCHAR":
        refuse(node)
    return call("contains", translation.of(node.this), translation.of(node.expression))


@rule(exp.Explode)
def _unnest(translation: Translation, node: exp.Explode) -> exp.Expr:
    if node.expressions or not translation.type_of(node.this).endswith("]"):
        refuse(node)
    return call("explode", translation.of(node.this))


@rule(exp.ArraySort)
def _sorted(translation: Translation, node: exp.ArraySort) -> exp.Expr:
    if node.expression or node.args.get("nulls_first", exp.false()) != exp.false():
        refuse(node)
    return call("array_sort", translation.of(node.this))


@rule("list_extract")
def _element(translation: Translation, node: exp.Anonymous) -> exp.Expr:
    values, place = map(translation.of, node.expressions)
    return call("try_element_at", values, spark("cast(nullif(:x, 0) as int)", x=place))


@rule(exp.CurrentDate, exp.CurrentTimestamp, "now", "today")
def _now(translation: Translation, node: exp.Expr) -> exp.Expr:
    return moment(translation, node) or refuse(node)


@rule(exp.AtTimeZone)
def _in_zone(translation: Translation, node: exp.AtTimeZone) -> exp.Expr:
    if not (zone := node.args["zone"]).is_string or (kind := translation.type_of(node.this)) not in (ZONED, LOCAL):
        refuse(node)
    return (local if kind == ZONED else zoned)(translation.of(node.this), zone.name)


@rule(*_PART_OF, exp.Extract)
def _part(translation: Translation, node: exp.Func) -> exp.Expr:
    name, time = (
        (node.name.lower(), node.expression) if isinstance(node, exp.Extract) else (_PART_OF[type(node)], node.this)
    )
    if name not in _PARTS:
        refuse(node)
    return spark(f"cast({_PARTS[name]} as bigint)", x=converted(translation, time, LOCAL))


@rule(exp.TimestampTrunc, exp.DateTrunc)
def _truncated(translation: Translation, node: exp.Func) -> exp.Expr:
    if (unit := node.text("unit").lower()) not in ("year", "quarter", "month", "week", "day", "hour", "minute"):
        refuse(node)
    start = call("date_trunc", exp.Literal.string(unit), converted(translation, node.this, LOCAL))
    return zoned(start, translation.zone) if translation.type_of(node) == ZONED else start


@rule(exp.TimeToStr)
def _formatted(translation: Translation, node: exp.TimeToStr) -> exp.Expr:
    pieces, time = re.split(r"(%-?.)", node.text("format")), converted(translation, node.this, LOCAL)
    if not node.args["format"].is_string or {*pieces[1::2]} - _FORMATS.keys():
        refuse(node)
    parts = (
        call("date_format", time, exp.Literal.string(_FORMATS[piece])) if number % 2 else exp.Literal.string(piece)
        for number, piece in enumerate(pieces)
    )
    return call("concat", *parts)


@rule(exp.TimeToUnix, "epoch_us")
def _epoch(translation: Translation, node: exp.Func) -> exp.Expr:
    time = (node.expressions[0] if isinstance(node, exp.Anonymous) else node.this).unnest()
    is_span = isinstance(time, exp.Sub) and translation.type_of(time.left) == translation.type_of(time.right) == ZONED
    if not is_span and translation.type_of(time) not in TIMES:
        refuse(node)
    ends = [time.left, time.right] if is_span else [time]
    first, *last = (spark("unix_micros(cast(:x as timestamp))", x=translation.of(end)) for end in ends)
    micros = spark("(:a - :b)", a=first, b=last[0]) if last else first
    return micros if isinstance(node, exp.Anonymous) else spark("(cast(:x as double) / 1e6)", x=micros)


@rule("make_timestamptz")
def _from_micros(translation: Translation, node: exp.Anonymous) -> exp.Expr:
    if len(node.expressions) != 1:
        refuse(node)
    return call("timestamp_micros", translation.of(node.expressions[0]))

"""The SQL by which a team's copies count once, as PostgreSQL's views. It knows only what those files use."""

import sqlglot
from sqlglot import ErrorLevel, exp
from sqlglot.optimizer.qualify import qualify

Known = dict[str, list[str]]  # The columns of each table, by a name such as `pushed.requests`.


def view_of(query: str, known: Known, names: dict[str, str]) -> tuple[str, list[str]]:
    """Its SQL and its columns. `names` has PostgreSQL's for each table."""
    schema: dict[str, dict[str, object]] = {}
    for name, columns in known.items():
        schema.setdefault(name.partition(".")[0], {})[name.partition(".")[2]] = dict.fromkeys(columns, "UNKNOWN")
    tree = qualify(sqlglot.parse_one(query, "duckdb"), dialect="duckdb", schema=dict(schema))
    assert isinstance(tree, exp.Query)
    columns = tree.named_selects
    for node in reversed(list(tree.walk())):
        if isinstance(node, exp.Table) and node.db:
            node.set("this", exp.to_identifier(names[f"{node.db}.{node.name}"]))
            node.set("db", None)
        elif replacement := _rewritten(node):
            node.replace(replacement)
    return tree.sql("postgres", comments=False, unsupported_level=ErrorLevel.RAISE), columns


def _rewritten(node: exp.Expr) -> exp.Expr | None:
    """Or it is changed in place."""
    match node:
        case exp.Select() if node.args.get("group") and node.args["group"].args.get("all"):
            places = (n for n, one in enumerate(node.selects, 1) if not one.find(exp.AggFunc))
            node.set("group", exp.Group(expressions=list(map(exp.Literal.number, places))))
        case exp.Union() if node.args.pop("by_name", None):
            by_name = {one.alias_or_name: one for one in node.right.selects}
            node.right.set("expressions", [by_name.get(name, exp.Null()) for name in node.left.named_selects])
        case exp.Column() if isinstance(node.find_ancestor(exp.Window, exp.Qualify), exp.Qualify):
            node.set("table", None)  # The condition moves to an outer query.
        case exp.Struct():
            pairs = (one for field in node.expressions for one in (exp.Literal.string(field.name), field.expression))
            return exp.Anonymous(this="jsonb_build_object", expressions=list(pairs))
        case exp.ArgMax():
            return _sql("(array_agg(:a order by :b desc nulls last))[1]", a=node.this, b=node.expression)
        case exp.RegexpExtract():  # Of its only group.
            return _sql("substring(:a from :b)", a=node.this, b=node.expression)
        case exp.IntDiv():
            return exp.Anonymous(this="div", expressions=[node.left, node.right])
        case exp.Anonymous(name="epoch_us"):
            return _sql("(extract(epoch from :a) * 1000000)", a=node.expressions[0])
        case exp.Anonymous(name="make_timestamptz"):
            return _sql("to_timestamp((:a) / 1000000)", a=node.expressions[0])
    return None


def _sql(template: str, **parts: exp.Expr) -> exp.Expr:
    return exp.replace_placeholders(sqlglot.parse_one(template, "postgres"), **parts)

"""Hand a query's result to Polars."""

import re

from workbench.tables.engine import duckdb

_NOT_IN_POLARS = re.compile(r"\b(INTERVAL|UNION|BIT|BIGNUM|VARIANT|GEOMETRY|TIME WITH TIME ZONE)\b")


def for_polars(relation: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """Give repeated column names a suffix each, and turn the types that Polars lacks into text."""
    relation = relation.project("*")
    lacking = [bool(_NOT_IN_POLARS.search(str(kind))) for kind in relation.types]
    if not any(lacking):
        return relation
    columns = (
        duckdb.SQLExpression(f"#{position}{'::varchar' if is_lacking else ''}").alias(name)
        for position, (name, is_lacking) in enumerate(zip(relation.columns, lacking, strict=True), 1)
    )
    return relation.project(*columns)

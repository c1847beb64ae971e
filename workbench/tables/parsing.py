"""What a query reads, by DuckDB's own parse of it."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from workbench.errors import UsageError
from workbench.sqltext import ascii_lower, literal
from workbench.tables.engine import duckdb


class Parse(NamedTuple):
    syntax_error: str | None
    select_count: int  # 0 if any statement is not a SELECT.
    tables: set[str]  # In lower case. The names of steps are among them.
    steps: set[str]
    table_functions: set[str]
    functions: set[str]
    lists_catalog: bool  # As SHOW TABLES does.


def parse(connection: duckdb.DuckDBPyConnection, query: str) -> Parse:
    ((serialized,),) = connection.execute(f"select json_serialize_sql({literal(query)})").fetchall()
    nodes: list[dict[str, Any]] = []

    def note(node: dict[str, Any]) -> dict[str, Any]:
        nodes.append(node)
        return node

    try:
        tree = json.loads(serialized, object_hook=note)
    except RecursionError:
        raise UsageError("The query is nested too deeply.") from None

    def of_type(kind: str) -> Iterator[dict[str, Any]]:
        return (node for node in nodes if node.get("type") == kind)

    paths = ([node["catalog_name"], node["schema_name"], node["table_name"]] for node in of_type("BASE_TABLE"))
    return Parse(
        tree["error_message"] if tree.get("error_type") == "parser" else None,
        len(tree.get("statements", [])),
        {ascii_lower(".".join(filter(None, path))) for path in paths},
        {ascii_lower(entry["key"]) for node in nodes for entry in node.get("cte_map", {}).get("map", [])},
        {node["function"].get("function_name", "").lower() for node in of_type("TABLE_FUNCTION")},
        {node["function_name"].lower() for node in nodes if "function_name" in node},
        any(not node.get("query") for node in of_type("SHOW_REF")),
    )

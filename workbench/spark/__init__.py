"""Run our SQL on Spark, through Spark Connect. Its modules need the extra `spark`."""

import re

from workbench.errors import UsageError
from workbench.extras import require_extra


def parse_address(given: str) -> str | None:
    """As Spark's client takes it. None stands for DuckDB."""
    if (given := given.strip()).lower() == "duckdb":
        return None
    found = re.fullmatch(r"(?i)sc://([\w.-]+|\[[\da-f:]+\])(?::(\d{1,5}))?/?((?:;[\w-]+=[^;\s]*)*);?", given)
    if not found or int(found[2] or 0) > 65535:  # It is not quoted, as it may hold a token.
        raise UsageError("An engine is duckdb, or a Spark Connect server such as sc://HOST:15002/;use_ssl=true.")
    require_extra("spark")
    return f"sc://{found[1]}:{found[2] or 15002}/{found[3]}"

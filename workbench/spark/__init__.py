"""Run our SQL on Spark, through Spark Connect. Its modules need the extra `spark`."""

import re

from workbench.addresses import is_loopback
from workbench.errors import UsageError
from workbench.extras import require_extra


def parse_address(given: str) -> str | None:
    """As Spark's client takes it. None stands for DuckDB."""
    if (given := given.strip()).lower() == "duckdb":
        return None
    found = re.fullmatch(r"(?i)sc://([\w.-]+|\[[\da-f:]+\])(?::(\d{1,5}))?/?((?:;[\w-]+=[^;\s]*)*);?", given)
    if not found or int(found[2] or 0) > 65535:  # It is not quoted, as it may hold a token.
        raise UsageError("An engine is duckdb, or a Spark Connect server such as sc://HOST:15002/;use_ssl=true.")
    if not (is_loopback(found[1].strip("[]")) or re.search(r";(use_ssl|token)=", found[3])):
        raise UsageError(f"Rows would go to {found[1]} in clear. Add /;use_ssl=true, or /;use_ssl=false if they may.")
    require_extra("spark")
    return f"sc://{found[1]}:{found[2] or 15002}/{found[3]}"

"""The public tables and their descriptions, which stand at the top of each file in `queries/`."""

import re
from typing import NamedTuple

from workbench.sqltext import query_file

PUBLIC_TABLES = ("requests", "spend", "sessions", "messages", "tool_calls", "file_edits", "prices", "sources")


class Table(NamedTuple):
    name: str
    description: str
    columns: dict[str, str]


def describe(name: str) -> Table:
    text = query_file(name)
    return Table(
        name, text.partition("\n")[0].removeprefix("-- "), dict(re.findall(r"(?m)^-- ([a-z0-9_]+): (.+)$", text))
    )

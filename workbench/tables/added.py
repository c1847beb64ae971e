"""The queries of plugins and of the user's own folder. Each is a table, which joins a query as one of its steps."""

import re
from graphlib import CycleError, TopologicalSorter

from workbench.errors import WorkbenchError
from workbench.sqltext import with_steps
from workbench.tables.schema import PUBLIC_TABLES

_READ = re.compile(r"(?i)\b(?:from|join)\s+([a-z]\w*)\b(?![.(])")
_STEP = re.compile(r"(?i)\b(\w+)\s+as\s+(?:materialized\s+)?\(")


def added_queries() -> dict[str, str]:
    from workbench.extensions import added

    texts = {name: path.read_text(encoding="utf-8-sig", errors="replace") for name, path in added("queries").items()}
    return {name: text.strip().removesuffix(";") for name, text in texts.items() if name not in PUBLIC_TABLES}


def with_added_queries(query: str) -> str:
    if not (wanted := _unknown_in(query)) or not (queries := added_queries()):
        return query
    needs: dict[str, set[str]] = {}
    while names := (wanted & queries.keys()) - needs.keys():
        needs |= {name: _unknown_in(queries[name]) & queries.keys() for name in names}
        wanted = wanted.union(*needs.values())
    try:
        return with_steps(query, {name: queries[name] for name in TopologicalSorter(needs).static_order()})
    except CycleError as error:
        raise WorkbenchError(f"These queries read each other: {', '.join(error.args[1])}.") from None


def _unknown_in(query: str) -> set[str]:
    """Our own queries have none, and so do not look for plugins."""
    code = re.sub(r"--.*", "", query).lower()
    return set(_READ.findall(code)) - {*PUBLIC_TABLES, *_STEP.findall(code)}

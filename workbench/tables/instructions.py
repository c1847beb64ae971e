"""Instruction files as DuckDB sees them."""

from pathlib import Path

from workbench.readers.contract import Root
from workbench.sqltext import columns_of_struct, rows_as_sql

TABLES = ("instructions", "instruction_revisions")


def queries(tables: list[str], roots: list[Root], projects: list[str], snapshots: Path) -> dict[str, str]:
    """The SQL of `stored.TABLE` for each."""
    from workbench.instructions.files import Instruction, measured
    from workbench.instructions.revisions import Revision, revisions_of, take_snapshots

    found, made = take_snapshots(roots, projects, snapshots), {}
    if "instructions" in tables:
        made["stored.instructions"] = rows_as_sql(columns_of_struct(Instruction), list(map(measured, found)))
    if "instruction_revisions" in tables:
        made["stored.instruction_revisions"] = rows_as_sql(columns_of_struct(Revision), revisions_of(found, snapshots))
    return made

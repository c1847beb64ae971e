"""DuckDB's compiled module. Its `duckdb` package only re-exports that, and takes 60 ms more to import."""

import os
from pathlib import Path

import _duckdb as duckdb

from workbench.files import unique_name

__all__ = ["connect", "duckdb"]

_SCHEMAS = ("archived", "given", "once", "pushed", "staging", "stored", "working")


def connect(archive: Path) -> duckdb.DuckDBPyConnection:
    """An empty database in memory, which loads nothing by itself."""
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": str(archive / f"spill-{os.getpid()}-{unique_name()}"),
        }
    )
    connection.execute("set parquet_metadata_cache = true; set enable_progress_bar = false")
    connection.execute("".join(f"create schema {name};" for name in _SCHEMAS))
    return connection

"""DuckDB's compiled module. Its `duckdb` package only re-exports that, and takes 60 ms more to import."""

import _duckdb as duckdb

__all__ = ["duckdb"]

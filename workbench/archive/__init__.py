"""Immutable Parquet segments, and the SQLite catalog that says which of them count."""

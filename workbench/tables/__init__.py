"""DuckDB over the archive: the tables of `queries/`, their descriptions, and the guard for other people's SQL."""

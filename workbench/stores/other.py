"""Any other SQLite file, for ad-hoc SQL."""

from pathlib import Path

from workbench.readers.databases import DatabaseReader
from workbench.readers.sqlite import Database


class Other(DatabaseReader):
    name = "sqlite"
    signatures = ({},)
    holds_sessions = False

    def claims_database(self, database: Database) -> bool:
        return False

    def store_name(self, path: Path) -> str:
        return path.stem


KIND = Other()

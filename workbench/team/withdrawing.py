"""Take some sessions from another origin's files. If that one's archive lives on, it can still push."""

import shutil
from pathlib import Path

import msgspec
from msgspec.structs import replace

from workbench.errors import WorkbenchError
from workbench.files import private_folder, unique_name
from workbench.sqltext import literal, read_parquet
from workbench.tables.engine import duckdb
from workbench.team import layout
from workbench.team.allowed import tables_of
from workbench.team.layout import Part
from workbench.team.origins import Unwanted
from workbench.team.targets import Target


def token_of(target: Target, origin: str) -> str | None:
    """That of its last push."""
    content = target.read(layout.manifest_name(origin))
    return None if content is None else layout.parse_manifest(content, origin).token


def withdraw(target: Target, drafts: Path, origin: str, unwanted: Unwanted) -> None:
    if (content := target.read(name := layout.manifest_name(origin))) is None:
        return
    old = layout.parse_manifest(content, origin)
    try:
        parts = [_without(target, drafts, origin, part, unwanted[part.layer]) for part in old.parts]
    finally:
        shutil.rmtree(drafts, ignore_errors=True)
    rejected = [one for one in old.rejected if one.session_id not in unwanted[one.layer]]
    new = replace(
        old, parts=[one for one in parts if one.files], rejected=rejected, key="", forgotten=old.forgotten + 1
    )
    if (parts, rejected) != (old.parts, old.rejected) and not target.swap(name, content, msgspec.json.encode(new)):
        raise WorkbenchError(f"{target.address}/{name} has just changed. Push again.")
    for table in (table for layer, sessions in unwanted.items() if sessions for table in tables_of(layer)):
        for unlisted in target.files_under(f"{layout.data_folder(origin)}/{table}").keys() - new.files().keys():
            target.delete(unlisted)


def _without(target: Target, drafts: Path, origin: str, part: Part, sessions: list[str]) -> Part:
    if not sessions:
        return part
    files, taken = {}, set()
    with duckdb.connect() as connection:
        connection.execute(f"create table unwanted as select unnest({literal(sessions)}) as session_id")
        for table, file in part.files.items():
            whole, rest = private_folder(drafts) / unique_name(), drafts / unique_name()
            if not target.download(layout.file_name(origin, table, part.month, file[0]), whole):
                continue
            rows = read_parquet([whole])
            found = connection.sql(f"select distinct session_id from {rows} semi join unwanted using (session_id)")
            taken.update(held := found.fetchall())
            if not held:
                files[table] = file
            elif kept := layout.write_file(connection, f"from {rows} anti join unwanted using (session_id)", rest):
                files[table] = kept
                target.upload(rest, layout.file_name(origin, table, part.month, kept[0]))
    return part if files == part.files else replace(part, files=files, version="", sessions=part.sessions - len(taken))

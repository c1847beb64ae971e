"""Take some sessions' text from another origin's files. If that one's archive lives on, it can still push."""

import shutil
from pathlib import Path

import msgspec
from msgspec.structs import replace

from workbench.caches import checksum
from workbench.errors import WorkbenchError
from workbench.files import private_file, unique_name
from workbench.sqltext import literal, read_parquet
from workbench.tables.engine import duckdb
from workbench.team import layout
from workbench.team.allowed import tables_of
from workbench.team.layout import Part
from workbench.team.targets import Target


def withdraw_text(target: Target, drafts: Path, origin: str, sessions: list[str]) -> None:
    if (content := target.read(name := layout.manifest_name(origin))) is None:
        return
    old = layout.parse_manifest(content, origin)
    try:
        parts = [_without(target, drafts, origin, one, sessions) if one.layer == "text" else one for one in old.parts]
    finally:
        shutil.rmtree(drafts, ignore_errors=True)
    new = replace(old, parts=[part for part in parts if part.files], key="", forgotten=old.forgotten + 1)
    if parts != old.parts and not target.swap(name, content, msgspec.json.encode(new)):
        raise WorkbenchError(f"{target.address}/{name} has just changed. Push again.")
    for table in tables_of("text"):
        for unlisted in target.files_under(f"{layout.data_folder(origin)}/{table}").keys() - new.files().keys():
            target.delete(unlisted)


def _without(target: Target, drafts: Path, origin: str, part: Part, sessions: list[str]) -> Part:
    files, taken = {}, set()
    with duckdb.connect() as connection:
        connection.execute(f"create table unwanted as select unnest({literal(sessions)}::text[]) as session_id")
        for table, (digest, size) in part.files.items():
            whole, rest = drafts / unique_name(), private_file(drafts / unique_name())
            if not target.download(layout.file_name(origin, table, part.month, digest), whole):
                continue
            rows = read_parquet([whole])
            found = connection.sql(f"select distinct session_id from {rows} semi join unwanted using (session_id)")
            if not (held := found.fetchall()):
                files[table] = digest, size
                continue
            taken.update(held)
            kept = f"from {rows} anti join unwanted using (session_id)"
            options = "format parquet, compression zstd, use_tmp_file false"
            if connection.execute(f"copy ({kept}) to {literal(rest)} ({options})").fetchall() != [(0,)]:
                files[table] = checksum(rest), rest.stat().st_size
                target.upload(rest, layout.file_name(origin, table, part.month, files[table][0]))
    return part if files == part.files else replace(part, files=files, version="", sessions=part.sessions - len(taken))

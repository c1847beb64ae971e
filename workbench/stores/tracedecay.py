"""tracedecay, once named tokensave: its session and accounting stores, and those of its memory and code graph."""

import os
import zlib
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from workbench.readers.contract import Variables, folder_named
from workbench.readers.records import SourceRank
from workbench.readers.shapes import MAX_DOCUMENT_BYTES, Shape, read_companion
from workbench.readers.sqlite import Database, StoreError, reading
from workbench.regexes import regex
from workbench.sqltext import query_file
from workbench.stores import hermes
from workbench.stores.store import Store

_FOLDERS = (".tracedecay", ".tokensave")
_AGENTS = {"roo-code": "roo"}
_TRUE = ("1", "true", "yes", "on")

_PLACEHOLDER = regex(
    r"(?i)\[(?:gc'd )?externalized (?:payload|lcm ingest payload|tool output):[^\]]*?\bref=([^;,\s\]]+)[^\]]*\]"
)


def setting(variable: Variables, name: str) -> str | None:
    return variable(f"TRACEDECAY_{name}") or variable(f"TOKENSAVE_{name}")


def data_folder(home: Path, variable: Variables) -> Path:
    return folder_named(setting(variable, "DATA_DIR"), _folder_in(home) or home / _FOLDERS[0])


def global_database(home: Path, variable: Variables) -> Path:
    return folder_named(setting(variable, "GLOBAL_DB"), data_folder(home, variable) / "global.db")


def price_list(home: Path, variable: Variables) -> Path:
    return folder_named(setting(variable, "MODEL_PRICES_PATH"), data_folder(home, variable) / "model-prices.json")


def recording(variable: Variables = os.environ.get) -> tuple[bool, str]:
    """Whether a tracedecay server started with these variables adds to its savings ledger, and why."""
    if enabled := setting(variable, "ENABLE_GLOBAL_DB"):
        return enabled.strip().lower() in _TRUE, "set by TRACEDECAY_ENABLE_GLOBAL_DB"
    if (setting(variable, "DISABLE_GLOBAL_DB") or "").strip().lower() in _TRUE:
        return False, "set by TRACEDECAY_DISABLE_GLOBAL_DB"
    return True, "the default"


def project_folders(start: Path, home: Path, variable: Variables) -> list[Path]:
    """The early generations keep a store in each project, and a list of the projects in the global one."""
    projects = [next((folder for folder in [start, *start.parents] if _folder_in(folder)), home)]
    with suppress(StoreError, OSError), reading(str(global_database(home, variable))) as database:
        if query := database.fitted("select cast(path as text) from projects order by 1"):
            # A network path from a store is never opened.
            projects += [Path(path) for (path,) in database.rows(query) if path and path[:2] not in ("//", "\\\\")]
    folders = (_folder_in(project) for project in projects if project != home and project.is_absolute())
    return list(dict.fromkeys(filter(None, folders)))


def _folder_in(project: Path) -> Path | None:
    return next((project / name for name in _FOLDERS if os.path.isdir(project / name)), None)


class Manifest(Shape):
    project_root: str | None = None


def project_of(store: Path) -> PureWindowsPath:
    """The folder that a store is about, which may be on another system."""
    root = read_companion(store.with_name("store_manifest.json"), Manifest).project_root
    return PureWindowsPath(root or (store.parent.parent if store.parent.name in _FOLDERS else store.parent))


class _TracedecayStore(Store):
    files: tuple[str, ...]

    @property
    def patterns(self) -> tuple[str, ...]:  # type: ignore[override]
        folders = ("", "projects/*/", ".tracedecay/", "profiles/*/.tracedecay/")  # The last two are in a Hermes home.
        return tuple(folder + file for folder in folders for file in self.files)

    def default_roots(self, home: Path, variable: Variables) -> list[Path]:
        return [data_folder(home, variable), *hermes.homes(home, variable)]

    def store_name(self, path: Path) -> str:
        if path.stem in ("global", "user-memory"):
            return f"tracedecay_{path.stem}"
        return f"tracedecay_{project_of(path).name}{'_sessions' * self.holds_sessions}"


class Sessions(_TracedecayStore):
    """`sessions.db` and `global.db` have the same tables, of which each leaves some empty."""

    name = "tracedecay"
    rank = SourceRank.TRACEDECAY
    files = ("global.db", "sessions.db")
    signatures = (
        {"sessions": "provider session_id project_path"},
        {"projects": "path tokens_saved"},
        {"savings_ledger": "ts"},
    )
    tables = ("savings", "savings_counters", "summaries", "summary_sources", "context_messages")

    def default_roots(self, home: Path, variable: Variables) -> list[Path]:
        moved = [global_database(home, variable)] if setting(variable, "GLOBAL_DB") else []
        return moved + super().default_roots(home, variable)

    def version_of(self, database: Database) -> str | None:
        return database.value("select 'LCM ' || version from session_schema_migrations where name = 'lcm'")

    def query(self, database: Database, name: str) -> str | None:
        tables = {
            "{messages}": "session_messages" if "session_messages" in database.tables else "lcm_raw_messages",
            "{summaries}": "lcm_summary_nodes" if "lcm_summary_nodes" in database.tables else "session_summary_nodes",
            "{sources}": "lcm_summary_sources" if "lcm_summary_nodes" in database.tables else "session_summary_sources",
        }
        query = query_file(f"stores/{self.name}/{name}")
        for placeholder, table in tables.items():
            query = query.replace(placeholder, table)
        return database.fitted(query)

    def prepare(self, database: Database) -> None:
        def payload(name: str, digest: str) -> str | None:
            file = database.file_beside("lcm-payloads", name)
            return _checked(file.read_bytes(), digest) if file else None

        def with_payloads(text: str | None) -> str | None:
            """None if a file is missing or has changed."""
            if not (found := _PLACEHOLDER.findall(text or "")):
                return text
            query = database.fitted("select content_hash from lcm_external_payloads where payload_ref = :name")
            digests = {name: database.rows(query, name=name) if query else [] for name in found}
            texts = {name: payload(name, rows[0][0]) if rows else None for name, rows in digests.items()}
            return None if None in texts.values() else _PLACEHOLDER.sub(lambda one: str(texts[one[1]]), text or "")

        database.connection.create_function("payload", 2, payload)
        database.connection.create_function("with_payloads", 1, with_payloads)
        database.connection.create_function("inflated", 4, _inflated)
        database.connection.create_function("session_id", 3, _session_id, deterministic=True)


def _session_id(provider: str, own_id: str | None, parent_id: str | None) -> str | None:
    if provider == "claude" and parent_id and own_id:
        return f"claude:{parent_id}:{str(own_id).removeprefix('agent-')}"
    return own_id and f"{_AGENTS.get(provider, provider)}:{own_id}"


def _inflated(body: object, encoding: str, size: object, digest: str) -> str | None:
    if isinstance(body, bytes) and encoding == "deflate" and isinstance(size, int) and 0 < size <= MAX_DOCUMENT_BYTES:
        with suppress(zlib.error):
            return _checked(zlib.decompressobj(-15).decompress(body, size), digest)
    return _checked(body.encode() if isinstance(body, str) else body, digest) if isinstance(body, str | bytes) else None


def _checked(content: bytes, digest: str) -> str | None:
    from hashlib import sha256

    return content.decode(errors="replace") if sha256(content).hexdigest() == digest else None


class Memory(_TracedecayStore):
    name = "tracedecay-memory"
    files = ("tracedecay.db", "tokensave.db", "user-memory.db")
    signatures = (
        {"memory_facts": "fact_id content"},
        {"memory_v2_current_facts": "fact_id payload_access"},
        {"nodes": "id kind qualified_name file_path", "edges": "source target kind"},
    )
    tables = ("facts", "entities", "memory_banks", "memory_log", "symbols", "symbol_edges")
    holds_sessions = False

    def query(self, database: Database, name: str) -> str | None:
        return super().query(database, name) or (
            super().query(database, f"{name}_v2") if name in ("facts", "entities") else None
        )

    def note_on(self, database: Database) -> str | None:
        if "memory_v2_current_facts" not in database.tables:
            return None
        if "memory_facts" in database.tables:
            return "its facts are read from the copy that tracedecay keeps in memory_facts"
        return None if "nodes" in database.tables else "its code graph is outside SQLite, and is not read"


KINDS = [Sessions(), Memory()]

"""Hermes: its session state, the store of its LCM plugin, and its holographic memory, in each profile."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from workbench.readers.contract import Variables, folder_named
from workbench.readers.records import SourceRank
from workbench.readers.shapes import Shape, read_companion
from workbench.readers.sqlite import Database
from workbench.stores.store import Message, Store

_SAME_WRITE_SECONDS = 1e-5


def homes(home: Path, variable: Variables) -> list[Path]:
    usual = folder_named(variable("LOCALAPPDATA"), home) / "hermes" if os.name == "nt" else home / ".hermes"
    return list(dict.fromkeys([folder_named(variable("HERMES_HOME"), usual), usual]))


class _HermesStore(Store):
    def default_roots(self, home: Path, variable: Variables) -> list[Path]:
        return homes(home, variable)

    def store_name(self, path: Path) -> str:
        profile = f"_{path.parent.name}" if path.parent.parent.name == "profiles" else ""
        return f"hermes{profile}_{self.name.partition('-')[2] or 'state'}"


class State(_HermesStore):
    name = "hermes"
    rank = SourceRank.HERMES_STATE
    patterns = ("state.db", "profiles/*/state.db")
    signatures = ({"sessions": "id source started_at input_tokens", "messages": "id session_id role tool_calls"},)

    def version_of(self, database: Database) -> str | None:
        return database.value("select max(version) from schema_version")

    def distinct(self, messages: list[Message]) -> Iterator[Message]:
        """A compaction writes the messages that it keeps again, under their old times or a microsecond apart."""
        times = sorted({message.at for message in messages if isinstance(message.at, float)})
        at_once = {time for pair in pairwise(times) if pair[1] - pair[0] < _SAME_WRITE_SECONDS for time in pair}
        compacted: dict[object, set[object]] = {}
        for message in messages:
            content = message.kind, message.text, message.tool_calls, message.tool_call_id
            if content in compacted and (message.at in at_once or message.at in compacted[content]):
                continue
            if compacted and message.at in at_once and message.kind == "prompt":
                message.kind = "summary"
            if message.is_compacted:
                compacted.setdefault(content, set()).add(message.at)
            yield message


class LargeOutput(Shape):
    content: str | None = None


class Lcm(_HermesStore):
    name = "hermes-lcm"
    rank = SourceRank.HERMES_LCM
    patterns = ("lcm.db", "profiles/*/lcm.db")
    signatures = ({"messages": "store_id session_id role content", "summary_nodes": "node_id summary"},)
    tables = ("summaries", "summary_sources", "context_messages")

    def default_roots(self, home: Path, variable: Variables) -> list[Path]:
        moved = variable("LCM_DATABASE_PATH")
        return homes(home, variable) + ([folder_named(moved, home)] if moved else [])

    def version_of(self, database: Database) -> str | None:
        return database.value("select value from metadata where key = 'schema_version'")

    def prepare(self, database: Database) -> None:
        def large_output(tombstone: str) -> str | None:
            name = tombstone.rpartition("ref=")[2].rstrip("] \n")
            file = database.file_beside("lcm-large-outputs", name)
            return read_companion(file, LargeOutput).content if file else None

        database.connection.create_function("large_output", 1, large_output)


class Memory(_HermesStore):
    name = "hermes-memory"
    patterns = ("memory_store.db", "profiles/*/memory_store.db")
    signatures = ({"facts": "fact_id content trust_score", "fact_entities": "fact_id entity_id"},)
    tables = ("facts", "entities", "memory_banks")
    holds_sessions = False

    def matches(self, folder: str) -> list[str]:
        profiles = [Path(folder), *sorted(Path(folder).glob("profiles/*"))]
        return super().matches(folder) + [path for profile in profiles if (path := _configured_memory(profile))]


def _configured_memory(profile: Path) -> str | None:
    import yaml

    with suppress(OSError, yaml.YAMLError, LookupError, TypeError, AttributeError, RecursionError):
        path = yaml.load((profile / "config.yaml").read_bytes(), yaml.BaseLoader)["plugins"]["hermes-memory-store"][
            "db_path"
        ]
        path = path.replace("${HERMES_HOME}", str(profile)).replace("$HERMES_HOME", str(profile))
        return str(profile / os.path.expanduser(path))
    return None


KINDS = [State(), Lcm(), Memory()]

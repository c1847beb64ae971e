"""agentsview's archive, `sessions.db`, which holds the sessions of about 70 agents."""

from pathlib import Path

from workbench.readers.contract import Variables, folder_named
from workbench.readers.records import SourceRank
from workbench.stores.store import Store


class Agentsview(Store):
    name = "agentsview"
    rank = SourceRank.AGENTSVIEW
    patterns = ("sessions.db",)
    signatures = ({"sessions": "id agent", "messages": "session_id ordinal role content", "tool_calls": "message_id"},)
    has_calls = True

    def default_roots(self, home: Path, variable: Variables) -> list[Path]:
        return [folder_named(variable("AGENTSVIEW_DATA_DIR"), home / ".agentsview")]


KIND = Agentsview()

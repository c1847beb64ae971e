"""Our tables in PostgreSQL, and search served from there. Its modules need the extra `team`."""

from typing import TYPE_CHECKING

from workbench.config import Config
from workbench.extras import require_extra
from workbench.team.targets import address_of, scheme_of

if TYPE_CHECKING:
    from workbench.history import History
    from workbench.team.origins import OwnState
    from workbench.team.outgoing import Outgoing
    from workbench.team.postgres.loading import Loader


def loader(outgoing: "Outgoing", state: "OwnState", address: str, history: "History") -> "Loader":
    require_extra("team")
    from workbench.team.postgres.loading import Loader

    return Loader(outgoing, state, address, history)


def database_at(config: Config, target: str) -> str | None:
    """The address of a target that is a PostgreSQL database. It may hold a password."""
    if scheme_of(address := address_of(config, target)) not in ("postgresql", "postgres"):
        return None
    require_extra("team")
    return address

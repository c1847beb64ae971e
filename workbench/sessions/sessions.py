"""`History.sessions`."""

from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from pathlib import Path

from workbench.archive.catalog import Catalog
from workbench.archive.clock import believed_time
from workbench.errors import UsageError
from workbench.sessions import forgetting
from workbench.sessions.forgetting import Chosen, Shared
from workbench.sessions.names import resolve
from workbench.sessions.transcript import Transcript
from workbench.tables.database import Database
from workbench.tables.plain_errors import plain_errors
from workbench.zones import Day, parse_day

MAX_LABEL_CHARACTERS = 60


class Sessions:
    """A `session` is a whole id, the agent's own id, or enough of its start."""

    def __init__(
        self, catalog: Catalog, database: Database, connect: Callable[[], Database], notebooks: Path | None
    ) -> None:
        """`notebooks` is the folder of the user's own, unless the archive is disposable."""
        self._catalog, self._database, self._connect, self.notebooks = catalog, database, connect, notebooks

    @plain_errors()
    def read(self, session: str) -> Transcript:
        return Transcript.open(session, self._connect(), self._catalog)

    @contextmanager
    def glancing(self, session: str) -> Iterator[Transcript]:
        """Quicker than `read`, for a transcript that is not kept."""
        with self._database.frozen():
            is_ready = self._database.has_signals()
            yield (
                Transcript.open(session, self._database, self._catalog, is_lent=True)
                if is_ready
                else self.read(session)
            )

    def star(self, session: str, *, remove: bool = False) -> None:
        self._mark(session, "star", "", remove)

    def label(self, session: str, label: str, *, remove: bool = False) -> None:
        if not 0 < len(label := " ".join(label.encode(errors="replace").decode().split())) <= MAX_LABEL_CHARACTERS:
            raise UsageError(f"A label has from 1 to {MAX_LABEL_CHARACTERS} characters.")
        self._mark(session, "label", label, remove)

    def pin(self, session: str, message_id: str, *, remove: bool = False) -> None:
        self._mark(session, "pin", message_id, remove)

    def marks(self, session_id: str) -> dict[str, list[str]]:
        """A session's values of each kind of mark."""
        own = [(kind, value) for marked, kind, value in self._catalog.marks() if marked == session_id]
        return {wanted: [value for kind, value in own if kind == wanted] for wanted in ("star", "label", "pin")}

    @plain_errors()
    def to_forget(
        self, session: str | None = None, *, project: str | None = None, before: Day = None, usage: bool = False
    ) -> list[Chosen]:
        """The sessions that meet all that is given, with their subagents. It changes nothing."""
        return forgetting.choose(self._database, session, project, parse_day(before), has_usage=usage)

    def shared_with(self, chosen: list[Chosen]) -> list[Shared]:
        """The other sessions, such as forks, that have some of the same messages."""
        return forgetting.shared_with(self._database, chosen)

    @plain_errors()
    def forget(self, chosen: list[Chosen], *, usage: bool = False, keep_shared: bool = False) -> None:
        """Erase their text for good, with its copies in other sessions unless told, and their usage if asked."""
        if not self.notebooks:
            raise UsageError("Only your own archive can forget, and --demo, --store and --team do not read that.")
        if chosen:
            forgetting.clear_outputs(self.notebooks)
            forgetting.forget(self._database, self._catalog, chosen, has_usage=usage, keeps_shared=keep_shared)

    def expire(self, days: int, spared: Container[str] = ()) -> list[Chosen]:
        """Forget the text of the sessions that have been idle for that long, and have no star, label or pin."""
        idle = forgetting.expired(self._database, days, believed_time(self._catalog))
        chosen = [one for one in idle if one.session_id not in spared]
        forgetting.forget(self._database, self._catalog, chosen, has_usage=False, keeps_shared=True)
        return chosen

    def _mark(self, session: str, kind: str, value: str, remove: bool) -> None:
        session_id = resolve(session, self._database.distinct("staging.session_facts", "session_id"))
        self._catalog.set_mark(session_id, kind, value, is_set=not remove)

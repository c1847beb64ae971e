"""What one conversation may be told of the ledger, gathered while that is being checked."""

from collections import deque

from workbench.hermes.memory.contract import Context
from workbench.ledger import rehydrating
from workbench.ledger.canonical import Record, digest
from workbench.ledger.events import Event
from workbench.ledger.knowledge.knowledge import Knowledge
from workbench.ledger.verifying import Verdict

_OWNERS_PLATFORMS = ("cli", "tui", "desktop", "acp")
_SHARED_SCOPES = ("public", "group_safe")
_BOOKKEEPING = ("session_switch", "session_end", "pre_compress", "re_anchor", "lease_steal")
_EVENTS_KEPT = 2000


class Audience:
    """One profile may serve many chats. Each sees its own events and the shared ones; the owner sees no chat's."""

    def __init__(self, context: Context, session_id: str) -> None:
        chat = context.gateway_session_key or context.chat_id or context.user_id
        is_owner = not chat and context.platform in _OWNERS_PLATFORMS
        self.key = None if is_owner else digest([context.platform, chat or session_id])[:32]

    def owns(self, event: Record) -> bool:
        metadata = event.get("metadata")
        return (metadata.get("audience") if isinstance(metadata, dict) else None) == self.key

    def may_recall(self, event: Record) -> bool:
        """The events that only repeat turns are left out."""
        return event.get("kind") not in _BOOKKEEPING and (self.owns(event) or event.get("scope") in _SHARED_SCOPES)


class Recollection:
    """It keeps the newest turns, the newest of one session's, and the newest other events."""

    def __init__(self, audience: Audience, session_id: str) -> None:
        self._audience, self._session_id = audience, session_id
        self._parents: dict[str, str] = {}
        self._turns, self._own, self._others = (deque[tuple[int, Record]](maxlen=_EVENTS_KEPT) for _ in range(3))

    def visit(self, number: int, _line: int, event: Record, _encode: object) -> None:
        if self._audience.may_recall(event):
            is_own = event.get("session_id") == self._session_id
            kept = self._others if event.get("kind") != "turn" else self._own if is_own else self._turns
            kept.append((number, event))
        elif event.get("kind") == "session_switch" and self._audience.owns(event):
            switch = Event.of(number, event)
            # After /resume, the parent is only the session that was left.
            if not switch.metadata.get("reset") and switch.metadata.get("reason") not in ("resume", "undo"):
                self._parents.setdefault(switch.session_id, str(switch.metadata.get("parent_session_id")))

    def block(self, verdict: Verdict, reason: str, query: str | None, characters: int) -> str:
        """What bears on `query`. With none, the conversation's last turns, or else those of the one before."""
        events = [Event.of(*one) for one in sorted([*self._turns, *self._own, *self._others], key=lambda one: one[0])]
        for event in events:
            event.is_signed = event.number <= verdict.signed_events
        if not events:
            return ""
        knowledge, lines = Knowledge(events), [*rehydrating.heading(verdict, self._session_id), f"trigger: {reason}"]
        sessions = [event.session_id for event in events if event.kind == "turn"]
        if query is None and sessions and not set(lineage := self._lineage(self._session_id)) & set(sessions):
            lineage = self._lineage(sessions[-1])
            lines.append("This conversation has no turns yet. These are from the one before.")
        left = characters - sum(len(line) + 1 for line in lines)
        if query is None and sessions:
            rows, body = rehydrating.resumed(rehydrating.packet_of(knowledge, *lineage), left)
        else:
            rows, body = rehydrating.recalled(knowledge, None, query or "", left)
        return "\n".join(lines + body)[:characters] if rows else ""

    def _lineage(self, session_id: str) -> list[str]:
        found = [session_id]
        while (parent := self._parents.get(found[-1])) and parent not in found:
            found.append(parent)
        return found

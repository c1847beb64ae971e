"""What each of Hermes's hooks does. `main` takes one call from the plugin, and answers it."""

import json
import re
import sys
from functools import cached_property
from pathlib import Path

import msgspec

from workbench.errors import WorkbenchError
from workbench.hermes.memory.contract import NAME, WARNING, Context, Policy, Request, State
from workbench.hermes.memory.cooldowns import Cooldowns
from workbench.hermes.memory.recalling import Audience, Recollection
from workbench.hermes.memory.saving import Saving
from workbench.ledger import Entry, Ledger
from workbench.ledger.canonical import Record
from workbench.ledger.knowledge.reading import shown
from workbench.ledger.verifying import Verdict, Visit

Messages = list[tuple[str, str]]  # Each with its role.

_MAX_TURN_CHARACTERS = 1_000_000  # Of each side.
_REASONS = {"new_session": "new_session", "resume": "resume", "branch": "branch", "compression": "compaction"}
_BY_QUERY = ("stale_checkpoint", "low_confidence")
_REFERS_BACK = re.compile(
    r"(?i)\b(?:last (?:time|session|week)|yesterday|earlier|previously|remind me|do you remember|left off|leave off"
    r"|where were we|(?:did|have|had) we|we (?:decided|agreed|discussed))\b"
)


def main() -> None:
    # A lone surrogate cannot be stored, and must not cost the turn.
    text = json.dumps(json.load(sys.stdin.buffer), ensure_ascii=False).encode(errors="replace")
    try:
        request = msgspec.json.decode(text, type=Request)
        said = getattr(Hooks(request.context, request.state), f"on_{request.hook}")(**request.arguments)
    except (WorkbenchError, OSError, msgspec.DecodeError) as error:
        sys.exit(str(error))
    sys.stdout.buffer.write(msgspec.json.encode({"text": said or "", "state": request.state}))


class Hooks:
    def __init__(self, context: Context, state: State) -> None:
        self._state, self._is_primary, settings = state, context.agent_context == "primary", context.settings
        store = Path(str(settings.get("store") or "total-recall")).expanduser()
        self._ledger = Ledger(Path(context.hermes_home) / store)
        self._saving = Saving(self._ledger, str(settings.get("remote") or ""))
        self._audience, self._has_signed = Audience(context, state.session_id), False
        try:
            self._policy = msgspec.convert(settings.get("auto_rehydrate") or {}, Policy, strict=False)
        except msgspec.ValidationError as error:
            self._ledger.warn(f"memory.{NAME}.auto_rehydrate is passed over: {error}")
            self._policy = Policy()

    def on_sync_turn(self, user: str, assistant: str, session_id: str, tokens: int | None, window: int | None) -> None:
        text = f"User: {shown(user, _MAX_TURN_CHARACTERS)}\nAssistant: {shown(assistant, _MAX_TURN_CHARACTERS)}"
        self._save(text, "turn", "sync_turn", session_id=session_id)
        if tokens and (window := self._policy.context_length or window):
            is_crowded = tokens / window >= self._policy.context_threshold
            if is_crowded and not self._state.is_crowded:
                self._state.due = self._state.due or "context_threshold"
            self._state.is_crowded = is_crowded

    def on_memory_write(self, action: str, target: str, content: str) -> None:
        if action != "remove" and content.strip():
            self._save(shown(content, _MAX_TURN_CHARACTERS), f"memory_{action}", f"memory.{target}")

    def on_pre_compress(self, messages: Messages, count: int) -> str:
        """The block goes to the model that writes the summary."""
        self._state.is_compacting = True
        if text := _excerpt(messages[-16:], 600)[-1600:].strip():
            self._save(text, "pre_compress", "on_pre_compress", {"message_count": count})
        return self._block("pre_compress", None, sign_as="pre_compress")

    def on_session_end(self, messages: Messages) -> None:
        """Hermes calls this in the middle of a compaction too."""
        if not self._state.is_compacting:
            if messages:
                self._save(_excerpt(messages, 1200), "session_end", "on_session_end")
            self.on_shutdown()

    def on_shutdown(self) -> None:
        """The last turn may have been saved after the session's end."""
        if (verdict := self._check(sign_as="session_end")) and not verdict.is_sound:
            self._ledger.warn(f"The ledger fails its check, so nothing is signed. {verdict.failures[0]}")

    def on_session_switch(self, session_id: str, parent: str, reset: bool, reason: str) -> None:
        state, is_compaction = self._state, reason == "compression"
        state.session_id, state.is_compacting, state.is_crowded = session_id or state.session_id, False, False
        if reason != "undo":
            state.compactions = state.compactions + 1 if is_compaction else 0
            state.due = _REASONS.get(reason) or ("new_session" if reset else "session_switch")
            if is_compaction and state.compactions >= self._policy.compression_count_threshold:
                state.due = "repeated_compaction"
        metadata = {"parent_session_id": parent, "reset": reset, "reason": reason}
        text = f"The session is now {state.session_id}: {reason or 'switched'}."
        self._save(text, "session_switch", "on_session_switch", metadata)

    def on_prefetch(self, query: str, session_id: str) -> str:
        state, policy = self._state, self._policy
        if session_id and session_id != state.session_id:
            state.session_id, state.due = session_id, state.due or "session_switch"
        state.turns, state.is_compacting = state.turns + 1, False
        is_check_due = bool(policy.stale_check_every_turns) and not state.turns % policy.stale_check_every_turns
        reason, state.due = self._trigger(query), None
        if not (reason or is_check_due or state.is_failing):
            return ""
        recollection = Recollection(self._audience, state.session_id)
        label = "auto_rehydrate_stale_checkpoint" if is_check_due else None
        if not (verdict := self._check(recollection.visit, sign_as=label)):
            return ""
        if verdict.ok and not reason and self._has_signed and self._is_ready("stale_checkpoint"):
            reason = "stale_checkpoint"
        if reason:
            self._cooldowns.note(reason, is_ok=verdict.ok)
        if not verdict.is_sound:
            return WARNING
        if not (reason and verdict.ok):
            return ""
        return recollection.block(verdict, reason, query if reason in _BY_QUERY else None, policy.max_chars)

    def on_tool(self, name: str, query: str) -> str:
        try:
            result = self._tool(name, query.strip())
        except WorkbenchError as error:
            result = {"ok": False, "status": "FAIL_CLOSED", "error": str(error)}
        return msgspec.json.encode(result).decode()

    def _tool(self, name: str, query: str) -> Record:
        if name == "ledger_rehydrate":
            block = self._block("asked", query or None)
            return {"ok": block != WARNING, "context_block": block or "Nothing bears on that."}
        if not self._ledger.exists():
            return {"ok": True, "status": "EMPTY"}
        if name == "ledger_search":
            return {"ok": True} | self._ledger.search(query, where=self._audience.may_recall)
        verdict = self._check(sign_as="asked" if name == "ledger_checkpoint" else None)
        assert verdict
        status = "PASS" if verdict.ok else "UNSIGNED" if verdict.is_new else "FAIL_CLOSED"
        counts = {"event_count": verdict.event_count, "signed_events": verdict.signed_events}
        return {"ok": verdict.ok, "status": status, "failures": verdict.failures[:10]} | counts

    def _trigger(self, query: str) -> str | None:
        """Besides what the hooks have found due: a message that leans on something which the model may not have."""
        found = (self._state.due, "low_confidence" if _REFERS_BACK.search(query) else None)
        return next((reason for reason in found if reason and self._is_ready(reason)), None)

    def _is_ready(self, reason: str) -> bool:
        policy = self._policy
        seconds = policy.startup_cooldown_seconds if reason == "startup" else policy.cooldown_seconds
        return policy.enabled and not self._cooldowns.is_cooling(reason, seconds)

    def _block(self, reason: str, query: str | None, sign_as: str | None = None) -> str:
        recollection = Recollection(self._audience, self._state.session_id)
        verdict = self._check(recollection.visit, sign_as=sign_as)
        if verdict and verdict.ok:
            return recollection.block(verdict, reason, query, self._policy.max_chars)
        return WARNING if verdict and not verdict.is_sound else ""

    def _check(self, visit: Visit | None = None, *, sign_as: str | None = None) -> Verdict | None:
        """A ledger that fails is never signed. One that was never signed is, since it could give no context."""
        if self._saving.waiting() and not self._state.is_failing and self._may_write:
            self._saving.save([])
        if not self._ledger.exists():
            return None
        # The remote is asked before the lock is taken, and only if there may be something to sign.
        may_sign = (sign_as or not self._ledger.store.is_signed()) and self._may_write
        with self._ledger.store.locked(to_write=bool(may_sign)):
            verdict = self._ledger.verify(visit)
            if may_sign and verdict.is_sound and verdict.event_count > verdict.signed_events:
                verdict = self._ledger.sign(verdict, self._state.session_id, sign_as or "first_use")
                self._has_signed = True
        self._state.is_failing = not verdict.is_sound
        return verdict

    def _save(self, text: str, kind: str, source: str, metadata: Record | None = None, session_id: str = "") -> None:
        if self._is_primary:
            audience = {"audience": self._audience.key} if self._audience.key else {}
            about = {"provider": NAME} | audience | (metadata or {})
            entry = Entry(text, kind, session_id or self._state.session_id, "private", f"hermes.{source}", about)
            if not self._state.is_failing and self._may_write:
                self._saving.save([entry])
            else:
                self._saving.hold([entry])

    @cached_property
    def _may_write(self) -> bool:
        return self._is_primary and self._saving.may_write()

    @property
    def _cooldowns(self) -> Cooldowns:
        return Cooldowns(self._ledger.store, self._state.session_id)


def _excerpt(messages: Messages, characters: int) -> str:
    return "\n".join(f"{role}: {shown(text, characters)}" for role, text in messages)

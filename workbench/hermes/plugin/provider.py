"""A MemoryProvider for Hermes. It passes each hook to Workbench, in another process, which decides everything."""

import json
import logging
import os
import subprocess
from pathlib import Path
from threading import Lock
from typing import Any

from agent import model_metadata  # type: ignore[import-not-found]
from agent.memory_provider import MemoryProvider  # type: ignore[import-not-found]
from hermes_cli.config import load_config  # type: ignore[import-not-found]

Messages = list[dict[str, Any]]

_SETTINGS = json.loads((Path(__file__).parent / "settings.json").read_text(encoding="utf-8"))
_IDENTITY = ("hermes_home", "platform", "agent_context", "gateway_session_key", "chat_id", "user_id")
_SECONDS = 120
_MESSAGES_SENT = 24

_log = logging.getLogger(__name__)


class LedgerProvider(MemoryProvider):  # type: ignore[misc]
    name = _SETTINGS["name"]

    def __init__(self) -> None:
        self._lock = Lock()  # Hermes calls from several threads.
        self._context: dict[str, Any] = {}
        self._state: dict[str, Any] = {}
        self._window: int | None = None

    def is_available(self) -> bool:
        return os.access(_SETTINGS["command"][0], os.X_OK)

    def initialize(self, session_id: str, **more: Any) -> None:
        config = load_config()
        settings = (config.get("memory") or {}).get(self.name) or {}
        self._context = {name: str(more[name]) for name in _IDENTITY if more.get(name)} | {"settings": settings}
        self._state, self._window = {"session_id": session_id or "default"}, _window_of(config.get("model"))

    def system_prompt_block(self) -> str:
        return str(_SETTINGS["prompt"])

    def prefetch(self, query: str, *, session_id: str = "") -> str:
        return self._context_from("prefetch", query=query, session_id=session_id)

    def sync_turn(
        self, user_content: str, assistant_content: str, *, session_id: str = "", messages: Messages | None = None
    ) -> None:
        tokens = model_metadata.estimate_messages_tokens_rough(messages) if messages else None
        turn = {"user": user_content, "assistant": assistant_content, "session_id": session_id}
        self._call("sync_turn", **turn, tokens=tokens, window=self._window)

    def on_pre_compress(self, messages: Messages) -> str:
        return self._context_from("pre_compress", messages=_texts(messages), count=len(messages))

    def on_session_end(self, messages: Messages) -> None:
        self._call("session_end", messages=_texts(messages))

    def on_session_switch(
        self, new_session_id: str, *, parent_session_id: str = "", reset: bool = False, **more: Any
    ) -> None:
        reason = "undo" if more.get("rewound") else more.get("reason") or ""
        self._call("session_switch", session_id=new_session_id, parent=parent_session_id, reset=reset, reason=reason)

    def on_memory_write(self, action: str, target: str, content: str, metadata: object = None) -> None:
        self._call("memory_write", action=action, target=target, content=content)

    def shutdown(self) -> None:
        if self._context:
            self._call("shutdown")

    def get_tool_schemas(self) -> list[dict[str, Any]]:
        return list(_SETTINGS["tools"])

    def handle_tool_call(self, tool_name: str, args: dict[str, Any], **more: Any) -> str:
        return self._call("tool", name=tool_name, query=str(args.get("query") or ""))

    def _context_from(self, hook: str, **arguments: Any) -> str:
        """Hermes would pass over an error in silence, and the model would take that for having no past."""
        try:
            return self._call(hook, **arguments)
        except (OSError, ValueError, RuntimeError, subprocess.SubprocessError) as error:
            _log.warning("%s", error)
            return str(_SETTINGS["warning"])

    def _call(self, hook: str, **arguments: Any) -> str:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        with self._lock:
            request = {"hook": hook, "arguments": arguments, "context": self._context, "state": self._state}
            ran = subprocess.run(
                _SETTINGS["command"], input=json.dumps(request, default=str).encode(), capture_output=True,
                env={"WORKBENCH_HOME": _SETTINGS["home"], **environment}, timeout=_SECONDS, check=False,
            )  # fmt: skip
            said = ran.stderr.decode(errors="replace").strip()
            if ran.returncode:
                raise RuntimeError(f"Workbench failed at {hook}: {said[-1000:]}")
            answer = json.loads(ran.stdout)
            self._state = answer["state"]
        if said:
            _log.warning("%s", said)
        return str(answer["text"])


def register(context: Any) -> None:
    context.register_memory_provider(LedgerProvider())


def _texts(messages: Messages) -> list[tuple[str, str]]:
    """What the person and the model said last, without tools' output or images."""
    found = []
    for message in messages:
        if isinstance(content := message.get("content"), list):
            content = "\n".join(part.get("text") or "" for part in content if isinstance(part, dict))
        if message.get("role") in ("user", "assistant") and isinstance(content, str) and content.strip():
            found.append((message["role"], content))
    return found[-_MESSAGES_SENT:]


def _window_of(model: Any) -> int | None:
    """Hermes does not tell a provider, and its own look-up may go online. This is what it knows without."""
    settings = model if isinstance(model, dict) else {"default": model}
    if isinstance(length := settings.get("context_length"), int):
        return length
    name, known = str(settings.get("default") or ""), model_metadata.DEFAULT_CONTEXT_LENGTHS
    family = max((one for one in known if one.lower() in name.lower()), key=len, default=None)
    length = model_metadata.get_cached_context_length(name, str(settings.get("base_url") or "")) or known.get(family)
    return int(length) if length else None

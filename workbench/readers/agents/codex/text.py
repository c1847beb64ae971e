"""Codex's messages, tool calls and file edits."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

import msgspec
import xxhash

from workbench.readers.agents.codex import edits
from workbench.readers.agents.codex.lines import Payload, RolloutParser, session_of
from workbench.readers.edits import PATCH_START, FileChange, in_patch
from workbench.readers.openings import offer_title
from workbench.readers.records import Call, Edit, MessageKind, MessagePart, Notice, Result, Rows
from workbench.readers.shapes import Instant, Shape, Time, moment

_INJECTED = re.compile(
    r"\s*(# AGENTS\.md|<([a-z_]+)[ >].*</\2>\s*$|<(environment_context|skill|turn_aborted)>)", re.DOTALL
)
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,9})$", re.MULTILINE)
_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "web_search_call", "tool_search_call")
_OUTPUTS = ("function_call_output", "custom_tool_call_output", "tool_search_output")
_ENDINGS = ("exec_command_end", "patch_apply_end", "CommandExecution", "FileChange", "McpToolCall", "SubAgentActivity")
_IGNORED_TYPES = ("token_usage_record", "world_state", "ghost_snapshot", "inter_agent_communication_metadata")
_FAILED = {"completed": False, "failed": True, "declined": True}


class Content(Shape):
    type: str | None = None
    text: str | None = None


class Window(Shape):
    used_percent: float | None = None
    window_minutes: int | None = None
    resets_at: Time = None


class Limits(Shape):
    primary: Window | None = None
    secondary: Window | None = None
    plan_type: str | None = None


class Item(Payload):
    """A response item, an event, or the item inside an event."""

    role: str | None = None
    content: list[Content] | str | None = None
    summary: list[Content] | str | None = None
    name: str | None = None
    arguments: Any = None
    input: Any = None
    action: Any = None
    call_id: str | None = None
    output: Any = None
    message: str | None = None
    model: str | None = None
    exit_code: int | None = None
    success: bool | None = None
    status: str | None = None
    changes: dict[str, edits.Change] | None = None
    agent_thread_id: str | None = None
    rate_limits: Limits | None = None
    item: "Item | None" = None


class Line(Item):
    """Before September 2025 a line was a bare item, with no `payload`."""

    timestamp: Instant | None = None
    ordinal: int | None = None
    payload: Item | None = None


class TextParser(RolloutParser):
    shape = Line
    now: datetime | None = None
    cwd: str | None = None
    model: str | None = None
    is_subagent: bool = False
    reply_id: str | None = None
    seen_in_turn: dict[str, int] = {}
    title_ranks: dict[str, int] = {}
    limits_used: dict[str, float] = {}
    last_injected: tuple[str, str, int] | None = None  # Its text's hash, its id and its line.

    def feed(self, lines: Iterable[tuple[int, Line]], rows: Rows) -> None:
        for number, line in lines:
            self.now = line.timestamp or self.now
            payload = line.payload or line
            if line.type == "session_meta" or (line.type is None and line.id):
                if self.take_header(payload):
                    self.cwd = payload.cwd
                    self.is_subagent = isinstance(payload.source, dict) and "subagent" in payload.source
            elif line.ordinal is not None and line.ordinal < self.own_history_start:
                continue
            elif line.type == "response_item" or line.payload is None:
                self._take_item(number, payload, rows)
            elif payload.rate_limits:
                self._take_limits(payload.rate_limits, rows)
            elif line.type == "event_msg":
                self._take_event(payload.item or payload, rows)
            elif line.type == "turn_context":
                self.cwd, self.model = payload.cwd or self.cwd, payload.model or self.model
                self._enter_turn(payload.turn_id)
            elif line.type == "compacted":
                self._add_part(number, "summary", payload.message or None, rows)
            elif line.type not in _IGNORED_TYPES:
                self.unknown_records += 1

    def _take_limits(self, limits: Limits, rows: Rows) -> None:
        for window in filter(None, (limits.primary, limits.secondary)):
            name, used = str(window.window_minutes), window.used_percent
            if used is not None and self.limits_used.get(name) != used:
                self.limits_used[name] = used
                ends_at = moment(window.resets_at)
                rows.notices.append(
                    Notice(self.session_id, self.now, "rate_limit", name, limits.plan_type, used, ends_at)
                )

    def _enter_turn(self, turn_id: str | None) -> None:
        if turn_id and turn_id != self.turn_id:
            self.turn_id, self.reply_id, self.seen_in_turn = turn_id, None, {}

    def _key(self, name: str) -> str:
        """An id that a fork's copy shares with the original, though its times and place differ."""
        return f"codex:{self.turn_id}:{name}" if self.turn_id else f"{self.ancestor_id or self.session_id}:{name}"

    def _content_key(self, content: str) -> str:
        digest = _digest(content)
        count = self.seen_in_turn[digest] = self.seen_in_turn.get(digest, 0) + 1
        return self._key(f"{digest}-{count}")

    def _add_part(
        self, number: int, kind: MessageKind, text: str | None, rows: Rows, thinking: str | None = None, key: str = ""
    ) -> str:
        part_id = key or self._content_key(f"{kind == 'reply'}{text}{thinking}")
        self.reply_id = (self.reply_id or part_id) if kind == "reply" else None
        model = self.model if kind == "reply" else None
        part = MessagePart(
            part_id, self.reply_id or part_id, self.session_id, number, self.now, kind, text, thinking, model
        )
        rows.parts.append(part)
        offer_title(part, self.title_ranks, rows)
        return part_id

    def _take_item(self, number: int, item: Item, rows: Rows) -> None:
        if item.type in _CALLS:
            self._take_call(number, item, rows)
        elif item.type in _OUTPUTS:
            self.reply_id = None
            output, exit_code = _output_of(item.output)
            failed = None if exit_code is None else exit_code != 0
            rows.results.append(
                Result(self._key(str(item.call_id)), self.session_id, self.now, output, failed, exit_code)
            )
        elif item.type == "reasoning":
            self._add_part(number, "reply", None, rows, thinking=_text_of(item.summary) or _text_of(item.content))
        elif item.type in ("message", "agent_message") and (text := _text_of(item.content)):
            if item.role == "assistant":
                self._add_part(number, "reply", text, rows)
            elif item.type == "agent_message":
                self._add_part(number, "delegation", text, rows)
            elif item.role != "user" or _INJECTED.match(text):
                self.last_injected = _digest(text), self._add_part(number, "injected", text, rows), number
            else:
                self._add_part(number, "delegation" if self.is_subagent else "prompt", text, rows)

    def _take_call(self, number: int, item: Item, rows: Rows) -> None:
        given = next((value for value in (item.arguments, item.input, item.action) if value is not None), "")
        arguments = given if isinstance(given, str) else msgspec.json.encode(given).decode()
        call_id = self._key(item.call_id) if item.call_id else self._content_key(arguments)
        self._add_part(number, "reply", None, rows, key=call_id)
        name = item.name or str(item.type).removesuffix("_call")
        rows.calls.append(Call(call_id, call_id, self.session_id, number, name, arguments))
        if PATCH_START in arguments and "apply_patch" in name + arguments:
            for patch in _strings_in(_parsed(arguments)):
                self._add_edits(call_id, in_patch(patch, self.cwd), rows, is_confirmed=False)

    def _take_event(self, event: Item, rows: Rows) -> None:
        if event.type == "task_started":
            self._enter_turn(event.turn_id)
        elif event.type in ("user_message", "UserMessage"):
            # Only what a person typed has this event, even if it looked injected.
            text = event.message or _text_of(event.content) or ""
            if self.last_injected and not self.is_subagent and self.last_injected[0] == _digest(text):
                _, part_id, number = self.last_injected
                self._add_part(number, "prompt", text, rows, key=part_id)
            self.last_injected = None
        elif event.type in _ENDINGS:
            call_id = self._key(str(event.call_id or event.id))
            failed = _has_failed(event)
            child = session_of(event.agent_thread_id)
            rows.results.append(
                Result(call_id, self.session_id, self.now, None, failed, event.exit_code, child, is_event=True)
            )
            if event.changes and not failed:
                self._add_edits(call_id, edits.in_event(event.changes, self.cwd), rows, is_confirmed=True)

    def _add_edits(self, call_id: str, changes: Iterable[FileChange], rows: Rows, *, is_confirmed: bool) -> None:
        rows.edits += [Edit(call_id, self.session_id, self.now, *change, is_confirmed) for change in changes]


def _digest(text: str) -> str:
    return xxhash.xxh3_64_hexdigest(text.encode())


def _has_failed(event: Item) -> bool | None:
    if event.exit_code is not None:
        return event.exit_code != 0
    return _FAILED.get(event.status or "") if event.success is None else not event.success


def _text_of(content: list[Content] | str | None) -> str | None:
    if isinstance(content, list):
        return (
            "\n\n".join(filter(None, ("[image]" if part.type == "input_image" else part.text for part in content)))
            or None
        )
    return content


def _parsed(text: str) -> object:
    """The object that `text` spells in JSON, or else the text itself."""
    try:
        return msgspec.json.decode(text) if text.startswith("{") else text
    except (ValueError, RecursionError):
        return text


def _strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(inner)


def _output_of(output: object) -> tuple[str, int | None]:
    """The text of a call's output, and the exit code that it states."""
    if isinstance(output, list):
        items = [item for item in output if isinstance(item, dict)]
        output = "\n".join(str(item.get("text", f"[{item.get('type')}]")) for item in items)
    elif not isinstance(output, str):
        output = "" if output is None else msgspec.json.encode(output).decode()
    match _parsed(output):
        case {"output": str(text), "metadata": {"exit_code": int(code)}} if abs(code) < 2**63:
            return text, code
    exited = _EXIT_CODE.search(output[:400].partition("Output:")[0])
    return output, int(exited[1]) if exited else None

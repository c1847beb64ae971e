"""Claude Code's messages, tool calls, file edits and titles."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from workbench.readers.agents.claude.lines import (
    SYNTHETIC_MODEL,
    ClaudeParser,
    Envelope,
    InputCounts,
    adopt,
    copy_rank,
    gateway_request_id,
)
from workbench.readers.blocks import CALL_BLOCKS, Block, blocks_of, output_of
from workbench.readers.edits import diff_counts, intended_changes
from workbench.readers.openings import offer_title
from workbench.readers.records import (
    Call,
    Edit,
    MessageKind,
    MessagePart,
    Notice,
    OwnTotal,
    Result,
    Rows,
    Title,
    TitleRank,
)
from workbench.readers.shapes import Dollars, Shape

_INJECTED = (
    "<local-command-", "<bash-stdout>", "<bash-stderr>", "<task-notification>", "<system-reminder>",
    "<ide_opened_file>", "<ide_selection>", "[Request interrupted by user",
)  # fmt: skip
_WRAPPERS = re.compile(r"(?:\s*<(ide_\w+|system-reminder)>.*?</\1>)+\s*", re.DOTALL)
_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (-?\d{1,9})\b")
_KNOWN_TYPES = frozenset({
    "user", "assistant", "system", "attachment", "progress", "summary", "custom-title", "ai-title", "agent-name",
    "cost-state", "file-history-snapshot", "queue-operation", "last-prompt", "permission-mode", "mode",
    "worktree-state", "bridge-session", "pr-link",
})  # fmt: skip
_EDIT_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit")


class Message(Shape):
    model: str | None = None
    id: str | None = None
    content: list[Block] | str | None = None
    usage: InputCounts | None = None


class Hunk(Shape):
    lines: list[str] = []


class ToolResult(Shape, rename="camel"):
    type: str | None = None
    structured_patch: list[Hunk] | None = None
    agent_id: str | None = None


class Attachment(Shape):
    type: str | None = None
    prompt: list[Block] | str | None = None
    content: Raw = Raw()
    added_names: Raw = msgspec.field(default=Raw(), name="addedNames")
    added_blocks: Raw = msgspec.field(default=Raw(), name="addedBlocks")


class Progress(Shape, rename="camel"):
    agent_id: str | None = None
    message: "Line | str | None" = None


class Line(Envelope, rename="camel"):
    message: Message | None = None
    tool_use_result: ToolResult | list[Raw] | str | None = None
    data: Progress | None = None
    attachment: Attachment | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    custom_title: str | None = None
    ai_title: str | None = None
    agent_name: str | None = None
    summary: str | None = None
    leaf_uuid: str | None = None
    pr_url: str | None = None
    total_cost: Dollars | None = msgspec.field(default=None, name="totalCostUSD")


class OpenCall(Struct):
    tool_call_id: str
    edit: Edit | None


class GatewayReply(Struct):
    """The reply being written, where its own id cannot tell it from the next one."""

    message_id: str
    logged_id: str | None
    request_id: str | None


class TextParser(ClaudeParser):
    shape = Line
    open_calls: dict[str, OpenCall] = {}
    gateway_replies: dict[str, GatewayReply] = {}
    title_ranks: dict[str, int] = {}

    def feed(self, lines: Iterable[tuple[int, Line]], rows: Rows) -> None:
        for number, line in lines:
            session_id, _ = self.session_of(line)
            if line.type == "assistant" and line.message:
                self._take_reply(session_id, number, line, line.message, rows)
            elif line.type == "user" and line.message:
                self._take_input(session_id, number, line, line.message.content, rows)
            elif line.attachment and line.attachment.type == "queued_command":
                self._take_input(session_id, number, line, line.attachment.prompt, rows)
            elif line.attachment:
                rows.notices += (Notice(session_id, line.timestamp, *one) for one in _loaded(line.attachment))
            elif line.pr_url:
                rows.notices.append(Notice(session_id, line.timestamp, "pull_request", line.pr_url))
            elif line.data and isinstance(nested := line.data.message, Line):
                self.feed([(number, adopt(nested, line, line.data.agent_id))], rows)
            elif line.total_cost is not None:
                rows.own_totals.append(OwnTotal(session_id, number, line.total_cost))
            elif line.custom_title:
                rows.titles.append(Title(session_id, TitleRank.CHOSEN, number, line.custom_title))
            elif line.ai_title:
                rows.titles.append(Title(session_id, TitleRank.GENERATED, number, line.ai_title))
            elif line.agent_name:
                rows.titles.append(Title(session_id, TitleRank.LABEL, number, line.agent_name))
            elif line.summary and line.leaf_uuid:
                rows.titles.append(Title(None, TitleRank.SUMMARY, number, line.summary, f"claude:{line.leaf_uuid}"))
            elif line.type not in _KNOWN_TYPES:
                self.unknown_records += 1

    def _take_reply(self, session_id: str, number: int, line: Line, message: Message, rows: Rows) -> None:
        part = _part(line, session_id, number)
        if message.model == SYNTHETIC_MODEL:
            part.kind = "error" if line.is_api_error_message else "injected"
        elif line.request_id and message.id:
            part.model = message.model
            part.message_id = part.request_id = f"claude:{message.id}"
        else:
            self._join_gateway_reply(part, line, message)
        rows.parts.append(part)
        for block in blocks_of(message.content):
            if block.type in CALL_BLOCKS:
                call_id = f"{part.part_id}:{block.id}"
                arguments = str(block.input, "utf-8", "replace") or None
                rows.calls.append(Call(call_id, part.part_id, session_id, number, block.name, arguments))
                edit = _intended_edit(call_id, part, block.name, arguments) if block.name in _EDIT_TOOLS else None
                self.open_calls[f"{session_id}:{block.id}"] = OpenCall(call_id, edit)
            elif block.thinking:
                part.thinking = _joined(part.thinking, block.thinking)
            elif block.text:
                part.text = _joined(part.text, block.text)
            elif block.tool_use_id:
                self._take_result(session_id, line, block, rows)

    def _join_gateway_reply(self, part: MessagePart, line: Line, message: Message) -> None:
        part.model = message.model
        usage = message.usage
        if usage and any(msgspec.structs.astuple(usage)):
            part.request_id = gateway_request_id(line, message.id, usage)
        reply = self.gateway_replies.get(part.session_id)
        if reply and reply.logged_id == message.id and reply.request_id in (None, part.request_id):
            part.message_id = reply.message_id
        self.gateway_replies[part.session_id] = GatewayReply(part.message_id, message.id, part.request_id)

    def _take_input(
        self, session_id: str, number: int, line: Line, content: list[Block] | str | None, rows: Rows
    ) -> None:
        text = None
        for block in blocks_of(content):
            if block.tool_use_id:
                self._take_result(session_id, line, block, rows)
            elif more := f"[{block.type}]" if block.type in ("image", "document") else block.text:
                text = _joined(text, more)
        if text:
            self.gateway_replies.pop(session_id, None)
            part = _part(line, session_id, number)
            part.kind, part.text = _classify(text, line)
            rows.parts.append(part)
            offer_title(part, self.title_ranks, rows)

    def _take_result(self, session_id: str, line: Line, block: Block, rows: Rows) -> None:
        call = self.open_calls.pop(f"{session_id}:{block.tool_use_id}", None)
        if call is None:
            return
        output = block.content if type(block.content) is str else output_of(block.content)
        details = line.tool_use_result if isinstance(line.tool_use_result, ToolResult) else ToolResult()
        exited = _EXIT_CODE.match(output) if block.is_error else None
        child = f"claude:{line.session_id}:{details.agent_id}" if details.agent_id else None
        rows.results.append(
            Result(
                call.tool_call_id,
                session_id,
                line.timestamp,
                output,
                bool(block.is_error),
                exited and int(exited[1]),
                child,
            )
        )
        if (edit := call.edit) and not block.is_error:
            if details.type == "create":
                edit.operation, edit.lines_removed = "create", 0
            elif details.structured_patch:
                edit.operation = "update"
                hunk_lines = (text for hunk in details.structured_patch for text in hunk.lines)
                edit.lines_added, edit.lines_removed = diff_counts(hunk_lines)
            rows.edits.append(edit)


def read_subagent_title(path: Path, rows: Rows) -> None:
    """`<session>/subagents/…/agent-<id>.meta.json` holds the description of a subagent's task."""
    meta = json.loads(path.read_bytes() or b"{}")
    folder = next((parent for parent in path.parents if parent.name == "subagents"), None)
    if folder and isinstance(meta, dict) and isinstance(description := meta.get("description"), str):
        agent_id = path.name.removeprefix("agent-").removesuffix(".meta.json")
        title = description.encode(errors="replace").decode()
        rows.titles.append(Title(f"claude:{folder.parent.name}:{agent_id}", TitleRank.LABEL, 1, title))


def _loaded(attachment: Attachment) -> Iterator[tuple[str, str, str]]:
    """The kind, name and text of each skill and MCP server that is announced to the model."""
    with suppress(ValueError):
        if attachment.type == "skill_listing":
            for entry in re.split(
                r"\n(?=- [\w:.-]+(?::|$))", msgspec.json.decode(attachment.content, type=str), flags=re.M
            ):
                if name := re.match(r"- ([\w:.-]*\w)", entry):
                    yield "skill", name[1], entry
        elif attachment.type == "mcp_instructions_delta":
            names, blocks = (
                msgspec.json.decode(one, type=list[str]) for one in (attachment.added_names, attachment.added_blocks)
            )
            yield from (("mcp", re.sub(r"[^\w-]", "_", name), text) for name, text in zip(names, blocks, strict=False))
        elif attachment.type == "deferred_tools_delta":
            tools = [
                name for name in msgspec.json.decode(attachment.added_names, type=list[str]) if name.startswith("mcp__")
            ]
            for server, own in groupby(sorted(tools), lambda name: name.split("__")[1]):
                yield "mcp", server, "\n".join(own)


def _part(line: Line, session_id: str, number: int) -> MessagePart:
    part_id = f"claude:{line.uuid}" if line.uuid else f"{session_id}:{number}"
    rank = copy_rank(line) if line.is_sidechain or line.session_kind else 0
    return MessagePart(part_id, part_id, session_id, number, line.timestamp, "reply", None, None, None, None, rank)


def _joined(text: str | None, more: str) -> str:
    return f"{text}\n\n{more}" if text else more


def _classify(text: str, line: Line) -> tuple[MessageKind, str]:
    """Most `user` lines are not typed by a person."""
    if line.is_compact_summary:
        return "summary", text
    if line.is_meta:
        return "injected", text
    wrappers = _WRAPPERS.match(text)
    typed = text[wrappers.end() :] if wrappers else text.lstrip()
    if not typed or typed.startswith(_INJECTED):
        return "injected", text
    if line.is_sidechain:
        return "delegation", text
    if typed.startswith(("<command-name>", "<command-message>")):
        return "command", typed
    return "shell" if typed.startswith("<bash-input>") else "prompt", typed if wrappers else text


def _intended_edit(call_id: str, part: MessagePart, name: str | None, arguments: str | None) -> Edit | None:
    changes = intended_changes(name, arguments, None)
    return Edit(call_id, part.session_id, part.created_at, *changes[0], is_confirmed=True) if changes else None

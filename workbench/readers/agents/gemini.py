"""Gemini CLI: a log of operations on a list of messages or, in older versions, the list itself."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Raw, field

from workbench.readers.blocks import output_of
from workbench.readers.contract import Position, Reader, Source, Variables, folder_named
from workbench.readers.conversation import Conversation, ConversationParser
from workbench.readers.jsonl import read_lines
from workbench.readers.records import MessageKind, MessagePart, Rows, TitleRank
from workbench.readers.rewrites import rewritten
from workbench.readers.shapes import Count, Instant, Shape, decoded, read_companion, read_document
from workbench.regexes import regex

_KINDS: dict[str | None, MessageKind] = {"user": "prompt", "gemini": "reply", "error": "error"}
_CONTEXT = "<session_context>"
_WORKSPACE = regex(r"Workspace Directories:\**\s+- (.+)|working in the directory: (.+)")
_EXIT_CODE = regex(r"^Exit Code: (-?\d{1,9})$", re.MULTILINE)


class Response(Shape):
    id: str | None = None
    response: Any = None

    def text(self) -> str:
        said = self.response
        return output_of(said.get("output", said.get("error", said)) if isinstance(said, dict) else said)


class Function(Shape):
    id: str | None = None
    name: str | None = None
    args: Raw = Raw()


class Part(Shape, rename="camel"):
    text: str | None = None
    thought: bool | None = None
    inline_data: Shape | None = None
    function_call: Function | None = None
    function_response: Response | None = None


class ToolCall(Function):
    result: list[Part] | Part | str | None = None
    status: str | None = None
    timestamp: Instant | None = None


class Thought(Shape):
    subject: str | None = None
    description: str | None = None


class Tokens(Shape):
    input: Count | None = None
    output: Count | None = None
    cached: Count | None = None
    thoughts: Count | None = None
    tool: Count | None = None


class Line(Shape, rename="camel"):
    id: str | None = None
    timestamp: Instant | None = None
    type: str | None = None
    content: list[Part] | Part | str | None = None
    thoughts: list[Thought] | None = None
    tokens: Tokens | None = None
    model: str | None = None
    tool_calls: list[ToolCall] | None = None
    patch: "Line | None" = field(default=None, name="$set")
    rewind_to: str | None = field(default=None, name="$rewindTo")
    # The rest are fields of the header.
    session_id: str | None = None
    start_time: Instant | None = None
    summary: str | None = None
    messages: list[Raw] | None = None


class Projects(Shape):
    projects: dict[str, str] = {}


class Parser(ConversationParser):
    shape = Line
    session: str = ""
    parent: str | None = None
    cwd: str | None = None

    def feed(self, lines: Iterable[tuple[int, Line]], rows: Rows, position: Position | None = None) -> None:
        for number, line in lines:
            if line.session_id and not self.memories:
                self.session = line.session_id
            talk = self.conversation(rows, f"gemini:{self.session}")
            if not talk.thread.started_at:
                talk.describe(started_at=line.start_time or line.timestamp, cwd=self.cwd, parent_session_id=self.parent)
            if line.id:
                _take_message(talk, number, line, revision=number)
            elif line.patch or line.session_id:
                header = line.patch or line
                talk.name(header.summary, TitleRank.GENERATED, number)
                listed = list(decoded(header.messages or [], Line, position or Position()))
                # After a compression, the list is a summary and copies of the last turns, under new ids.
                is_rebuilt = line.patch and not any(message.tokens for _, message in listed)
                for index, message in listed:
                    message.type = "info" if is_rebuilt else message.type
                    _take_message(talk, number if line.patch else index, message, revision=0)
            elif not line.rewind_to:  # What a rewind takes back was still paid for.
                self.unknown_records += 1


def _take_message(talk: Conversation, number: int, line: Line, revision: int) -> None:
    """The same id again replaces a message. Its counts are those of one request, and never running totals."""
    message_id, kind = f"gemini:{line.id}", _KINDS.get(line.type, "injected")
    if tokens := line.tokens:
        counts = (tokens.input or 0) + (tokens.tool or 0), (tokens.output or 0) + (tokens.thoughts or 0)
        talk.bill(
            message_id, number, line.timestamp, line.model, (*counts, tokens.cached, 0),
            includes_cache=True, reasoning_tokens=tokens.thoughts, revision=revision,
        )  # fmt: skip
    if kind == "reply" and not talk.wants_text:
        return
    text = text_of(line.content)
    if text.startswith(_CONTEXT):
        # Every session gives this message the same id.
        message_id, kind = f"{talk.session_id}:{line.id}", "injected"
        talk.describe(cwd=(found := _WORKSPACE.search(text)) and (found[1] or found[2]).strip())
    thinking = "\n\n".join("\n".join(filter(None, [one.subject, one.description])) for one in line.thoughts or [])
    part = talk.say(
        message_id, number, line.timestamp, kind, text, thinking=thinking, model=line.model,
        request_id=message_id if tokens else None, revision=revision,
    )  # fmt: skip
    for index, call in enumerate(line.tool_calls or []):
        _take_call(talk, part, call.id or str(index), call)


def _take_call(talk: Conversation, reply: MessagePart, call_id: str, call: ToolCall) -> None:
    talk.call(reply, call_id, call.name, call.args)
    if call.status in ("success", "error", "cancelled"):
        output = text_of(call.result, with_responses=True)
        exited = _EXIT_CODE.search(output) if call.name == "run_shell_command" else None
        code = int(exited[1]) if exited else None
        talk.answer(call_id, call.timestamp, output, call.status != "success" or bool(code), exit_code=code)


def text_of(content: list[Part] | Part | str | None, *, with_responses: bool = False) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    texts = (
        part.function_response.text() if with_responses and part.function_response
        else "[image]" if part.inline_data
        else None if part.thought
        else part.text
        for part in (content if isinstance(content, list) else [content])
    )  # fmt: skip
    return "\n\n".join(filter(None, texts))


def _project_path(folder: Path) -> str | None:
    """A project's folder is named by a slug, or by the hash of its path."""
    from hashlib import sha256

    with suppress(OSError):
        return (folder / ".project_root").read_text(encoding="utf-8", errors="replace").strip()
    known = read_companion(folder.parent.parent / "projects.json", Projects).projects
    return next(
        (path for path, slug in known.items() if folder.name in (slug, sha256(path.encode()).hexdigest())), None
    )


class Gemini(Reader):
    name = "gemini"
    patterns = ("tmp/*/chats",)
    endings = (".jsonl", ".json")
    keeps_days = 30

    def default_roots(self, home: Path, variable: Variables) -> list[Path]:
        return [folder_named(variable("GEMINI_CLI_HOME"), home) / ".gemini"]

    def recognises(self, record: dict[str, Any]) -> bool:
        return "projectHash" in record or "$set" in record or record.get("type") == "gemini"

    def read(self, source: Source, position: Position, rows: Rows) -> Iterator[int]:
        path = Path(source.path)
        is_subagent = path.parent.parent.name == "chats"
        parser = Parser(session=path.stem, parent=f"gemini:{path.parent.name}" if is_subagent else None)
        parser.cwd = _project_path(path.parent.parent.parent if is_subagent else path.parent.parent)
        if path.suffix != ".json":
            yield from read_lines(source.path, parser, self.recognises, position, rows)
            return
        with rewritten(position, rows):
            if (document := read_document(path, Line)).session_id:
                parser.feed([(0, document)], rows, position)
                parser.finish(rows)
        yield source.size


READERS = [Gemini()]

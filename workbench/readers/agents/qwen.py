"""Qwen Code: Claude Code's envelope around Gemini's parts. A fork copies rows under the same uuid."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from workbench.readers.agents.gemini import Part, text_of
from workbench.readers.contract import Position, Reader, Source, Variables, folder_named
from workbench.readers.conversation import Conversation, ConversationParser
from workbench.readers.jsonl import read_lines
from workbench.readers.records import CopyRank, Rows, TitleRank
from workbench.readers.shapes import Count, Instant, Shape


class Usage(Shape, rename="camel"):
    prompt_token_count: Count | None = None
    candidates_token_count: Count | None = None
    cached_content_token_count: Count | None = None
    thoughts_token_count: Count | None = None
    total_token_count: Count | None = None


class Telemetry(Shape):
    model: str | None = None
    subagent_name: str | None = None
    input_token_count: Count | None = None
    output_token_count: Count | None = None
    cached_content_token_count: Count | None = None
    thoughts_token_count: Count | None = None
    total_token_count: Count | None = None


class Payload(Shape, rename="camel"):
    ui_event: Telemetry | None = None
    custom_title: str | None = None


class Message(Shape):
    parts: list[Part] | None = None


class Outcome(Shape):
    status: str | None = None


class Origin(Shape, rename="camel"):
    session_id: str | None = None


class Line(Shape, rename="camel"):
    uuid: str | None = None
    session_id: str | None = None
    timestamp: Instant | None = None
    type: str | None = None
    cwd: str | None = None
    version: str | None = None
    git_branch: str | None = None
    agent_id: str | None = None
    model: str | None = None
    message: Message | None = None
    usage_metadata: Usage | None = None
    tool_call_result: Outcome | None = None
    system_payload: Payload | None = None
    forked_from: Origin | None = None


class Parser(ConversationParser):
    shape = Line
    file_session: str = ""

    def feed(self, lines: Iterable[tuple[int, Line]], rows: Rows) -> None:
        for number, line in lines:
            main = f"qwen:{line.session_id or self.file_session}"
            talk = self.conversation(rows, f"{main}:{line.agent_id}" if line.agent_id else main)
            if not talk.thread.cwd:
                origin = line.forked_from and line.forked_from.session_id
                talk.describe(
                    started_at=line.timestamp, cwd=line.cwd, branch=line.git_branch, agent_version=line.version,
                    parent_session_id=line.agent_id and main, forked_from_session_id=origin and f"qwen:{origin}",
                )  # fmt: skip
            key = f"qwen:{line.uuid}" if line.uuid else f"{talk.session_id}:{number}"
            if line.usage_metadata and line.type == "assistant":
                _bill(talk, key, number, line, line.model, line.usage_metadata)
            if payload := line.system_payload:
                talk.name(payload.custom_title, TitleRank.CHOSEN, number)
                # Telemetry repeats the usage of replies, but is the only record of a subagent's.
                if (event := payload.ui_event) and event.subagent_name and event.input_token_count:
                    counts = event.cached_content_token_count, event.thoughts_token_count, event.total_token_count
                    _bill(
                        talk,
                        key,
                        number,
                        line,
                        event.model,
                        Usage(event.input_token_count, event.output_token_count, *counts),
                    )
            elif line.message and talk.wants_text:
                _take_message(talk, key, number, line, line.message.parts or [])
            self.unknown_records += line.type not in ("user", "assistant", "tool_result", "system")


def _bill(talk: Conversation, key: str, number: int, line: Line, model: str | None, usage: Usage) -> None:
    """Some providers count thoughts among the candidates and some do not, so the total tells the output."""
    prompt, thoughts = usage.prompt_token_count or 0, usage.thoughts_token_count
    output = max((usage.total_token_count or 0) - prompt, usage.candidates_token_count or 0, thoughts or 0)
    talk.bill(
        key, number, line.timestamp, model, (prompt, output, usage.cached_content_token_count, 0),
        includes_cache=True, reasoning_tokens=thoughts, branch=line.git_branch or None, copy_rank=_copy_rank(line),
    )  # fmt: skip


def _take_message(talk: Conversation, key: str, number: int, line: Line, parts: list[Part]) -> None:
    status = line.tool_call_result.status if line.tool_call_result else None
    for part in parts:
        if response := part.function_response:
            talk.answer(response.id, line.timestamp, response.text(), status != "success" if status else None)
    if line.type == "user":
        talk.say(key, number, line.timestamp, "prompt", text_of(parts), copy_rank=_copy_rank(line))
    elif line.type == "assistant":
        reply = talk.say(
            key, number, line.timestamp, "reply", text_of(parts), model=line.model, copy_rank=_copy_rank(line),
            thinking="\n\n".join(part.text for part in parts if part.thought and part.text),
            request_id=key if line.usage_metadata else None, is_unlogged=False if line.agent_id else None,
        )  # fmt: skip
        for index, part in enumerate(parts):
            if call := part.function_call:
                talk.call(reply, call.id or str(index), call.name, call.args)


def _copy_rank(line: Line) -> int:
    return CopyRank.BACKGROUND if line.forked_from else CopyRank.ORIGINAL


class Qwen(Reader):
    name = "qwen"
    patterns = ("projects/*/chats", "projects/*/subagents")

    def default_roots(self, home: Path, variable: Variables) -> list[Path]:
        usual = folder_named(variable("QWEN_HOME"), home / ".qwen")
        return list(dict.fromkeys([folder_named(variable("QWEN_RUNTIME_DIR"), usual), usual]))

    def recognises(self, record: dict[str, Any]) -> bool:
        has_parts = isinstance(message := record.get("message"), dict) and "parts" in message
        return "sessionId" in record and (has_parts or "systemPayload" in record)

    def read(self, source: Source, position: Position, rows: Rows) -> Iterator[int]:
        return read_lines(source.path, Parser(file_session=Path(source.path).stem), self.recognises, position, rows)


READERS = [Qwen()]

"""GitHub Copilot CLI: a log of events. It logs input tokens only when it shuts down, as running totals per model."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Raw

from workbench.readers.contract import Position, Reader, Source, Variables, folder_named
from workbench.readers.conversation import Conversation, ConversationParser
from workbench.readers.jsonl import read_lines
from workbench.readers.records import MessageKind, OwnTotal, Rows, Title, TitleRank
from workbench.readers.shapes import Count, Instant, RunningCount, Shape, SmallInteger
from workbench.regexes import regex

_NANO_AIU_PER_USD = 1e11
_EXIT_CODE = regex(r"exit code (-?\d{1,9})>\s*$")
_FAMILIES = ("session.", "assistant.", "user.", "system.", "tool.", "subagent.", "hook.", "permission.", "skill.")


class Bill(Shape, rename="camel"):
    total_nano_aiu: SmallInteger | None = None


class Usage(Shape, rename="camel"):
    input_tokens: RunningCount | None = None
    output_tokens: RunningCount | None = None
    cache_read_tokens: RunningCount | None = None
    cache_write_tokens: RunningCount | None = None
    reasoning_tokens: RunningCount | None = None
    model: str | None = None  # These two are only in a compaction's usage.
    copilot_usage: Bill | None = None

    def counts(self) -> tuple[int, int, int, int]:
        return (
            self.input_tokens or 0,
            self.output_tokens or 0,
            self.cache_read_tokens or 0,
            self.cache_write_tokens or 0,
        )


class Requests(Shape):
    count: Count | None = None


class Metrics(Bill):
    usage: Usage | None = None
    requests: Requests | None = None


class Context(Shape):
    cwd: str | None = None
    branch: str | None = None


class ToolRequest(Shape, rename="camel"):
    tool_call_id: str | None = None
    name: str | None = None
    arguments: Raw = Raw()


class Outcome(Shape):
    content: str | None = None
    message: str | None = None


class Data(Bill, rename="camel"):
    session_id: str | None = None
    copilot_version: str | None = None
    context: Context | None = None
    content: str | None = None
    message: str | None = None
    is_autopilot_continuation: bool | None = None
    model: str | None = None
    reasoning_text: str | None = None
    tool_requests: list[ToolRequest] | None = None
    output_tokens: Count | None = None
    tool_call_id: str | None = None
    success: bool | None = None
    result: Outcome | None = None
    error: Outcome | str | None = None
    agent_display_name: str | None = None
    summary_content: str | None = None
    compaction_tokens_used: Usage | None = None
    model_metrics: dict[str, Metrics] | None = None


class Event(Shape, rename="camel"):
    type: str | None = None
    data: Data | None = None
    id: str | None = None
    timestamp: Instant | None = None
    agent_id: str | None = None


class Parser(ConversationParser):
    shape = Event
    session_id: str = ""
    run: str = ""  # Names the stretch since the last shutdown, by its first event.
    totals: dict[str, list[int]] = {}  # Per model, as of the last shutdown.
    outputs: dict[str, tuple[int, int]] = {}  # Per model, the replies and their output tokens since then.

    def feed(self, lines: Iterable[tuple[int, Event]], rows: Rows) -> None:
        for number, event in lines:
            kind, data = event.type or "", event.data or Data()
            if kind == "session.start" and data.session_id and not self.memories:
                self.session_id = f"copilot:{data.session_id}"
            self.run = self.run or event.id or str(number)
            main = talk = self.conversation(rows, self.session_id)
            if event.agent_id:
                talk = self.conversation(rows, f"{self.session_id}:{event.agent_id}")
                talk.describe(parent_session_id=self.session_id, started_at=event.timestamp, cwd=main.thread.cwd)
            elif data.context or not main.thread.started_at:
                place = data.context or Context()
                main.describe(
                    started_at=event.timestamp, cwd=place.cwd, branch=place.branch, agent_version=data.copilot_version
                )
            if talk.wants_text:
                self._take_text(talk, number, event, data)
            elif data.model_metrics is not None and kind == "session.shutdown":
                self._take_totals(main, number, event, data.model_metrics)
            elif used := data.compaction_tokens_used:
                cost = _dollars(used.copilot_usage.total_nano_aiu if used.copilot_usage else None)
                key = f"{self.session_id}:{event.id or number}"
                main.bill(
                    key, number, event.timestamp, used.model, used.counts(), includes_cache=True, reported_cost_usd=cost
                )
            elif kind == "assistant.message" and data.output_tokens:
                self._take_output(main, number, event, data)
            if kind == "session.shutdown":
                self.run, self.outputs = "", {}
            self.unknown_records += not kind.startswith(_FAMILIES) and kind != "abort"

    def _request_id(self, model: str | None) -> str:
        return f"{self.session_id}:{self.run}:{model or ''}"

    def _take_output(self, talk: Conversation, number: int, event: Event, data: Data) -> None:
        """All that is known of a session that is running or was killed. A shutdown replaces it."""
        if not data.model:
            return  # The shutdown's row for its model could not replace it.
        replies, output = self.outputs.get(data.model, (0, 0))
        replies, output = self.outputs[data.model] = replies + 1, output + (data.output_tokens or 0)
        request = talk.bill(
            self._request_id(data.model), number, event.timestamp, data.model, (0, output, 0, 0),
            is_aggregate=True, request_count=replies, revision=number,
        )  # fmt: skip
        request.input_tokens = None

    def _take_totals(self, talk: Conversation, number: int, event: Event, metrics: dict[str, Metrics]) -> None:
        for model in self.outputs.keys() - metrics.keys() if metrics else ():
            # The totals name this model another way, and hold its output.
            talk.bill(self._request_id(model), number, event.timestamp, model, (0, 0, 0, 0), revision=number)
        for model, used in metrics.items():
            usage, count = used.usage or Usage(), used.requests.count if used.requests else None
            now = [*usage.counts(), usage.reasoning_tokens or 0, count or 0, used.total_nano_aiu or 0]
            before, self.totals[model] = self.totals.get(model, [0] * len(now)), now
            added = [new - old for new, old in zip(now, before, strict=True)]
            # A total that has fallen has started again.
            prompt, output, read, written, reasoning, requests, charge = now if min(added[:4]) < 0 else added
            talk.bill(
                self._request_id(model), number, event.timestamp, model, (prompt, output, read, written),
                includes_cache=True, is_aggregate=True, request_count=requests if requests > 0 else None,
                reasoning_tokens=max(reasoning, 0), revision=number,
                reported_cost_usd=None if used.total_nano_aiu is None else _dollars(max(charge, 0)),
            )  # fmt: skip

    def _take_text(self, talk: Conversation, number: int, event: Event, data: Data) -> None:
        message_id, at = f"{talk.session_id}:{event.id or number}", event.timestamp
        if event.type == "assistant.message":
            request_id = self._request_id(data.model) if data.model and data.output_tokens else None
            reply = talk.say(
                message_id, number, at, "reply", data.content,
                thinking=data.reasoning_text, model=data.model, request_id=request_id,
                is_unlogged=False if event.agent_id else None,  # A subagent's usage is in its parent's totals.
            )  # fmt: skip
            for index, call in enumerate(data.tool_requests or []):
                talk.call(reply, call.tool_call_id or str(index), call.name, call.arguments)
        elif event.type == "tool.execution_complete" and data.tool_call_id:
            failure = data.error.message if isinstance(data.error, Outcome) else data.error
            output = (data.result.content if data.result else None) or failure
            code = int(exited[1]) if (exited := _EXIT_CODE.search((output or "")[-60:])) else None
            child = f"{self.session_id}:{data.tool_call_id}"
            talk.answer(
                data.tool_call_id, at, output, data.success is False or bool(code),
                exit_code=code, child_session_id=child if child in self.memories else None,
            )  # fmt: skip
        elif event.type == "subagent.started" and event.agent_id:
            talk.name(data.agent_display_name, TitleRank.LABEL, number)
        elif data.total_nano_aiu is not None:
            talk.rows.own_totals.append(OwnTotal(self.session_id, number, data.total_nano_aiu / _NANO_AIU_PER_USD))
        else:
            kinds: dict[str | None, tuple[MessageKind, str | None]] = {
                "user.message": ("injected" if data.is_autopilot_continuation else "prompt", data.content),
                "system.notification": ("injected", data.content),
                "session.error": ("error", data.message),
                "session.compaction_complete": ("summary", data.summary_content),
            }
            if event.type in kinds:
                talk.say(message_id, number, at, *kinds[event.type])


def _dollars(nano_aiu: int | None) -> float | None:
    return None if nano_aiu is None else nano_aiu / _NANO_AIU_PER_USD


def _title_beside(path: Path) -> str | None:
    import yaml

    with suppress(OSError, yaml.YAMLError, RecursionError), path.with_name("workspace.yaml").open("rb") as file:
        if isinstance(workspace := yaml.load(file, yaml.BaseLoader), dict):
            title = workspace.get("name") or workspace.get("summary")
            return title.encode(errors="replace").decode() if isinstance(title, str) else None
    return None


class Copilot(Reader):
    name = "copilot"
    patterns = ("session-state/*/events.jsonl", "session-state/*.jsonl")
    companions = ("workspace.yaml",)

    def default_roots(self, home: Path, variable: Variables) -> list[Path]:
        return [folder_named(variable("COPILOT_HOME"), home / ".copilot")]

    def recognises(self, record: dict[str, Any]) -> bool:
        return "data" in record and str(record.get("type")).startswith(_FAMILIES)

    def read(self, source: Source, position: Position, rows: Rows) -> Iterator[int]:
        path = Path(source.path)
        session_id = f"copilot:{path.parent.name if path.name == 'events.jsonl' else path.stem}"
        yield from read_lines(source.path, Parser(session_id=session_id), self.recognises, position, rows)
        if rows.layer == "text" and os.path.exists(path.with_name("workspace.yaml")) and (title := _title_beside(path)):
            rows.titles.append(Title(session_id, TitleRank.GENERATED, 0, title))


READERS = [Copilot()]

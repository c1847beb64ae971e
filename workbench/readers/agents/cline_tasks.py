"""Cline, Roo Code and Kilo Code, the editor extensions: a folder per task."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import msgspec
from msgspec import Raw

from workbench.caches import stamp_of
from workbench.readers.agents.cline import ModelInfo, data_folder
from workbench.readers.blocks import Block
from workbench.readers.contract import Position, Reader, Root, Source, Variables, Walk, editor_folders
from workbench.readers.conversation import Conversation
from workbench.readers.records import MessageKind, MessagePart, Request, Rows, SourceRank, region_of
from workbench.readers.rewrites import rewritten
from workbench.readers.shapes import (
    Dollars,
    RunningCount,
    Shape,
    SmallInteger,
    decoded,
    decoded_one,
    moment,
    read_companion,
    read_document,
)
from workbench.regexes import regex

EXTENSIONS = {"cline": "saoudrizwan.claude-dev", "roo": "rooveterinaryinc.roo-cline", "kilo": "kilocode.kilo-code"}

_CLI_FOLDERS = {"roo": ".vscode-mock/global-storage", "kilo": ".kilocode/cli/global"}
_SERVERS = ("vscode-server", "vscode-server-insiders", "vscodium-server", "cursor-server", "windsurf-server")
_HISTORY = "api_conversation_history.json"
_COUNTS_CACHE_FROM = {"roo": 1_761_868_800_000, "kilo": 1_762_905_600_000}  # Roo 3.29.5 and Kilo 4.119.0.
_PROVIDERS_THAT_COUNT_CACHE = ("openai", "litellm", "xai", "requesty", "openai-codex")  # In Cline.
_TEXT_KINDS: dict[str | None, MessageKind] = {"task": "prompt", "user_feedback": "prompt", "error": "error"}
_MODEL = regex(rb"<model>([^<\\]{1,200})</model>")
_FOLDER = regex(rb"# Current Work(?:ing|space) Directory \((?!Primary:)(.{1,1000}?)\) Files")

Amounts = tuple[int, int, int, int, float | None]  # The four disjoint counts, and the extension's own cost.


class Condensed(Shape):
    summary: str | None = None


class Row(Shape, rename="camel"):
    ts: SmallInteger | None = None
    say: str | None = None
    ask: str | None = None
    text: str | None = None
    images: list[Raw] | None = None
    model_info: ModelInfo | None = None
    context_condense: Condensed | None = None


class Usage(Shape, rename="camel"):
    tokens_in: RunningCount | None = None
    tokens_out: RunningCount | None = None
    cache_reads: RunningCount | None = None
    cache_writes: RunningCount | None = None
    cost: Dollars | None = None
    api_protocol: str | None = None


class Tool(Shape, rename="camel"):
    tool: str | None = None
    server_name: str | None = None
    tool_name: str | None = None


class Item(Shape, rename="camel"):
    """A task as its extension lists it."""

    id: str | None = None
    workspace: str | None = None
    cwd_on_task_initialization: str | None = None
    parent_task_id: str | None = None


class ModelUse(Shape):
    ts: SmallInteger | None = None
    model_id: str | None = None
    model_provider_id: str | None = None


class Document(Shape):
    messages: list[Raw] | None = None
    items: list[Item] | None = None
    model_usage: list[ModelUse] | None = None


class Seen(Shape):
    """What earlier readings of a task have archived."""

    path: str = ""
    last_ts: int = 0
    amounts: dict[str, Amounts] = {}
    models: dict[int, str] = {}  # As the tags gave them, before a condensing dropped those.


class Tasks(Reader):
    rank = SourceRank.SECOND_COPY  # Cline's CLI puts a resumed task's whole total into its own session.
    patterns = ("tasks/*/ui_messages.json",)
    endings = (f"{os.sep}ui_messages.json",)
    companions = (_HISTORY, "history_item.json")

    def __init__(self, name: str, agent: str) -> None:
        self.name, self._agent, self._extension = name, agent, EXTENSIONS[agent]

    def default_roots(self, home: Path, variable: Variables) -> list[Path]:
        folders = editor_folders(home, variable, "Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf")
        folders += [home / f".{server}/data/User/globalStorage" for server in _SERVERS]
        own = data_folder(home, variable) if self._agent == "cline" else home / _CLI_FOLDERS[self._agent]
        return [*(folder / self._extension for folder in folders), own]

    def find(self, root: Root, walk: Walk) -> Iterator[Source]:
        """Of the copies of a task in several editors, only the newest is read."""
        for source in super().find(root, walk):
            source.key = f"task:{Path(source.path).parent.name}"
            yield source

    def claims(self, path: str, records: list[dict[str, Any]]) -> bool:
        if not path.endswith(self.endings):
            return False
        if placed := next((agent for agent, extension in EXTENSIONS.items() if extension in path), None):
            return self._agent == placed
        if Path(path).with_name("history_item.json").exists():
            return self._agent == "roo"
        # Only Cline opens a task with this row, and only the other two tag their requests with the model.
        is_cline = any(record.get("say") == "task" for record in records) or not _tagged_models(
            _history(Path(path).parent)
        )
        return self._agent == ("cline" if is_cline else "kilo")

    def read(self, source: Source, position: Position, rows: Rows) -> Iterator[int]:
        with rewritten(position, rows):
            if listed := read_document(source.path, Document, "messages").messages:
                _Task(self._agent, Path(source.path).parent, position, rows).take(list(decoded(listed, Row, position)))
        yield source.size


class _Task:
    """What the extension showed: a row for each request, and then rows for what came of it."""

    def __init__(self, agent: str, folder: Path, position: Position, rows: Rows) -> None:
        self._agent, self._position, self._path, self._seen = agent, position, str(folder), Seen()
        self._key = f"task:{folder.name}"  # Without the agent, which is a guess for a copy in another folder.
        history = _history(folder)
        self._tagged_models = _tagged_models(history)
        self._model_uses = read_companion(folder / "task_metadata.json", Document).model_usage or []
        listing = folder.parent.parent / "state/taskHistory.json"
        item = _listed(listing, stamp_of(listing)).get(folder.name) or read_companion(
            folder / "history_item.json", Item
        )
        shown = (found := _FOLDER.search(history)) and found[1].decode(errors="replace").replace("\\\\", "\\")
        self._talk = Conversation.begin(
            rows, f"{agent}:{folder.name}", cwd=item.workspace or item.cwd_on_task_initialization or shown,
            parent_session_id=item.parent_task_id and f"{agent}:{item.parent_task_id}",
        )  # fmt: skip

    def take(self, rows: list[tuple[int, Row]]) -> None:
        seen = self._seen = msgspec.msgpack.decode(self._position.past or b"\x80", type=Seen)
        last_ts = max((row.ts or 0 for _, row in rows), default=0)
        if seen.path not in ("", self._path) and last_ts < seen.last_ts:
            return  # An older copy of the task.
        self._talk.describe(started_at=moment(rows[0][1].ts) if rows else None)
        rows = list(_joined(rows))
        remaining, request = sum(row.say == "api_req_started" for _, row in rows), None
        present: dict[str, Amounts] = {}
        removed: list[Amounts] = []
        for number, row in rows:
            if row.say in ("api_req_started", "subagent_usage"):
                is_single = row.say == "api_req_started"
                key, (model, amounts) = f"{self._key}:{row.ts or number}", self._usage_of(row, remaining)
                billed, present[key] = self._bill(key, number, row, model, amounts, is_single=is_single), amounts
                request, remaining = billed if is_single else request, remaining - is_single
            elif row.say in ("deleted_api_reqs", "api_req_deleted"):
                model, amounts = self._usage_of(row, remaining)
                removed.append(amounts)
                last_removal = number, row, model
            elif self._talk.wants_text:
                self._take_text(number, row, request)
        # A restore sums up the requests that it removes. Those that were archived before must not count again.
        archived = [amounts for key, amounts in seen.amounts.items() if key not in present]
        self._position.past = msgspec.msgpack.encode(Seen(self._path, last_ts, seen.amounts | present, seen.models))
        if removed:
            rest = (
                max(sum(one[index] or 0 for one in removed) - sum(one[index] or 0 for one in archived), 0)
                for index in range(5)
            )
            self._bill(f"{self._key}:removed", *last_removal, cast(Amounts, tuple(rest)), is_single=False)

    def _model_and_provider(self, row: Row) -> tuple[str | None, str | None]:
        """Only Cline logs them."""
        info = row.model_info or ModelInfo()
        use = next((use for use in reversed(self._model_uses) if (use.ts or 0) <= (row.ts or 0)), None)
        use = use or next(iter(self._model_uses), ModelUse())
        return info.model_id or use.model_id, info.provider_id or use.model_provider_id

    def _usage_of(self, row: Row, from_last: int) -> tuple[str | None, Amounts]:
        usage, (named, provider) = decoded_one(row.text, Usage, self._position), self._model_and_provider(row)
        # Each request leaves a tag. Condensing drops the first ones, so they are matched from the end.
        tags, known = self._tagged_models, self._seen.models
        if tags and from_last <= len(tags) and usage.tokens_out:
            known.setdefault(row.ts or 0, tags[-max(from_last, 1)])
        tagged = known.get(row.ts or 0) or (tags[max(len(tags) - max(from_last, 1), 0)] if tags else None)
        model = named or tagged
        if self._agent == "cline":
            counts_cache = provider in _PROVIDERS_THAT_COUNT_CACHE
        else:
            counts_cache = usage.api_protocol == "openai" or (row.ts or 0) >= _COUNTS_CACHE_FROM[self._agent]
        prompt, read, written = usage.tokens_in or 0, usage.cache_reads or 0, usage.cache_writes or 0
        fresh = prompt - read - written if counts_cache and prompt >= read + written else prompt
        return model, (fresh, usage.tokens_out or 0, read, written, usage.cost)

    def _bill(
        self, key: str, number: int, row: Row, model: str | None, amounts: Amounts, *, is_single: bool
    ) -> Request:
        return self._talk.bill(
            key, number, moment(row.ts), model, amounts[:4], reported_cost_usd=amounts[4],
            is_aggregate=not is_single, request_count=1 if is_single else None, revision=row.ts or 0,
            region=region_of(self._model_and_provider(row)[1]),
        )  # fmt: skip

    def _take_text(self, number: int, row: Row, request: Request | None) -> None:
        talk, kind, at = self._talk, row.say or row.ask, moment(row.ts)
        key = f"{self._key}:{row.ts or number}:{kind}"
        if kind in ("command_output", "mcp_server_response", "diff_error"):
            talk.answer("result", at, row.text, kind == "diff_error" or None)
        elif row.context_condense:
            talk.say(key, number, at, "summary", row.context_condense.summary)
        elif kind in _TEXT_KINDS or (kind == "text" and not request):
            blocks = [Block(text=row.text), *(Block("image") for _ in row.images or [])]
            talk.say(key, number, at, _TEXT_KINDS.get(kind, "prompt"), blocks)
        elif request and row.text and kind in ("tool", "command", "use_mcp_server"):
            tool = decoded_one(row.text, Tool) if kind != "command" else Tool()
            name = f"mcp__{tool.server_name}__{tool.tool_name}" if tool.server_name else tool.tool or kind
            # Only commands and MCP calls are followed by their result.
            call_id = "tool" if kind == "tool" else "result"
            talk.call(self._reply(key, number, row, request, Block()), call_id, name, row.text.removesuffix("REQ_APP"))
            talk.answer("tool", None, None, None)
        elif request and row.text and kind in ("text", "completion_result", "followup", "plan_mode_respond"):
            self._reply(key, number, row, request, Block(text=row.text))
        elif request and kind == "reasoning":
            self._reply(key, number, row, request, Block(thinking=row.text))

    def _reply(self, key: str, number: int, row: Row, request: Request, block: Block) -> MessagePart:
        is_billed = bool(request.input_tokens or request.output_tokens or request.cache_read_tokens)
        part = self._talk.say(
            key, number, moment(row.ts), "reply", [block], model=request.model,
            request_id=request.request_id if is_billed else None, is_unlogged=not is_billed,
        )  # fmt: skip
        part.message_id = request.request_id
        return part


def _history(folder: Path) -> bytes:
    with suppress(OSError):
        return (folder / _HISTORY).read_bytes()
    return b""


def _tagged_models(history: bytes) -> list[str]:
    return [tag.decode(errors="replace") for tag in _MODEL.findall(history)]


def _joined(rows: list[tuple[int, Row]]) -> Iterator[tuple[int, Row]]:
    """A command's output comes in many rows, and early versions log a request's counts in a row of their own."""
    request = output = None
    for _, row in rows:
        kind = row.say or row.ask
        if kind == "api_req_finished" and request:
            request.text = row.text
        elif kind == "command_output" and output and row.text:
            output.text, row.text = f"{output.text}\n{row.text}", None
        elif kind == "command_output" and row.text:
            output = row
        elif kind in ("command", "api_req_started"):
            request, output = row if kind == "api_req_started" else request, None
    return ((number, row) for number, row in rows if row.text or "command_output" not in (row.say, row.ask))


@lru_cache(1)
def _listed(path: Path, _stamp: str) -> dict[str | None, Item]:
    return {item.id: item for item in read_companion(path, Document, "items").items or []}


READERS = [Tasks("cline-tasks", "cline"), Tasks("roo", "roo"), Tasks("kilo-tasks", "kilo")]

"""Cline's CLI, and its extension from version 4 on: a folder per session."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Raw

from workbench.readers.blocks import Block, blocks_of
from workbench.readers.contract import Position, Reader, Source, Variables, folder_named
from workbench.readers.conversation import Conversation
from workbench.readers.records import Rows, TitleRank, region_of
from workbench.readers.rewrites import rewritten
from workbench.readers.shapes import (
    Dollars,
    RunningCount,
    Shape,
    Time,
    decoded,
    moment,
    read_companion,
    read_document,
)
from workbench.regexes import regex

_TYPED = regex(r"<user_input\b[^>]*>\s*(.*?)\s*</user_input>", re.DOTALL)
_END_OF_OLD_TASK = b"Warning: this is a legacy conversation"


class ModelInfo(Shape, rename="camel"):
    id: str | None = None
    model_id: str | None = None
    provider: str | None = None
    provider_id: str | None = None


class Document(Shape):
    messages: list[Raw] | None = None


def data_folder(home: Path, variable: Variables) -> Path:
    return folder_named(variable("CLINE_DATA_DIR"), folder_named(variable("CLINE_DIR"), home / ".cline") / "data")


class Metrics(Shape, rename="camel"):
    input_tokens: RunningCount | None = None
    output_tokens: RunningCount | None = None
    cache_read_tokens: RunningCount | None = None
    cache_write_tokens: RunningCount | None = None
    cost: Dollars | None = None


class Message(Shape, rename="camel"):
    id: str | None = None
    role: str | None = None
    content: list[Block] | str | None = None
    ts: Time = None
    model_info: ModelInfo | None = None
    metrics: Metrics | None = None


class Fork(Shape, rename="camel"):
    forked_from_session_id: str | None = None


class Manifest(Shape):
    started_at: Time = None
    model: str | None = None
    cwd: str | None = None
    title: str | None = None
    fork: Fork | None = None
    metadata: "Manifest | None" = None


class Sessions(Reader):
    """`<id>/<id>.messages.json`, with `<id>.json` and any subagents' messages beside it."""

    name = "cline"
    patterns = ("sessions/*/*.messages.json", "*/*.messages.json")
    endings = (".messages.json",)

    def default_roots(self, home: Path, variable: Variables) -> list[Path]:
        data = data_folder(home, variable)
        return list(dict.fromkeys([data, folder_named(variable("CLINE_SESSION_DATA_DIR"), data)]))

    def claims(self, path: str, records: list[dict[str, Any]]) -> bool:
        return path.endswith(self.endings)

    def read(self, source: Source, position: Position, rows: Rows) -> Iterator[int]:
        folder, name = Path(source.path).parent, Path(source.path).name.removesuffix(self.endings[0])
        manifest, main = read_companion(folder / f"{folder.name}.json", Manifest), f"cline:{folder.name}"
        with rewritten(position, rows):
            listed = read_document(source.path, Document, "messages").messages or []
            is_child, about = name != folder.name, manifest.metadata or manifest
            original = None if is_child or not about.fork else about.fork.forked_from_session_id
            talk = Conversation.begin(
                rows, f"{main}:{name}" if is_child else main, parent_session_id=is_child and main,
                cwd=manifest.cwd, started_at=moment(manifest.started_at),
                forked_from_session_id=original and f"cline:{original}",
            )  # fmt: skip
            talk.name(None if is_child else about.title, TitleRank.GENERATED)
            at = talk.thread.started_at
            # A task of version 3 that is resumed has its whole total on its last reply.
            old_end = next((end for end, text in enumerate(listed, 1) if _END_OF_OLD_TASK in bytes(text)), 0)
            for number, message in decoded(listed, Message, position):
                # A fork, an edit or a restore starts a session with copies of messages, under their random ids.
                key = f"cline:{message.id}" if message.id else f"{talk.session_id}:{number}"
                at, info = moment(message.ts) or at, message.model_info or ModelInfo()
                talk.describe(started_at=at)
                model = info.id or manifest.model
                if used := message.metrics:
                    read, written = used.cache_read_tokens or 0, used.cache_write_tokens or 0
                    is_total, old_end = number < old_end, 0
                    talk.bill(
                        key, number, at, model, (used.input_tokens, used.output_tokens, read, written),
                        includes_cache=(used.input_tokens or 0) >= read + written, reported_cost_usd=used.cost,
                        region=region_of(info.provider), is_aggregate=is_total, request_count=None if is_total else 1,
                    )  # fmt: skip
                if message.role == "assistant":
                    talk.say(key, number, at, "reply", message.content, model=model, request_id=used and key)
                else:
                    for block in (blocks := blocks_of(message.content)):
                        block.text = block.text and _TYPED.sub(r"\1", block.text)
                    talk.say(key, number, at, "prompt", blocks)
        yield source.size


READERS = [Sessions()]

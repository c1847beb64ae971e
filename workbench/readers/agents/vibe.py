"""Mistral Vibe: a folder per session. Its messages have no time or usage, and `meta.json` has the running totals."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from workbench.readers.blocks import Block, FunctionCall, blocks_of
from workbench.readers.contract import Position, Reader, Root, Source, Variables, Walk, folder_named
from workbench.readers.conversation import Conversation, ConversationParser
from workbench.readers.jsonl import read_lines
from workbench.readers.records import CopyRank, MessageKind, Rows, TitleRank, region_of
from workbench.readers.rewrites import rewritten
from workbench.readers.shapes import (
    Count,
    Dollars,
    RunningCount,
    Shape,
    Time,
    decoded,
    moment,
    read_companion,
    revision_at,
)
from workbench.regexes import regex

_META = "meta.json"
_NEW_STORE = f"{os.sep}CURRENT"
_EXIT_CODE = regex(r"Return code: (-?\d{1,9})\b")


class Stats(Shape):
    steps: Count | None = None
    session_prompt_tokens: RunningCount | None = None
    session_completion_tokens: RunningCount | None = None
    session_cached_tokens: RunningCount | None = None
    session_cost: Dollars | None = None

    def counts(self) -> list[int]:
        return [self.session_prompt_tokens or 0, self.session_completion_tokens or 0, self.session_cached_tokens or 0]

    def covers(self, earlier: "Stats") -> bool:
        return all(now >= then for now, then in zip(self.counts(), earlier.counts(), strict=True))


class Run(Shape):
    """The totals that were last read. Early versions of Vibe start them from zero when a session is resumed."""

    stats: Stats
    carried: Stats  # The part of them that is its parent's.
    number: int = 0
    revision: int = 0
    messages: int | None = None


class Model(Shape):
    name: str | None = None
    alias: str | None = None
    provider: str | None = None


class Config(Shape):
    active_model: str | None = None
    models: list[Model] | dict[str, Model] | None = None


class Environment(Shape):
    working_directory: str | None = None


class Meta(Shape):
    session_id: str | None = None
    parent_session_id: str | None = None
    start_time: Time = None
    end_time: Time = None
    title: str | None = None
    git_branch: str | None = None
    model: str | None = None
    environment: Environment | None = None
    config: Config | None = None
    stats: Stats | None = None
    total_messages: Count | None = None

    def active_model(self) -> Model:
        config = self.config or Config()
        listed = config.models or []
        by_alias = listed if isinstance(listed, dict) else {one.alias or "": one for one in listed}
        active = by_alias.get(config.active_model or "", Model())
        return Model(active.name or self.model or config.active_model, provider=active.provider)


class Line(Shape):
    role: str | None = None
    content: list[Block] | str | None = None
    injected: bool | None = None
    reasoning_content: str | None = None
    tool_calls: list[FunctionCall] | None = None
    tool_call_id: str | None = None
    message_id: str | None = None


class Parser(ConversationParser):
    shape = Line
    session_id: str = ""
    folder: str = ""
    model: str | None = None
    copy_rank: int = 0

    def feed(self, lines: Iterable[tuple[int, Line]], rows: Rows) -> None:
        talk = self.conversation(rows, self.session_id)
        for number, line in lines:
            # A fork copies messages under their ids, which are unique only where they are uuids.
            is_unique = len(line.message_id or "") >= 32
            key = f"vibe:{line.message_id}" if is_unique else f"vibe:{self.folder}:{line.message_id or number}"
            if line.role == "tool":
                output = "\n".join(block.text or "" for block in blocks_of(line.content))
                exited = _EXIT_CODE.search(output) if (failed := output.startswith("<tool_error>")) else None
                talk.answer(line.tool_call_id, None, output, failed, exit_code=exited and int(exited[1]))
            elif line.role == "assistant":
                blocks = blocks_of(line.content) + [call.block() for call in line.tool_calls or []]
                details = {"thinking": line.reasoning_content, "model": self.model, "copy_rank": self.copy_rank}
                talk.say(key, number, None, "reply", blocks, **details)
            elif line.role:
                kind: MessageKind = "prompt" if line.role == "user" and not line.injected else "injected"
                talk.say(key, number, None, kind, line.content, copy_rank=self.copy_rank)
            else:
                self.unknown_records += 1


class Vibe(Reader):
    name = "vibe"
    patterns = ("logs/session/session_*", "logs/session/unified/*/CURRENT")
    endings = (f"{os.sep}messages.jsonl", _NEW_STORE)
    companions = (_META,)
    logs_usage = False

    def default_roots(self, home: Path, variable: Variables) -> list[Path]:
        return [folder_named(variable("VIBE_HOME"), home / ".vibe")]

    def find(self, root: Root, walk: Walk) -> Iterator[Source]:
        for source in super().find(root, walk):
            if _start_in_name(folder := Path(source.path).parent.name):
                source.key = f"vibe:{folder}"  # What is known of its earlier runs holds for any copy of it.
            # The session's id changes when its meta.json arrives, so its messages are then read again.
            source.key += "" if Path(source.path).with_name(_META).exists() else f":no {_META}"
            yield source

    def recognises(self, record: dict[str, Any]) -> bool:
        return "role" in record and ("message_id" in record or "injected" in record)

    def read(self, source: Source, position: Position, rows: Rows) -> Iterator[int]:
        if source.path.endswith(_NEW_STORE):
            position.note(0, "in the store of Vibe 3, which Workbench cannot read")
            return
        folder = Path(source.path).parent
        meta = read_companion(folder / _META, Meta)
        session_id, parent = f"vibe:{meta.session_id or folder.name}", meta.parent_session_id
        is_subagent = folder.parent.name == "agents"
        if is_subagent and not parent:
            parent = read_companion(folder.parent.parent / _META, Meta).session_id
        link = "parent_session_id" if is_subagent else "forked_from_session_id"
        facts = {
            "cwd": meta.environment and meta.environment.working_directory,
            "branch": meta.git_branch,
            "started_at": moment(meta.start_time) or moment(_start_in_name(folder.name)),
            link: parent and f"vibe:{parent}",
        }
        if rows.layer == "usage":
            with rewritten(position, rows):
                _bill(Conversation.begin(rows, session_id, **facts), meta, source, position)
            return
        rank = CopyRank.ORIGINAL if meta.session_id else CopyRank.UNPLACED
        parser = Parser(session_id=session_id, folder=folder.name, model=meta.active_model().name, copy_rank=rank)
        talk = parser.conversation(rows, session_id)
        talk.describe(**facts)
        talk.name(meta.title, TitleRank.GENERATED)
        yield from read_lines(source.path, parser, self.recognises, position, rows)


def _bill(talk: Conversation, meta: Meta, source: Source, position: Position) -> None:
    if not (stats := meta.stats) or not any(stats.counts()):
        return
    at = moment(meta.end_time)
    revision = revision_at(at) or source.modified_ns // 10**6
    last = msgspec.msgpack.decode(position.past, type=Run) if position.past else None
    if last and revision < last.revision:
        return  # An older copy.
    if not last:
        run = Run(stats, _carried_over(meta, stats, Path(source.path)))
    elif _has_started_again(last, meta, stats, Path(source.path)):
        run = Run(stats, Stats(), last.number + 1)
    else:
        run = Run(stats, last.carried, last.number)
    run.revision, run.messages, model = revision, meta.total_messages, meta.active_model()
    position.past = msgspec.msgpack.encode(run)
    prompt, output, cached = (now - before for now, before in zip(stats.counts(), run.carried.counts(), strict=True))
    talk.bill(
        f"{talk.session_id}:total{run.number or ''}", 0, at or talk.thread.started_at, model.name,
        (prompt, output, cached, 0), includes_cache=True, is_aggregate=True, request_count=None, revision=revision,
        reported_cost_usd=stats.session_cost and max(stats.session_cost - (run.carried.session_cost or 0), 0),
        region=region_of(model.provider),
    )  # fmt: skip


def _has_started_again(last: Run, meta: Meta, stats: Stats, messages: Path) -> bool:
    """A new run may have passed the totals of the last, but its steps are then only those of the new messages."""
    if not stats.covers(last.stats):
        return True
    # The versions that count cached tokens go on from the stored totals.
    if stats.session_cached_tokens is not None or not (last.messages and last.stats.steps and stats.steps):
        return False
    # A failed request is a step without a message, so the nearer of the two readings wins.
    return stats.steps < _steps_in(messages, last.messages, meta.total_messages) + last.stats.steps / 2


def _steps_in(messages: Path, start: int = 0, end: int | None = None) -> int:
    """Vibe counts a step for each prompt and each request."""
    lines = decoded(messages.read_bytes().splitlines()[start:end], Line, Position())
    return sum(line.role in ("user", "assistant") and not line.injected for _, line in lines)


def _carried_over(meta: Meta, stats: Stats, messages: Path) -> Stats:
    """A compaction or rewind may start a session that goes on from its parent's totals. A fork starts from zero."""
    if not meta.parent_session_id:
        return Stats()
    siblings = messages.parent.parent.glob(
        f"*_{glob.escape(re.sub(r'[^0-9A-Za-z-]', '', meta.parent_session_id[:8]))}/{_META}"
    )
    for parent in (read_companion(path, Meta) for path in siblings):
        if parent.session_id == meta.parent_session_id and (before := parent.stats):
            return before if stats.covers(before) and (stats.steps or 0) > _steps_in(messages) else Stats()
    return Stats()


def _start_in_name(folder: str) -> str | None:
    return f"{match[1]}T{match[2]}" if (match := re.search(r"_(\d{8})_(\d{6})", folder)) else None


READERS = [Vibe()]

"""Codex's billed requests and sessions."""

from collections.abc import Iterable
from copy import copy
from datetime import datetime

from workbench.readers.agents.codex.lines import Git, Payload, RolloutParser, parent_of, session_of
from workbench.readers.records import Request, Rows, Thread, region_of
from workbench.readers.shapes import Count, Instant, RunningCount, Shape
from workbench.readers.worktrees import repository_of

_TIERS = {"priority": "fast", "fast": "fast", "flex": "flex", "ultrafast": "ultrafast"}

# Input (with both cache figures), cache reads, cache writes, output (with reasoning), reasoning.
Counts = tuple[int, int, int, int, int]
_NOTHING: Counts = (0, 0, 0, 0, 0)


class Usage(Shape):
    input_tokens: Count | None = None
    cached_input_tokens: Count | None = None
    cache_write_input_tokens: Count | None = None
    output_tokens: Count | None = None
    reasoning_output_tokens: Count | None = None

    def counts(self) -> Counts:
        return (
            self.input_tokens or 0,
            self.cached_input_tokens or 0,
            self.cache_write_input_tokens or 0,
            self.output_tokens or 0,
            self.reasoning_output_tokens or 0,
        )


class Total(Usage):
    input_tokens: RunningCount | None = None
    cached_input_tokens: RunningCount | None = None


class Counters(Shape):
    total_token_usage: Total | None = None
    last_token_usage: Usage | None = None


class Settings(Shape):
    model: str | None = None
    service_tier: str | None = None


class UsagePayload(Payload):
    info: Counters | None = None
    model: str | None = None
    response_id: str | None = None
    usage: Usage | None = None
    thread_settings: Settings | None = None


class Line(Shape):
    timestamp: Instant | None = None
    type: str | None = None
    payload: UsagePayload | None = None
    id: str | None = None  # Before September 2025 the header had no envelope.
    git: Git | None = None


class UsageParser(RolloutParser):
    shape = Line
    facts: Thread | None = None
    archived_facts: Thread | None = None
    now: datetime | None = None
    model: str | None = None
    tier: str | None = None
    part: str = ""  # Tells the files of one thread apart.
    total: Counts | None = None
    restarts: int = 0
    has_usage_records: bool = False
    continues_a_total: bool = False
    may_inherit: bool = False
    region: str | None = None

    def feed(self, lines: Iterable[tuple[int, Line]], rows: Rows) -> None:
        for number, line in lines:
            self.now = line.timestamp or self.now
            kind, payload = line.type, line.payload
            if kind == "response_item":
                continue
            if payload is None:
                if kind is None and line.id and not self.has_header:
                    self._take_meta(Payload(id=line.id, git=line.git))
            elif kind == "event_msg":
                self._take_event(number, payload, rows)
            elif kind == "turn_context":
                self.model = payload.model or self.model
                self.turn_id = payload.turn_id or self.turn_id
                self._locate(payload.cwd)
            elif kind == "token_usage_record":
                self._take_record(number, payload, rows)
            elif kind == "session_meta":
                self._take_meta(payload)

    def resume(self) -> None:
        self.archived_facts = copy(self.facts)

    def finish(self, rows: Rows) -> None:
        if self.facts and self.facts != self.archived_facts:
            rows.threads.append(self.facts)

    def _thread(self) -> Thread:
        self.facts = self.facts or Thread(self.session_id, started_at=self.now)
        return self.facts

    def _locate(self, cwd: str | None) -> None:
        facts = self._thread()
        if cwd and not facts.cwd:
            facts.cwd, facts.repository = cwd, repository_of(cwd)

    def _take_meta(self, meta: Payload) -> None:
        if not self.take_header(meta):
            self.may_inherit |= session_of(meta.id) != self.session_id
            self._thread().ancestor_session_id = self.ancestor_id
            return
        self.continues_a_total, self.region = meta.history_base is not None, region_of(meta.model_provider)
        self.may_inherit = self.continues_a_total or bool(meta.forked_from_id)
        self.facts = Thread(
            self.session_id,
            parent_session_id=session_of(parent_of(meta)),
            forked_from_session_id=session_of(meta.forked_from_id),
            ancestor_session_id=self.ancestor_id,
            branch=meta.git.branch if meta.git else None,
            agent_version=meta.cli_version,
            started_at=meta.timestamp or self.now,
        )
        self._locate(meta.cwd)

    def _take_event(self, number: int, event: UsagePayload, rows: Rows) -> None:
        if event.type == "token_count" and event.info:
            self._take_counters(number, event.info, rows)
        elif event.type == "task_started":
            self.turn_id = event.turn_id or self.turn_id
        elif settings := event.thread_settings:
            self.model = self.model or settings.model
            if settings.service_tier:
                self.tier = _TIERS.get(settings.service_tier)

    def _take_record(self, number: int, record: UsagePayload, rows: Rows) -> None:
        if record.usage:
            self.has_usage_records = True
            request_id = session_of(record.response_id) or f"{self.session_id}:{self._milliseconds()}:{number}"
            rows.requests.append(self._request(request_id, number, record.usage.counts(), record.model))

    def _take_counters(self, number: int, counters: Counters, rows: Rows) -> None:
        previous = self.total
        total = counters.total_token_usage.counts() if counters.total_token_usage else None
        if total is not None and total == previous:  # Codex repeats its counters, as on a rate-limit update.
            return
        self.total = total or previous
        has_fallen = bool(total and previous and (total[0] < previous[0] or total[3] < previous[3]))
        self.restarts += has_fallen
        if counters.last_token_usage:
            last = counters.last_token_usage.counts()
        elif total and (previous or not self.continues_a_total):
            last = _growth(previous, total) if previous and not has_fallen else total
        else:
            return
        if last == _NOTHING:
            return
        running = total or last
        fingerprint = f"{running[0]}.{running[1]}.{running[3]}.{last[0]}.{last[1]}.{last[3]}"
        # Beside usage records a counter bills nothing, but still shows which of a fork's counters are copies.
        billed = _NOTHING if self.has_usage_records else last
        run = self.restarts if total else self._milliseconds()
        request = self._request(f"{self.session_id}:{self.part}{run}:{fingerprint}", number, billed)
        request.counter_fingerprint = fingerprint
        request.may_be_inherited = self.may_inherit
        # A file that carries on from another may repeat that one's last counter in a turn of its own.
        request.counter_turn_id = None if self.continues_a_total and not previous else self.turn_id
        rows.requests.append(request)

    def _milliseconds(self) -> int:
        return round(self.now.timestamp() * 1000) if self.now else 0

    def _request(self, request_id: str, number: int, counts: Counts, model: str | None = None) -> Request:
        prompt, read, written, output, reasoning = counts
        return Request(
            request_id,
            self.session_id,
            number,
            self.now,
            model or self.model,
            max(prompt - read - written, 0),
            output,
            read,
            written,
            0,
            (self.facts or self._thread()).branch,
            self.tier,
            self.region,
            reasoning_tokens=reasoning,
        )


def _growth(before: Counts, after: Counts) -> Counts:
    prompt, read, written, output, reasoning = (max(now - then, 0) for then, now in zip(before, after, strict=True))
    return prompt, read, written, output, reasoning

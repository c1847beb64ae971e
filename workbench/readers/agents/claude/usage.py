"""Claude Code's billed requests and sessions."""

from collections.abc import Iterable
from copy import copy
from datetime import datetime

from msgspec import Raw, Struct, field

from workbench.readers.agents.claude.lines import (
    SYNTHETIC_MODEL,
    ClaudeParser,
    Envelope,
    InputCounts,
    adopt,
    copy_rank,
    gateway_request_id,
)
from workbench.readers.records import Request, Rows, Thread
from workbench.readers.shapes import Count, Dollars, SearchCount, Shape
from workbench.readers.worktrees import repository_of

_PLACEHOLDER_OUTPUT_TOKENS = 10


class CacheSplit(Shape):
    ephemeral_1h_input_tokens: Count | None = None


class ServerTools(Shape):
    web_search_requests: SearchCount | None = None


class Usage(InputCounts):
    cache_creation: CacheSplit | None = None
    output_tokens: Count | None = None
    server_tool_use: ServerTools | None = None
    inference_geo: str | None = None
    iterations: "list[Usage] | None" = None
    speed: str | None = None
    type: str | None = None  # Only an iteration has a type and a model.
    model: str | None = None


class Message(Shape):
    model: str | None = None
    id: str | None = None
    stop_reason: str | None = None
    usage: Usage | None = None


class ToolResult(Shape, rename="camel"):
    search_count: SearchCount | None = None


class Progress(Shape, rename="camel"):
    agent_id: str | None = None
    message: "Line | str | None" = None


class Line(Envelope, rename="camel"):
    message: Message | None = None
    tool_use_result: ToolResult | list[Raw] | str | None = None
    data: Progress | None = None
    cost: Dollars | None = field(default=None, name="costUSD")


class OpenThread(Struct):
    """A session in this file, with its latest request, which further lines may add to."""

    facts: Thread
    archived_facts: Thread | None = None
    request: Request | None = None
    search_results: list[str] = []


class UsageParser(ClaudeParser):
    shape = Line
    threads: dict[str, OpenThread] = {}
    now: datetime | None = None

    def feed(self, lines: Iterable[tuple[int, Line]], rows: Rows) -> None:
        # This loop sees every line of every transcript, so it calls nothing for the usual ones.
        now = self.now
        thread = session_id = agent_id = is_sidechain = is_described = None
        reply: tuple[OpenThread, int, Line, Message, Usage] | None = None  # Read, and not yet taken.
        for number, line in lines:
            if line.data and isinstance(nested := line.data.message, Line):
                line = adopt(nested, line, line.data.agent_id)
            if not (message := line.message) and not (line.uuid and line.session_id):
                continue
            line.timestamp = now = line.timestamp or now
            if (
                thread is None
                or not is_described
                or line.session_id != session_id
                or line.is_sidechain is not is_sidechain
                or (is_sidechain and (line.agent_id != agent_id or not agent_id))
            ):
                thread = self._thread_of(line)
                is_described = _describe(thread.facts, line)
                session_id, agent_id, is_sidechain = line.session_id, line.agent_id, line.is_sidechain

            if message and (usage := message.usage) and line.type == "assistant":
                if reply:
                    # A line that the next one of the same request outdoes adds nothing but its time.
                    last_thread, _, last_line, last_message, last_usage = reply
                    if (
                        message.id != last_message.id
                        or not (line.request_id and last_line.request_id)
                        or thread is not last_thread
                        or message.model != last_message.model
                        or last_usage.iterations
                        or not ((usage.output_tokens or 0) > (last_usage.output_tokens or 0) or usage == last_usage)
                    ):
                        _take_reply(*reply, rows)
                    elif now and (earlier := last_line.timestamp) and earlier < now:
                        line.timestamp = earlier
                reply = thread, number, line, message, usage
            elif type(result := line.tool_use_result) is ToolResult and result.search_count:
                if reply:
                    _take_reply(*reply, rows)
                    reply = None
                _take_searches(thread, line.uuid or str(number), result.search_count)
        if reply:
            _take_reply(*reply, rows)
        self.now = now

    def resume(self) -> None:
        for thread in self.threads.values():
            thread.archived_facts = copy(thread.facts)

    def finish(self, rows: Rows) -> None:
        for thread in self.threads.values():
            if thread.facts != thread.archived_facts:
                rows.threads.append(thread.facts)
            if thread.request:
                rows.requests.append(thread.request)

    def _thread_of(self, line: Line) -> OpenThread:
        session_id, parent = self.session_of(line)
        if session_id not in self.threads:
            self.threads[session_id] = OpenThread(Thread(session_id, parent))
        return self.threads[session_id]


def _describe(facts: Thread, line: Line) -> bool:
    """Fill in what is still unknown of a thread, and say whether all is known now."""
    facts.started_at = facts.started_at or line.timestamp
    if facts.cwd is None and line.cwd:
        facts.cwd, facts.repository = line.cwd, repository_of(line.cwd)
        facts.branch, facts.agent_version = line.git_branch or None, line.version
    return bool(facts.started_at and facts.cwd)


def _take_searches(thread: OpenThread, result_uuid: str, count: int) -> None:
    if thread.request and result_uuid not in thread.search_results:
        thread.search_results.append(result_uuid)
        thread.request.tool_searches += count


def _take_reply(thread: OpenThread, number: int, line: Line, message: Message, usage: Usage, rows: Rows) -> None:
    """A reply is logged once per content block, with a growing output count. Keep the fullest."""
    if message.model == SYNTHETIC_MODEL:
        return
    output = usage.output_tokens or 0
    written = usage.cache_creation_input_tokens or 0
    is_unique = line.request_id and message.id
    request_id = f"claude:{message.id}" if is_unique else gateway_request_id(line, message.id, usage)
    request = Request(
        request_id,
        thread.facts.session_id,
        number,
        line.timestamp,
        message.model or None,
        usage.input_tokens or 0,
        output,
        usage.cache_read_input_tokens or 0,
        written,
        usage.cache_creation.ephemeral_1h_input_tokens or 0 if usage.cache_creation else 0,
        line.git_branch or None,
        "fast" if usage.speed == "fast" else None,
        "us" if usage.inference_geo == "us" else None,
        copy_rank(line) if line.is_sidechain or line.session_kind else 0,
        output <= _PLACEHOLDER_OUTPUT_TOKENS and message.stop_reason is None,
        line.cost,
        usage.server_tool_use.web_search_requests or 0 if usage.server_tool_use else 0,
    )
    if not is_unique and line.uuid:
        # A fork gives a gateway's reply a new key, but keeps its line's uuid.
        request.line_fingerprint = f"{line.uuid}:{message.id}:{request.input_tokens}-{request.cache_read_tokens}"

    earlier = thread.request
    if earlier is None or earlier.request_id != request_id:
        if earlier:
            rows.requests.append(earlier)
        thread.request = request
        thread.search_results = []
    else:
        times = filter(None, (earlier.requested_at, request.requested_at))
        request.requested_at = earlier.requested_at = min(times, default=None)
        request.model = earlier.model = request.model or earlier.model
        request.tool_searches, request.line_fingerprint = earlier.tool_searches, earlier.line_fingerprint
        thread.request = max(request, earlier, key=_fullness)
    if usage.iterations:
        rows.requests += _advisor_requests(request, usage.iterations)


def _fullness(request: Request) -> tuple[int, int]:
    return request.output_tokens, (request.input_tokens or 0) + request.cache_read_tokens + request.cache_write_tokens


def _advisor_requests(reply: Request, iterations: list[Usage]) -> list[Request]:
    """Advisor calls are billed under their own model, and are not in the reply's counts."""
    requests = []
    for index, usage in enumerate(step for step in iterations if step.type == "advisor_message"):
        requests.append(
            Request(
                f"{reply.request_id}:advisor-{index + 1}",
                reply.session_id,
                reply.line,
                reply.requested_at,
                usage.model,
                usage.input_tokens or 0,
                usage.output_tokens or 0,
                usage.cache_read_input_tokens or 0,
                usage.cache_creation_input_tokens or 0,
                usage.cache_creation.ephemeral_1h_input_tokens or 0 if usage.cache_creation else 0,
                reply.branch,
                region=reply.region,
                copy_rank=reply.copy_rank,
                line_fingerprint=reply.line_fingerprint and f"{reply.line_fingerprint}:advisor-{index + 1}",
            )
        )
    return requests

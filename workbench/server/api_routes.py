"""The JSON API over HTTP. An error is `{"detail": …}`."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

import msgspec
from jupyter_server.auth.decorator import allow_unauthenticated
from tornado.iostream import StreamClosedError

from workbench.access.credentials import Level
from workbench.api.endpoints import ENDPOINTS, Endpoint
from workbench.api.openapi import description
from workbench.api.rows import Row, as_json
from workbench.api.tables import sql
from workbench.api.tracedecay.common import capabilities
from workbench.automation.hooks import MAX_PAYLOAD_BYTES
from workbench.automation.runs import QueueFullError
from workbench.caches import fingerprint
from workbench.errors import NotFoundError, RefusedError, UsageError, WorkbenchError
from workbench.history import History
from workbench.server.handler import Handler, Refusal
from workbench.server.identity import Visitor

_STATUSES = {NotFoundError: 404, UsageError: 400, RefusedError: 403, QueueFullError: 429, WorkbenchError: 422}
_MOST_STREAMS = 100
_EVENT_SECONDS, _QUIET_ROUNDS = 0.5, 30


class ApiHandler(Handler):
    """Each method says whom it requires."""

    def set_default_headers(self) -> None:
        super().set_default_headers()
        self.set_header("Content-Type", "application/json")
        self.set_header("Cache-Control", "no-store")

    def check_xsrf_cookie(self) -> None:
        if getattr(self, "_jupyter_current_user", None):
            super().check_xsrf_cookie()

    def show_error(self, detail: str) -> None:
        self.finish(as_json({"detail": detail.encode(errors="replace").decode()}))

    async def answer(self, ask: Callable[[History], object], visitor: Visitor, *, is_sql: bool = False) -> None:
        """SQL has threads of its own, so that a slow query holds up nothing else."""
        answering = self.settings["sql_answering" if is_sql else "answering"]
        try:
            await self.finish(await answering.answer(ask, shows_text=visitor.level >= Level.TEXT))
        except WorkbenchError as error:
            raise _refusal_for(error) from None


class QuestionHandler(ApiHandler):
    def initialize(self, endpoints: dict[str, Endpoint]) -> None:
        self._endpoints = endpoints

    @allow_unauthenticated
    async def get(self, **given: Any) -> None:
        if not (endpoint := self._endpoints.get(str(self.request.method))):
            raise Refusal(405, f"This route takes {' or '.join(self._endpoints)}.")
        visitor = self.require(endpoint.level)
        typed = {
            name: self.get_query_argument(name, strip=False) for name in self.request.query_arguments.keys() - {"token"}
        }
        try:
            arguments = endpoint.question.check(typed | self._body() | given)
        except UsageError as error:
            raise _refusal_for(error) from None
        if endpoint.writes(arguments) and not self.settings["allows_writes"]:
            raise Refusal(403, "To change a store, start the dashboard with --allow-writes.")
        function = endpoint.question.function
        await self.answer(lambda history: function(history, **arguments), visitor, is_sql=function is sql)

    post = get

    def _body(self) -> Row:
        try:
            return msgspec.json.decode(self.request.body or b"{}", type=Row)
        except (ValueError, RecursionError) as error:
            raise Refusal(400, f"The body must be one JSON object: {error}.") from None


class CapabilitiesHandler(ApiHandler):
    @allow_unauthenticated
    async def get(self) -> None:
        visitor = self.require(Level.FIGURES)
        may_write = visitor.level == Level.OWNER and self.settings["allows_writes"]
        await self.answer(partial(capabilities, may_write=may_write), visitor)


class DescriptionHandler(ApiHandler):
    @allow_unauthenticated
    def get(self) -> None:
        self.require(Level.FIGURES)
        self.finish(as_json(description()))


class EventsHandler(ApiHandler):
    streams: set["EventsHandler"] = set()

    @allow_unauthenticated
    async def get(self) -> None:
        visitor = self.require(Level.FIGURES)
        if len(self.streams) >= _MOST_STREAMS and visitor.level < Level.OWNER:
            raise Refusal(429, f"{_MOST_STREAMS} streams are open already.")
        self.set_header("Content-Type", "text/event-stream")
        self.set_header("X-Accel-Buffering", "no")
        self.streams.add(self)
        try:
            with suppress(StreamClosedError):
                await self._follow(visitor)
        finally:
            self.on_connection_close()

    def on_connection_close(self) -> None:
        self.streams.discard(self)

    async def _follow(self, visitor: Visitor) -> None:
        log, told = self.operations.log, ""
        last = max((entry["number"] for entry in log.entries(limit=1)), default=0)
        for number in count(1):
            if self not in self.streams or not self.gate.still_admits(visitor):
                return
            if (version := fingerprint(await asyncio.to_thread(self.settings["catalog"].segments))) != told:
                self._event("archive", {"version": (told := version)})
            for entry in reversed(log.entries(after=last) if visitor.level == Level.OWNER else []):
                self._event("log", entry)
                last = entry["number"]
            self.write(": still here\n\n" * (number % _QUIET_ROUNDS == 0))
            await self.flush()
            await asyncio.sleep(_EVENT_SECONDS)

    def _event(self, name: str, value: Row) -> None:
        self.write(b"event: %s\ndata: %s\n\n" % (name.encode(), as_json(value)))


class ReportHandler(ApiHandler):
    @allow_unauthenticated
    def get(self, run_id: str) -> None:
        self.require(Level.OWNER)
        try:
            if not (report := self.operations.runs.message(int(run_id)).report):
                raise NotFoundError(f"Run {run_id} made no report, or that was erased.")
        except WorkbenchError as error:
            raise _refusal_for(error) from None
        self.set_header("Content-Type", "application/octet-stream")
        self.set_header("Content-Disposition", f'attachment; filename="{report.name}"')
        self.finish(report.read_bytes())


class HookHandler(ApiHandler):
    def check_xsrf_cookie(self) -> None:
        """No cookie opens a hook."""

    @allow_unauthenticated
    async def post(self, name: str) -> None:
        if len(self.request.body) > MAX_PAYLOAD_BYTES:
            raise Refusal(413, f"A payload may have {MAX_PAYLOAD_BYTES >> 10} KiB.")
        try:
            run_id = await asyncio.to_thread(
                self.operations.hooks.receive, name, self.request.headers, self.request.body
            )
        except WorkbenchError as error:
            raise Refusal(401, str(error)) if isinstance(error, RefusedError) else _refusal_for(error) from None
        self.operations.log.write("info", "hook", f"{name} asked for run {run_id}.")
        self.set_status(202)
        await self.finish(as_json({"status": "accepted", "run_id": run_id}))


class UnknownHandler(ApiHandler):
    @allow_unauthenticated
    def get(self) -> None:
        raise Refusal(404, "There is no such route. /api/openapi.json lists them.")

    post = put = patch = delete = get


def api_routes() -> list[tuple[Any, ...]]:
    by_path: dict[str, dict[str, Endpoint]] = {}
    for endpoint in ENDPOINTS:
        pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", endpoint.path).removesuffix("/") + "/?"
        by_path.setdefault(pattern, {})[endpoint.method] = endpoint
    return [
        *((pattern, QuestionHandler, {"endpoints": endpoints}) for pattern, endpoints in by_path.items()),
        ("/api/capabilities", CapabilitiesHandler),
        (r"/api/openapi\.json", DescriptionHandler),
        ("/api/events", EventsHandler),
        ("/api/runs/([0-9]{1,15})/report", ReportHandler),
        ("/api/hooks/([^/]+)", HookHandler),
        ("/api(?:/.*)?", UnknownHandler),
    ]


def _refusal_for(error: WorkbenchError) -> Refusal:
    return Refusal(next(status for kind, status in _STATUSES.items() if isinstance(error, kind)), str(error))

"""`workbench mcp`: the history as tools for an agent, over standard input and output."""

import asyncio
import json
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Thread
from typing import Any, Literal, cast

import mcp
from mcp import types
from mcp.server.lowlevel import Server

from workbench import __version__
from workbench.api.questions import Question
from workbench.api.rows import Row
from workbench.api.tools import INSTRUCTIONS, READS, TEXT_CHARACTERS, bounded
from workbench.errors import UsageError, WorkbenchError, suggestion
from workbench.history import History
from workbench.masking import masked
from workbench.processes import take_input
from workbench.server.spawning import SpawnedDashboard


class Tools:
    def __init__(self, history: History) -> None:
        self._history, self._dashboard = history, SpawnedDashboard(history.scope)
        self.questions = READS | {"dashboard": Question(self.dashboard)}

    def dashboard(self, _: History, action: Literal["start", "stop"] = "start", port: int = 0) -> Row:
        """Start the dashboard on loopback and give its link, which works once and is for the user to open; or stop
        the one that this started."""
        return self._dashboard.start(port) if action == "start" else self._dashboard.stop()

    def call(self, name: str, given: Row) -> str:
        if not (question := self.questions.get(name)):
            raise UsageError(f'There is no tool "{name}". {suggestion(name, self.questions)}')
        arguments = question.check(given)
        if question.function == self.dashboard:
            return json.dumps(question.function(self._history, **arguments))
        self._history.sync(text=name not in ("cost", "explain", "schema"))
        return bounded(question.function(self._history, **arguments))

    def close(self) -> None:
        self._dashboard.stop()


def _described(name: str, question: Question) -> types.Tool:
    hints = types.ToolAnnotations(read_only_hint=name != "dashboard", destructive_hint=False, open_world_hint=False)
    return types.Tool(name=name, description=question.description, input_schema=question.schema, annotations=hints)


async def _input_lines() -> AsyncIterator[str]:
    """The library's own reader would wait for one more line after Ctrl-C."""
    loop, lines, descriptor = asyncio.get_running_loop(), asyncio.Queue[str](), take_input()

    def read() -> None:
        with suppress(RuntimeError), open(descriptor, encoding="utf-8", errors="replace") as given:
            try:
                for line in given:
                    loop.call_soon_threadsafe(lines.put_nowait, line)
            finally:
                loop.call_soon_threadsafe(lines.put_nowait, "")

    Thread(target=read, daemon=True).start()
    while line := await lines.get():
        yield line


def serve(history: History) -> None:
    tools, thread = Tools(history), ThreadPoolExecutor(1)

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_described(*one) for one in tools.questions.items()])

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            text, is_error = (
                await asyncio.wrap_future(thread.submit(tools.call, call.name, call.arguments or {})),
                False,
            )
        except (WorkbenchError, OSError) as error:
            text, is_error = masked(str(error))[:TEXT_CHARACTERS], True
        return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=is_error)

    async def run() -> None:
        server: Server[Any] = Server(
            "workbench",
            version=__version__,
            instructions=INSTRUCTIONS,
            on_list_tools=list_tools,
            on_call_tool=call_tool,
        )
        async with mcp.stdio_server(cast(Any, _input_lines())) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    try:
        asyncio.run(run())
    finally:
        tools.close()

"""Run one call of a model's, and tell which sessions its result may quote."""

import json
import re
from collections.abc import Collection
from contextlib import suppress

from workbench.api.rows import Row
from workbench.api.tools import READS, TEXT_CHARACTERS, bounded
from workbench.assistant.conversations import ANY_SESSION
from workbench.errors import UsageError, WorkbenchError, suggestion
from workbench.history import History
from workbench.masking import masked
from workbench.models.messages import Call, Message, Tool
from workbench.tables.engine import duckdb
from workbench.tables.parsing import parse
from workbench.tables.schema import PUBLIC_TABLES, WITHOUT_TEXT

MAX_RESULT_CHARACTERS = 16_000

TOOLS = [Tool(name, question.description, question.schema) for name, question in READS.items()]

_SESSION_ID = re.compile(r"[\w-]+:[\w.:-]*\w")


def arguments_of(call: Call) -> Row:
    try:
        arguments = json.loads(call.arguments or "{}")
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        raise UsageError("The arguments must be one JSON object.")
    return arguments


def answer_of(history: History, tool: str, arguments: Row) -> Row:
    if not (question := READS.get(tool)):
        raise UsageError(f'There is no tool "{tool}". {suggestion(tool, READS)}')
    answer: Row = question.function(history, **question.check(arguments))
    return answer


def result_of(history: History, call: Call) -> Message:
    """A mistake is a result too, so that the model can mend it."""
    try:
        text = bounded(answer_of(history, call.tool, arguments_of(call)), MAX_RESULT_CHARACTERS)
    except (WorkbenchError, OSError, UnicodeError) as error:
        text = masked(str(error))[:TEXT_CHARACTERS].encode(errors="replace").decode()
        return Message("result", text, call_id=call.call_id, is_error=True)
    return Message("result", text, call_id=call.call_id)


def sessions_quoted(history: History, call: Call, result: Message) -> set[str]:
    """SQL can give any session's text without its id, and a brief names entries. Other tools name the sessions."""
    if call.tool == "sql":
        return {ANY_SESSION} if _may_have_text(described(call), result) else set()
    if call.tool == "brief":
        entries = (one for one in history.recall.book.entries() if f"recall:{one.entry_id}" in result.text)
        return {cited.session_id for one in entries for cited in one.citations}
    known = history.database.distinct("staging.session_facts", "session_id")
    return {one for one in known if json.dumps(one, ensure_ascii=False) in result.text}


def _may_have_text(query: str, result: Message) -> bool:
    """An error can quote a value too."""
    cells = (value for row in rows_in(result) for value in row.values())
    if not result.is_error and all(isinstance(value, int | float | None) for value in cells):
        return False
    with suppress(WorkbenchError, UnicodeError, duckdb.Error), duckdb.connect() as connection:
        return any(name in PUBLIC_TABLES and WITHOUT_TEXT.get(name) != "" for name in parse(connection, query).tables)
    return False


def sessions_in(text: str, known: Collection[str]) -> list[str]:
    return [one for one in dict.fromkeys(_SESSION_ID.findall(text)) if one in known]


def described(call: Call) -> str:
    """Its SQL, or else its arguments, as a person reads them."""
    try:
        arguments = arguments_of(call)
    except UsageError:
        return call.arguments
    if call.tool == "sql" and isinstance(arguments.get("query"), str):
        return str(arguments["query"]).strip()
    return ", ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in arguments.items())


def columns_of(rows: list[Row]) -> list[str]:
    """Those that have anything to show."""
    names = list(rows[0] if rows else ())
    return [name for name in names if any(row.get(name) not in (None, "", []) for row in rows)] or names


def rows_in(result: Message) -> list[Row]:
    """As a table shows them. Money is in dollars."""
    found = {} if result.is_error else json.loads(result.text)
    return [
        {
            f"{name}_usd" if (is_money := isinstance(value, dict) and "microdollars" in value) else name:
            value["microdollars"] / 10**6 if is_money else value
            for name, value in row.items()
            if name not in ("marks", "root_session_id")
        }
        for row in found.get("rows", [])
    ]  # fmt: skip

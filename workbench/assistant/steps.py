"""Run one call of a model's, and tell which sessions its result may quote."""

import json
import re
from collections.abc import Collection

from workbench.api.rows import Row
from workbench.api.tools import READS, TEXT_CHARACTERS, bounded
from workbench.assistant.conversations import ANY_SESSION
from workbench.errors import UsageError, WorkbenchError, suggestion
from workbench.history import History
from workbench.masking import masked
from workbench.models.messages import Call, Message, Tool
from workbench.tables.schema import WITHOUT_TEXT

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
    """SQL can give any session's text without its id. Every other tool names the sessions that it quotes."""
    if call.tool == "sql":
        with_text = {one.name for one in history.tables() if WITHOUT_TEXT.get(one.name) != ""}
        if with_text.intersection(re.findall(r"\w+", described(call).lower())):
            return {ANY_SESSION}
        return set()
    known = history.database.distinct("staging.session_facts", "session_id")
    return {one for one in known if json.dumps(one, ensure_ascii=False) in result.text}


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

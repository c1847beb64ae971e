"""A conversation as a notebook. What the model wrote is only ever a constant or a plain output there."""

from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_notebook, new_output

from workbench.assistant import steps
from workbench.assistant.conversations import Conversation
from workbench.errors import UsageError
from workbench.files import replacing, workbench_home
from workbench.formatting import printable_lines
from workbench.models.messages import Call

_OPENING = """\
import workbench
from workbench.assistant.conversations import Conversations
from workbench.assistant.steps import answer_of

history = workbench.open({})"""


def save_notebook(conversation: Conversation, path: str | Path | None, *, is_demo: bool) -> Path:
    key = conversation.conversation_id
    path = Path(path).expanduser() if path else _free_name(key)
    if path.suffix != ".ipynb" or path.exists():
        raise UsageError(f"Name a new file that ends in .ipynb, unlike {path}.")
    cells = [new_code_cell(_OPENING.format("demo=True" * is_demo))]
    calls: dict[str | None, Call] = {}
    for number, message in enumerate(conversation.messages):
        calls |= {one.call_id: one for one in message.calls}
        if message.kind == "result" and not message.is_error:
            cells.append(_cell(_code_of(calls[message.call_id]), message.text))
        elif message.kind == "question":
            cells.append(new_code_cell("\n".join(f"# {line}" for line in printable_lines(message.text).splitlines())))
        elif message.kind == "answer" and message.text:
            code = f"print(Conversations(history.catalog).text_of({key!r}, {number}))"
            cells.append(_cell(code, message.text))
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    with replacing(path) as draft:
        draft.write_text(nbformat.writes(new_notebook(cells=cells, metadata={"kernelspec": kernel})), encoding="utf-8")
    return path


def _free_name(key: str) -> Path:
    paths = (
        workbench_home() / f"notebooks/answer-{key}{f'-{number}' * (number > 1)}.ipynb" for number in range(1, 10**6)
    )
    return next(path for path in paths if not path.exists())


def _cell(code: str, printed: str) -> nbformat.NotebookNode:
    """`forget` clears the outputs of the user's notebooks, so all that may quote a session goes there."""
    cell: nbformat.NotebookNode = new_code_cell(code, outputs=[new_output("stream", text=printable_lines(printed))])
    return cell


def _code_of(call: Call) -> str:
    if call.tool != "sql":
        return f"answer_of(history, {call.tool!r}, {steps.arguments_of(call)!r})"
    query = steps.described(call)
    is_plain = query.replace("\n", "").isprintable() and '"""' not in query and "\\" not in query
    return f'history.guarded_sql("""\n{query}\n""").frame' if is_plain else f"history.guarded_sql({query!r}).frame"

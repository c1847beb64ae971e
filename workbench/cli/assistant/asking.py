"""`workbench ask` and `workbench conversation`. The answer goes to standard output, and the steps to standard error."""

import gc
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from typing import TextIO

import msgspec

from workbench.api.rows import Table, with_money
from workbench.assistant import Assistant, Listener, steps
from workbench.assistant.conversations import Conversation, cost_of
from workbench.cli.opening import open_history, sync_aloud
from workbench.cli.operations.common import show, tell
from workbench.cli.output import print_json, print_table, session_command, warn
from workbench.config import AskSettings
from workbench.errors import UsageError
from workbench.formatting import counted, money, plain, printable_lines
from workbench.models.messages import Call, Message

_ROWS_SHOWN, _COLUMNS_SHOWN, _CELL_CHARACTERS = 8, 8, 48


class _Printer(Listener):
    def __init__(self, aside: TextIO) -> None:
        super().__init__()
        self._aside, self._calls, self._is_writing = aside, dict[str | None, Call](), False

    def text(self, piece: str) -> None:
        self._is_writing |= bool(piece)
        print(printable_lines(piece), end="", flush=True)

    def message(self, message: Message) -> None:
        print("\n" * self._is_writing, end="", flush=True)
        self._is_writing = False
        self._calls |= {one.call_id: one for one in message.calls}
        if message.kind == "result":
            self.call(self._calls[message.call_id])
            self._result(message)
        elif message.kind == "notice" and not message.is_error:
            self._say(message.text)

    def call(self, call: Call) -> None:
        self._say(f"› {call.tool}: {steps.described(call)}")

    def resume(self, conversation: Conversation) -> None:
        self._calls |= {one.call_id: one for one in conversation.waiting}

    def _result(self, result: Message) -> None:
        rows = steps.rows_in(result)
        names = steps.columns_of(rows)[:_COLUMNS_SHOWN]
        cells = [tuple(_cell(row.get(name)) for name in names) for row in rows[:_ROWS_SHOWN]]
        with redirect_stdout(self._aside):
            print_table(Table(names, cells), "text")
        self._say(f"{result.text if result.is_error else counted(len(rows), 'row')}\n")

    def _say(self, text: str) -> None:
        print(printable_lines(text), file=self._aside, flush=True)


def ask(options: Namespace) -> int:
    if options.approve and (options.question or options.max_steps or options.max_usd or not options.resume):
        raise UsageError("--approve goes with --resume, and with no question or limit of its own.")
    history = open_history(options)
    history.models.chat()
    assistant = Assistant(history, _limits(options, history.config.ask))
    listener = _Printer(sys.stderr) if options.format == "text" else Listener()
    question = "" if options.approve else " ".join(options.question) or _typed()
    sync_aloud(history, text=True, will_query=False, needs_sessions=False)
    gc.enable()
    if options.approve:
        if isinstance(listener, _Printer):
            listener.resume(assistant.conversations.get(options.resume))
        conversation = assistant.approve(options.resume, listener)
    else:
        conversation = assistant.ask(question, options.resume, plan=options.plan, listener=listener)
    key = conversation.conversation_id
    while conversation.waiting and isinstance(listener, _Printer):
        for call in conversation.waiting:
            listener.call(call)
        if not sys.stdin.isatty():
            how = f" `workbench ask --resume {key} --approve` runs these steps."
            warn(f"Nothing has run.{how * (not history.scope.is_disposable)}")
            return 0
        print("Run these steps? [y/N] ", end="", file=sys.stderr, flush=True)
        is_approved = sys.stdin.readline().strip().lower() in ("y", "yes")
        conversation = assistant.approve(key, listener) if is_approved else assistant.decline(key)
    answer = conversation.turn[-1].text if conversation.turn[-1].kind == "answer" else None
    cited, cost = assistant.cited(answer or ""), cost_of(conversation.turn)
    if options.format == "json":
        about = {"answer": answer, "cited": cited, "waiting": conversation.waiting, "cost_usd": cost}
        print_json(with_money({"conversation_id": key} | about) | {"rows": _rows(conversation.turn)})
    else:
        for session_id in cited:
            warn(session_command(options, session_id))
        spent = "The model has no price" if cost is None else f"It cost {money(cost, history.config.currency)}"
        spent = spent if any(one.kind == "answer" for one in conversation.turn) else "There was no answer"
        warn(f"{spent}.{f' To go on: workbench ask --resume {key}' * (not history.scope.is_disposable)}")
    return int(answer is None)


def conversation_list(options: Namespace) -> None:
    columns = "conversation_id last_at cost_usd questions title"
    show(options, _assistant(options).conversations.listed(), "Nothing has been asked.", columns)


def conversation_show(options: Namespace) -> None:
    conversation, printer = _assistant(options).conversations.get(options.id), _Printer(sys.stdout)
    if options.format == "json":
        return print_json({"conversation_id": conversation.conversation_id, "rows": _rows(conversation.messages)})
    openings = {"question": "You: ", "summary": "Summary: ", "answer": "", "erased": "[Erased with a session.]"}
    for message in conversation.messages:
        if message.kind in openings or (message.kind == "notice" and message.is_error):
            printer.text(openings.get(message.kind, "") + message.text)
        printer.message(message)
    for call in conversation.waiting:
        printer.call(call)
    return None


def conversation_compact(options: Namespace) -> None:
    summary = _assistant(options).compact(options.id).messages[-1].text
    tell(
        options, {"summary": summary}, "From now on, the model gets this in place of all before:", *summary.splitlines()
    )


def conversation_delete(options: Namespace) -> None:
    _assistant(options).conversations.delete(options.id)
    tell(options, {"deleted": options.id}, "The conversation is erased.")


def conversation_save(options: Namespace) -> None:
    path = _assistant(options).save(options.id, options.file)
    tell(options, {"path": str(path)}, f"Wrote {path}")


def _assistant(options: Namespace) -> Assistant:
    return Assistant(open_history(options))


def _limits(options: Namespace, usual: AskSettings) -> AskSettings:
    dollars = (options.max_usd or str(usual.max_usd)).removeprefix("$").replace(",", ".")
    try:
        return msgspec.convert({"max_steps": options.max_steps or usual.max_steps, "max_usd": dollars}, AskSettings)
    except msgspec.ValidationError:
        raise UsageError("--max-steps is from 1 to 100, and --max-usd a number of dollars above 0.") from None


def _typed() -> str:
    return input("Your question: ") if sys.stdin.isatty() else sys.stdin.read()


def _rows(messages: list[Message]) -> object:
    names = ("kind", "text", "calls", "call_id", "is_error", "cost_usd")
    return with_money([{name: getattr(one, name) for name in names} for one in messages])


def _cell(value: object) -> object:
    return value if isinstance(value, int | float | None) else " ".join(plain(value).split())[:_CELL_CHARACTERS]

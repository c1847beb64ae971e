"""The Ask page: a conversation that streams, and the list of earlier ones."""

import time
from collections.abc import Callable
from functools import partial
from threading import RLock, Thread
from typing import Any
from zoneinfo import ZoneInfo

from workbench.assistant import Assistant, Listener, steps
from workbench.assistant.conversations import Conversation, cost_of
from workbench.caches import fingerprint, stamp_of
from workbench.errors import NotFoundError, RefusedError, UsageError, WorkbenchError
from workbench.files import workbench_home
from workbench.formatting import counted, money, plain, printable_lines
from workbench.history import History
from workbench.models.messages import Call, Message
from workbench.views import markup
from workbench.views.buttons import Button, saying
from workbench.views.forms import Field, Form, Row, Values
from workbench.views.links import reader_link
from workbench.views.panel import Act, Content, Panel, in_dashboard, is_viewing, message
from workbench.views.query_page import QueryPage, Tabs
from workbench.views.rendering import markdown_text, render

_REDRAW_SECONDS = 0.08
_ROWS_SHOWN, _LISTED = 12, 40
_EXAMPLES = "Why did last week cost more? When did I fix the login bug, and how?"


class _Running(Listener):
    """A turn in a thread of its own, so that the page can stop it."""

    def __init__(self, redraw: Callable[[], None]) -> None:
        super().__init__()
        self.written, self._redraw, self._drawn_at = "", redraw, 0.0

    def text(self, piece: str) -> None:
        self.written += piece
        if time.monotonic() - self._drawn_at > _REDRAW_SECONDS:
            self._redraw()
            self._drawn_at = time.monotonic()

    def message(self, message: Message) -> None:
        self.written = ""
        self._redraw()


class AskPage(QueryPage):
    """No setting asks anything, so that opening a link never costs money."""

    SETTINGS = ("tab", "conversation", "search")

    def __init__(self, history: History, title: str, **settings: object) -> None:
        if is_viewing():
            raise RefusedError("Only the dashboard's owner may see this.")
        self.assistant, self._lock = Assistant(history), RLock()
        self._running: _Running | None = None
        self._thread: Thread | None = None
        self._chat: Panel | None = None
        self._failure = ""
        self._titles: dict[str, str] = {}
        super().__init__(history, title, **settings)

    @property
    def conversation(self) -> Conversation:
        """The one on show."""
        try:
            return self.assistant.conversations.get(key) if (key := self.settings["conversation"]) else Conversation()
        except NotFoundError:
            return Conversation()

    def chat(self, title: str, *, tab: Tabs = None) -> Panel:
        self._chat = self.panel(title, self._chat_content, "wide", tab)
        return self._chat

    def conversations(self, title: str, *, tab: Tabs = None) -> Panel:
        def build() -> Content:
            if not (rows := self.assistant.conversations.listed()[:_LISTED]):
                return message("Nothing has been asked.")
            values = {"rows": rows, "chosen": self.settings["conversation"], "zone": ZoneInfo(self.history.zone)}
            return Content(lambda is_live: render("conversations", is_live=is_live, **values))

        return self.panel(title, build, "narrow", tab)

    def wait(self) -> None:
        """Until the running turn has ended."""
        if self._thread:
            self._thread.join()

    def set(self, /, **changes: object) -> None:
        with self._lock:
            super().set(**changes)

    def _chat_content(self) -> Content:
        model, talk, running = self.history.models.chosen("chat"), self.conversation, self._running
        if not (model or talk.messages):
            return Content(
                lambda is_live: render("no_model", is_live=is_live and in_dashboard()), "No model is set up."
            )
        limits, currency = self.history.models.config.ask, self.history.config.currency
        buttons = [Button("Stop", "", saying(running.stop.set), None)] if running else self._buttons(talk)
        fields = [Field("question", "Your question", hint=_EXAMPLES * (not talk.messages), kind="textarea")]
        fields.append(Field("plan", "Plan mode: run no step until I approve it", "on" * talk.is_plan, kind="checkbox"))
        form = Form("Ask", fields, self._ask)
        values = {"items": self._items(talk), "buttons": buttons, "forms": [form], "failure": self._failure}
        values |= {"written": running and markup.answer(running.written, {}), "is_running": bool(running)}
        spent = f" This one has cost {money(cost, currency)}." if (cost := cost_of(talk.messages)) else ""
        bounds = f"A turn takes at most {limits.max_steps} steps and ${limits.max_usd}."
        return Content(
            lambda is_live: render("chat", is_live=is_live, **values),
            "\n\n".join(markdown_text(one.text) for one in talk.messages if one.kind in ("question", "answer")),
            note=f"{model or 'No model is set'}. {bounds}{spent}",
            acts={one.key: one.act for one in buttons},
            forms={form.key: form.take},
        )

    def _buttons(self, talk: Conversation) -> list[Button]:
        key, seen, assistant = talk.conversation_id, len(talk.messages), self.assistant
        acts: dict[str, tuple[str, Act]] = {}
        if talk.waiting:
            acts["Run these steps"] = "", partial(self._start, lambda hearing: assistant.approve(key, hearing, seen))
            acts["Decline"] = "", saying(partial(assistant.decline, key))
        if talk.messages:
            acts["Save as a notebook"] = "", lambda: f"Wrote {assistant.save(key)}. “workbench lab” opens it."
            acts["Compact"] = "", partial(self._start, partial(assistant.compact, key))
            acts["Delete"] = "Erase this conversation?", partial(self._delete, key)
        return [Button(label, question, act, (key, seen)) for label, (question, act) in acts.items()]

    def _items(self, talk: Conversation) -> list[Row]:
        items: list[Row] = []
        for place, one in enumerate(talk.messages):
            if one.kind == "result" or (one.kind == "erased" and items[-1]["kind"] == "erased"):
                continue
            results = {later.call_id: later for later in talk.messages[place + 1 : place + 1 + len(one.calls)]}
            links = self._links(one.text) if one.kind == "answer" else {}
            shown = markup.answer(one.text, links) if one.kind in ("answer", "summary") else printable_lines(one.text)
            calls = [_step(call, results.get(call.call_id), place) for call in one.calls]
            is_waiting = bool(talk.waiting) and one is talk.messages[-1]
            items.append({"kind": one.kind, "text": shown, "is_error": one.is_error, "steps": calls})
            items[-1]["is_waiting"] = is_waiting
        return items

    def _links(self, text: str) -> dict[str, tuple[str, str]]:
        """Each cited session's title and address."""
        cited = steps.sessions_in(text, self._titles) if in_dashboard() else []
        return {one: (self._titles[one][:60], reader_link(one)) for one in cited}

    def _ask(self, values: Values) -> str:
        if not values["question"].strip():
            raise UsageError("Type a question first.")
        talk, is_plan = self.conversation, bool(values["plan"])
        if not self._running:
            self.set(conversation=talk.conversation_id)
        return self._start(lambda hearing: self.assistant.ask(values["question"], talk, plan=is_plan, listener=hearing))

    def _start(self, work: Callable[[Listener], object]) -> str:
        if self._running:
            raise WorkbenchError("It is still answering. Wait, or stop it.")
        running = self._running = _Running(self._redraw_chat)
        self._failure = ""

        def run() -> None:
            try:
                work(running)
            except (WorkbenchError, OSError) as error:
                self._failure = str(error) * all(one.text != str(error) for one in self.conversation.messages[-1:])
            finally:
                with self._lock:
                    self._running = None
                    self._redraw(is_new_address=False)

        self._thread = Thread(target=run, daemon=True)
        self._thread.start()
        return ""

    def _delete(self, key: str) -> str:
        self.assistant.conversations.delete(key)
        self.set(conversation="")
        return ""

    def _redraw_chat(self) -> None:
        with self._lock:
            if self._chat:
                self._chat.refresh(self._revision, "")

    def _apply(self, settings: dict[str, str], changes: dict[str, str]) -> dict[str, str]:
        if self._running and "conversation" in changes:
            self._running.stop.set()
        if (key := self._key_of_rows()) != self._rows_key:
            query = "select session_id, coalesce(title, 'Untitled') from sessions"
            self._rows_key, self._titles = key, dict(self._run(query).rows())
        return settings

    def _key_of_rows(self) -> str:
        own: list[Any] = [stamp_of(workbench_home() / "config.toml"), self.history.catalog.forgotten()]
        return fingerprint(own, self.history.database.count("staging.session_facts"))

    def _is_blank(self) -> bool:
        return False

    def _filter_bar(self) -> Content:
        summary = "The model can only read. Your question, and what it reads with secrets masked, go to its provider."
        return Content(lambda _: render("header", page=self, summary=summary), self._heading(summary, {}))


def _step(call: Call, result: Message | None, place: int) -> Row:
    result = result if result and result.kind == "result" else None
    rows = steps.rows_in(result) if result else []
    names = steps.columns_of(rows)
    asked = steps.described(call)
    return {
        "fold": f"{place} {call.call_id}", "tool": call.tool, "asked": " ".join(printable_lines(asked).split())[:200],
        "code": markup.code(asked, "sql" * (call.tool == "sql")), "is_run": bool(result),
        "is_error": bool(result and result.is_error), "count": counted(len(rows), "row") * bool(rows), "header": names,
        "rows": [[printable_lines(plain(row.get(name)))[:300] for name in names] for row in rows[:_ROWS_SHOWN]],
        "numeric": [any(isinstance(row.get(name), int | float) for row in rows) for name in names],
        "output": printable_lines(result.text[:3000]) if result and not rows else "",
    }  # fmt: skip

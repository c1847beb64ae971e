"""The panels of the Sessions page that show one session."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from textwrap import dedent
from typing import Any

import polars as pl

from workbench.caches import fingerprint
from workbench.errors import WorkbenchError
from workbench.formatting import counted
from workbench.recall.entries import KINDS
from workbench.search.semantic import is_built
from workbench.sessions.describing import PENALTIES, facts_of
from workbench.sessions.transcript import Transcript
from workbench.sqltext import filled
from workbench.views import charts, exports
from workbench.views.buttons import saying
from workbench.views.conversation import Conversation
from workbench.views.forms import Field, Form, Values, with_forms
from workbench.views.links import reader_link
from workbench.views.paging import Paging
from workbench.views.panel import HIDDEN, Act, Content, Panel, Width, in_dashboard, is_viewing, message
from workbench.views.rendering import markdown_table, markdown_text, render
from workbench.views.sessions_page import SessionsPage
from workbench.views.theme import Look

PAGE_MESSAGES = 40
_LINKED_MESSAGES = 12
_ALIKE = 5


class Reader:
    """Its panels show while the page's `read` setting names a session."""

    def __init__(self, page: SessionsPage) -> None:
        self._page, self._sessions, self._currency = page, page.history.sessions, page.history.config.currency

    def heading(self) -> Panel:
        """The session's facts, its star and labels, and its exports."""

        def build(transcript: Transcript) -> Content:
            session_id, facts = transcript.session_id, facts_of(transcript, self._currency)
            marks = self._sessions.marks(session_id)
            acts = {"star": _quietly(self._sessions.star, session_id, remove=bool(marks["star"]))}
            acts |= {
                f"label {one}": _quietly(self._sessions.label, session_id, one, remove=True) for one in marks["label"]
            }
            values = {
                "row": transcript.session,
                "facts": facts,
                "marks": marks,
                "key": partial(fingerprint, session_id),
            }
            name = re.sub(r"[^\w-]+", "-", session_id)
            return Content(
                lambda is_live: render("session_heading", is_live=is_live, page=self._page, **values),
                f"# {markdown_text(transcript.session['title'] or 'Untitled')}\n\n"
                + markdown_table(["Fact", "Value"], list(facts.items()), [False, False]),
                acts={fingerprint(session_id, key): act for key, act in acts.items()},
                entries={"label": partial(self._sessions.label, session_id)},
                files={
                    suffix: (f"{name}{suffix}", partial(write, transcript, self._currency))
                    for suffix, write in exports.FORMATS.items()
                },
            )

        return self._panel("session", None, build)

    def chart(self, title: str, query: str, draw: Callable[[pl.DataFrame, Look], Any], *, note: str = "") -> Panel:
        """From a query in which `{session}` stands for the session's id."""

        def build(transcript: Transcript) -> Content:
            sql = filled(dedent(query).strip(), session=transcript.session_id)

            def drawn() -> Content:
                frame = transcript.sql(sql)
                if not frame[frame.columns[-1]].cast(pl.Float64).sum():
                    return HIDDEN
                return replace(charts.content(lambda: draw(frame, self._page.look)), frame=frame, sql=sql, note=note)

            return self._page.kept(sql, drawn)

        return self._panel(title, title, build, "half")

    def health(self, title: str) -> Panel:
        """What costs the session points, its pins and its subagents, each with its messages."""

        def build(transcript: Transcript) -> Content:
            def numbered(ids: list[str]) -> list[tuple[int, str]]:
                return sorted({(ordinal, one) for one in ids if (ordinal := transcript.ordinal_of(one))})

            rows = [
                (PENALTIES[one["penalty"]], f"−{one['points']}", numbered(one["message_ids"]))
                for one in transcript.penalties
            ]
            if pins := numbered(self._sessions.marks(transcript.session_id)["pin"]):
                rows.append(("Pinned", "", pins))
            if not rows and not transcript.subagents:
                return HIDDEN
            values = {
                "rows": rows,
                "subagents": transcript.subagents,
                "look": self._page.look,
                "most": _LINKED_MESSAGES,
            }
            cells = [(name, points, ", ".join(str(ordinal) for ordinal, _ in places)) for name, points, places in rows]
            return Content(
                lambda is_live: render("session_health", is_live=is_live, **values),
                markdown_table(["Sign", "Points", "Messages"], cells, [False, True, False]),
            )

        return self._panel(title, title, build)

    def messages(self, title: str) -> Panel:
        """A page of messages: the one that holds the `message` setting, or else the one that `page` names."""

        def build(transcript: Transcript) -> Content:
            settings, total, session_id = self._page.settings, transcript.session["messages"], transcript.session_id
            if not total:
                if original := transcript.session["copied_from"]:
                    return message(f"All of its messages are shown in {original}, which has them too.")
                return message("None of its text is archived. It was forgotten, or the agent logged none.")
            page, last_page = self._page_number(transcript), -(-total // PAGE_MESSAGES)
            first = (page - 1) * PAGE_MESSAGES + 1 if page else max(total - PAGE_MESSAGES, 0) + 1
            shown = self._page.kept(("messages", first), lambda: list(transcript.messages(first, PAGE_MESSAGES)))
            pinned = self._sessions.marks(session_id)["pin"]
            keys = {
                one.message_id: (fingerprint(one.message_id, pin := one.message_id in pinned), pin) for one in shown
            }
            view = Conversation(
                transcript, self._currency, False, settings["message"], settings["nested"].split(), keys,
                reader_link if in_dashboard() else None,
            )  # fmt: skip
            values = {"first": first, "last": first + len(shown) - 1, "total": total, "is_following": not page}
            values |= {"page": page or last_page}
            is_lost = settings["message"] and not transcript.ordinal_of(settings["message"])
            return Content(
                lambda is_live: render("reader", is_live=is_live, body=view.html(shown, is_live=is_live), **values),
                "" if in_dashboard() else "\n\n".join(view.markdown(shown)),
                note="The linked message is not in this session." if is_lost else counted(total, "message"),
                acts={
                    key: _quietly(self._sessions.pin, session_id, message_id, remove=is_pinned)
                    for message_id, (key, is_pinned) in keys.items()
                },
            )

        return self._panel(title, title, build)

    def alike(self, title: str) -> Panel:
        """The sessions that are most like this one, once there is a semantic index."""
        history = self._page.history

        def build(transcript: Transcript) -> Content:
            try:
                rows = (
                    history.meaning.alike(transcript.session_id, _ALIKE, is_fresh=False)
                    if is_built(history.catalog)
                    else []
                )
            except WorkbenchError:
                rows = []
            if not rows:
                return HIDDEN
            cells = [(str(row["title"] or "Untitled"), str(row["similarity"])) for row in rows]
            return Content(
                lambda is_live: render("alike", is_live=is_live, rows=rows),
                markdown_table(["Session", "Similarity"], cells, [False, True]),
            )

        return self._panel(title, title, lambda one: self._page.kept(title, partial(build, one)))

    def remember(self, title: str) -> Panel:
        """A form that adds an entry to Recall."""

        def take(session_id: str, values: Values) -> str:
            about = {name: values[name] for name in ("kind", "title", "trigger")}
            numbers = re.findall(r"[^\s,]+", values["messages"])
            entry = self._page.history.recall.add(session_id, numbers, values["body"], **about)
            return f"{entry.entry_id} is added and signed. The Memory page lists it under Recall."

        def build(transcript: Transcript) -> Content:
            fields = [
                Field("body", "What to remember", kind="textarea"),
                Field("messages", "From the messages", hint="Their numbers, such as 12, 14"),
                Field("kind", "Kind", options={kind: kind.replace("_", " ").capitalize() for kind in KINDS}),
                Field("title", "Title", hint="Optional"),
                Field("trigger", "When it applies", hint="Optional"),
            ]
            form = Form("Add to Recall", fields, partial(take, transcript.session_id))
            return with_forms(None, form) if in_dashboard() and not is_viewing() else HIDDEN

        return self._panel(title, title, build)

    def _page_number(self, transcript: Transcript) -> int | None:
        """None for the latest messages, which follow a running session."""
        settings, total = self._page.settings, transcript.session["messages"]
        if ordinal := transcript.ordinal_of(settings["message"]):
            return (ordinal - 1) // PAGE_MESSAGES + 1
        if settings["page"] == "end":
            return None
        return Paging("", settings["page"], PAGE_MESSAGES).number(total)

    def _panel(
        self, key: str, title: str | None, build: Callable[[Transcript], Content], width: Width = "full"
    ) -> Panel:
        return self._page.reading_panel(key, title, build, width)


def _quietly(change: Callable[..., None], *arguments: str, remove: bool) -> Act:
    return saying(partial(change, *arguments, remove=remove))

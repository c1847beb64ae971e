"""The panels of the Memory page that compare facts, and those that change them."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec
import polars as pl

from workbench.errors import WorkbenchError
from workbench.formatting import counted
from workbench.memory.operations import Operation, Outcome
from workbench.memory.patches import patch_command
from workbench.memory.plans import Action, Candidate, FactId, Match, Plan
from workbench.memory.similarities import Pair
from workbench.views import lists, tables
from workbench.views.buttons import Button
from workbench.views.lists import Entry
from workbench.views.memory_page import MemoryPage
from workbench.views.panel import HIDDEN, Content, Panel, may_write, message
from workbench.views.query_page import Tabs
from workbench.views.rendering import markdown_text, render

_MOST_PAIRS = 5000
_CLASSES = {"likely_duplicate": "Likely duplicate", "merge_candidate": "Merge candidate", "related": "Related"}
_REASONS = {
    "negation": ("A negation or opposite", "bad"),
    "number": ("A number", "bad"),
    "order": ("Order of roles", "bad"),
    "sign": ("A sign or symbol", "bad"),
    "name": ("A name or word", "neutral"),
    "detail": ("One says more", "neutral"),
    "wording": ("Only wording", "good"),
    "same": ("The same statement", "good"),
    "template": ("One template", "neutral"),
}
_FOR_GOOD = "This cannot be undone."


class Curation:
    """Its panels follow the page's filters. A pair is shown if either of its facts is selected."""

    def __init__(self, page: MemoryPage) -> None:
        self._page, self._memory = page, page.history.memory

    @property
    def plan(self) -> Plan:
        """The plan that is on show."""
        page, chosen = self._page, self._page.chosen_facts()
        plan = page.kept(("plan", page.store), lambda: self._memory.plan(page.store, save=False))
        if chosen is None:
            return plan

        def among(store: str, *ids: FactId) -> bool:
            return any(f"{store}#{fact_id}" in chosen for fact_id in ids)

        return Plan(
            plan.made_at,
            len(chosen),
            [one for one in plan.actions if among(one.store, one.fact_id)],
            [one for one in plan.review if among(one.store, one.a_id, one.b_id, *one.family)],
            [one for one in plan.across if among(one.store, one.a_id) or among(one.b_store, one.b_id)],
            [one for one in plan.hygiene_candidates if among(one.store, one.fact_id)],
        )

    def similar(self, title: str, *, tab: Tabs = None) -> Panel:
        """The pairs whose vectors are at least as similar as the `threshold` setting."""
        page = self._page

        def entry(pair: Pair) -> Entry:
            sides = page.side(pair.store, pair.a_id, pair.a_content), page.side(pair.store, pair.b_id, pair.b_content)
            return Entry(sides, *_REASONS[pair.difference], f"{pair.similarity:.3f} · {_CLASSES[pair.classification]}")

        def build() -> Content:
            threshold, wanted, chosen = (
                float(page.settings["threshold"]),
                page.settings["likeness"],
                page.chosen_facts(),
            )
            search = partial(self._memory.similar, threshold, page.store, limit=_MOST_PAIRS)
            found = page.kept(("similar", page.store, threshold), search)
            rows = [
                pair
                for pair in found.rows
                if chosen is None or not chosen.isdisjoint(f"{pair.store}#{one}" for one in (pair.a_id, pair.b_id))
            ]
            counts = Counter(pair.classification for pair in rows)
            shown = [pair for pair in rows if wanted in ("", pair.classification)]
            content = self.listing(title, shown, entry, "No two facts are that similar.")
            cut = f", of which the first {len(found.rows):,} are listed" * (found.pairs > len(found.rows))
            note = (
                f"{counted(found.pairs, 'pair')} among {counted(found.facts, 'fact')}{cut}. Vectors see words and "
                "not their order or sense, so a likely duplicate may say the opposite."
            )
            choices = {"": "All"} | {name: f"{label} ({counts[name]:,})" for name, label in _CLASSES.items()}
            slider = {"threshold": threshold}
            return replace(
                content, note=note, choices={"likeness": choices}, chosen={"likeness": wanted}, sliders=slider
            )

        return page.panel(title, build, "full", tab)

    def status(self, title: str, *, tab: Tabs = None) -> Panel:
        def build() -> Content:
            plan, last = self.plan, next(iter(self._memory.activity()), None)
            counts = [f"{len(plan.actions):,} safe to delete", f"{len(plan.review):,} to review"]
            counts.append(f"{len(plan.hygiene_candidates):,} flagged")
            lines = [f"Of {counted(plan.facts, 'fact')}: {', '.join(counts)}."]
            lines += [f"Last change: {self._page.look.text('at', last.at)}."] if last else []
            lines += [f"{store}: {reason}." for store, reason in self._refusals().items()]
            if not may_write():
                lines.append("To change stores from here, start the dashboard with --allow-writes.")
            values = {"is_on": may_write(), "state": "Writes allowed" if may_write() else "Read-only"}
            detail = " ".join(lines)
            return Content(lambda _: render("recording", detail=detail, **values), markdown_text(detail))

        return self._page.panel(title, build, "full", tab)

    def deletes(self, title: str, *, tab: Tabs = None) -> Panel:
        """The plan's deletes, with a button that carries them out, or saves them where the page may not."""
        page = self._page

        def entry(action: Action) -> Entry:
            kept = page.side(action.store, action.duplicate_of, action.kept_content, "Keep")
            return Entry([kept, page.side(action.store, action.fact_id, action.content, "Delete")])

        def save(plan: Plan) -> str:
            plan.save(self._memory.plan_file)
            return f"Saved. To carry it out: `workbench memory apply {self._memory.plan_file}`"

        def build() -> Content:
            whole = self.plan
            actions = [action for action in whole.actions if action.store not in self._refusals()]
            plan, count = Plan(whole.made_at, whole.facts, actions), counted(len(actions), "fact")
            button = Button("Save this plan", "", partial(save, plan), actions)
            if may_write():
                question = f"Delete {count}? {_FOR_GOOD}"
                button = Button(f"Delete {count}", question, lambda: _told(self._memory.apply(plan)), actions)
            content = self.listing(title, whole.actions, entry, "No fact repeats another.", button if actions else None)
            return replace(content, note="Each is provably the same statement as one that stays.")

        return page.panel(title, build, "full", tab)

    def review(self, title: str, *, tab: Tabs = None) -> Panel:
        def build() -> Content:
            matches, wanted = self.plan.review, self._page.settings["reason"]
            counts = Counter(match.reason for match in matches)
            labels = {name: f"{label} ({counts[name]:,})" for name, (label, _) in _REASONS.items()}
            choices = {"": "All differences"} | {
                name: labels[name] for name in labels if counts[name] or name == wanted
            }
            shown = [match for match in matches if wanted in ("", match.reason)]
            content = self.listing(title, shown, self.choice_between, "No two facts are nearly the same.")
            note = "Alike, but not provably the same. Those that may disagree come first."
            return replace(content, note=note, choices={"reason": choices}, chosen={"reason": wanted})

        return self._page.panel(title, build, "full", tab)

    def hygiene(self, title: str, *, tab: Tabs = None) -> Panel:
        page = self._page

        def entry(one: Candidate) -> Entry:
            delete = Operation("delete", [key := str(one.fact_id)], digests={key: one.digest})
            button = self.button("Delete", f"Delete fact {key}, and erase its text?", one.store, delete)
            sides = [page.side(one.store, one.fact_id, one.content)._replace(button=button)]
            if one.other_id is not None:
                sides.append(page.side(one.store, one.other_id, one.other_content or "", "Later"))
            return Entry(sides, one.kind.capitalize(), "bad" if one.kind == "secret" else "warm", one.reason)

        def build() -> Content:
            content = self.listing(title, self.plan.hygiene_candidates, entry, "Nothing is flagged.")
            return replace(content, note="Secrets, output of one run, and facts that a later one may overrule.")

        return page.panel(title, build, "full", tab)

    def across(self, title: str, *, tab: Tabs = None) -> Panel:
        def build() -> Content:
            content = self.listing(title, matches, self._match, "") if (matches := self.plan.across) else HIDDEN
            return replace(content, note="In different stores, scopes or headings. These are only shown.")

        return self._page.panel(title, build, "full", tab)

    def activity(self, title: str, *, tab: Tabs = None) -> Panel:
        """What was done through Workbench."""
        page = self._page

        def build() -> Content:
            rows = [
                (one.store, one.at, f"{one.op} {', '.join(map(str, one.fact_ids))}", one.status)
                for one in self._memory.activity()
                if page.store in (None, one.store)
            ]
            frame = pl.DataFrame(rows, ["store", "when", "operation", "result"], orient="row")
            if frame.is_empty():
                return message("Workbench has changed nothing.")
            return replace(page.ranking(title, frame, roles=tables.Columns()), frame=frame)

        return page.panel(title, build, "half", tab)

    def choice_between(self, match: Match) -> Entry:
        """Two facts, each with a button that keeps only it."""
        shown = self._match(match)
        if match.family:
            return shown
        buttons = (
            self.button(
                "Keep only this", f"Merge fact {gone} into fact {kept}, and delete it?", match.store,
                Operation("merge", [str(gone)], str(kept), None, match.digests),
            )
            for kept, gone in ((match.a_id, match.b_id), (match.b_id, match.a_id))
        )  # fmt: skip
        return shown._replace(sides=[side._replace(button=next(buttons)) for side in shown.sides])

    def _match(self, match: Match) -> Entry:
        first = self._page.side(match.store, match.a_id, match.a_content)
        second = self._page.side(match.b_store, match.b_id, match.b_content)
        members = ", ".join(map(str, match.family[:24])) + "…" * (len(match.family) > 24)
        note = f"{counted(len(match.family), 'fact')}: {members}" if match.family else f"{match.similarity:.2f} alike"
        return Entry([first, second], *_REASONS[match.reason], note)

    def button(self, label: str, question: str, store: str, operation: Operation) -> Button | None:
        if not may_write() or store in self._refusals() or not all(operation.digests.values()):
            return None
        subject, is_patch = (store, operation), os.path.isabs(store)  # Of the files, only Markdown is not refused.
        return Button(
            label,
            "" if is_patch else f"{question} {_FOR_GOOD}",
            lambda: _told(self._memory.perform([operation], store)),
            subject,
        )

    def _refusals(self) -> dict[str, str]:
        return self._page.kept(("refusals", store := self._page.store), lambda: self._memory.refusals(store))

    def listing(
        self, title: str, items: Sequence[Any], entry: Callable[[Any], Entry], empty: str, button: Button | None = None
    ) -> Content:
        if not items:
            return message(empty)
        content = lists.listing(items, entry, self._page.paging(title), self._page.settings["fact"], button)
        return replace(content, frame=_frame_of(items))


def _frame_of(items: Sequence[Any]) -> pl.DataFrame:
    """Ids are numbers in some stores and text in others, so here all are text."""
    names = getattr(items[0], "_fields", None) or [field.name for field in msgspec.structs.fields(items[0])]
    columns = {name: [getattr(item, name) for item in items] for name in names if "digest" not in name}
    for name, values in columns.items():
        if name.endswith(("_id", "_of")):
            values[:] = (value if value is None else str(value) for value in values)
        elif name == "family":
            values[:] = (" ".join(map(str, value)) for value in values)
    return pl.DataFrame(columns)


def _told(outcomes: list[Outcome]) -> str:
    deleted = sum(len(one.fact_ids) for one in outcomes if one.status == "done")
    said = [f"Deleted {counted(deleted, 'fact')}."] * bool(deleted)
    for store, status, detail in dict.fromkeys((one.store, one.status, one.detail) for one in outcomes if one.detail):
        command = patch_command(store, str(detail))
        said.append(f"Markdown is yours to change: {command}" if status == "patch" else f"{store}: {detail}.")
    if any(one.status == "refused" for one in outcomes):
        raise WorkbenchError(" ".join(said))
    return " ".join(said)

"""The Instructions page."""

import time

from workbench.formatting import counted, printable_lines
from workbench.sqltext import filled, literal
from workbench.views import markup, tables
from workbench.views.panel import HIDDEN, Content, Panel, in_dashboard, message
from workbench.views.rendering import markdown_text, render
from workbench.views.store_page import StorePage
from workbench.views.theme import Look

_KEY = "concat_ws(' ', agent, kind, name, coalesce(project_path, path))"
_REVISIONS = "from instruction_revisions where path = {path} and not is_first_sight order by changed_at desc limit 10"
_SHOWN_CHARACTERS = 20_000
_FRESH_SECONDS = 60


class InstructionsPage(StorePage):
    """`selected` holds the chosen rows of `instructions`, each with the `instruction` setting that opens it."""

    SETTINGS = ("search", "agent", "kind", "instruction", "more")
    ROWS = "rules, skills, prompts or MCP servers"
    READERS = ("claude", "codex", "gemini", "golemcore")
    REMARK = (
        "Carrying cost is an estimate: the tokens that are in every request, at what the prefix cost in those sessions"
    )
    COLUMNS = tables.Columns(("instruction",), ("carrying_usd",))
    CHOICES = {}
    UNSET = {"agent": "All agents", "kind": "All kinds"}
    TYPED = {"search": "Search names and text"}
    FILTERS = ("search", "agent", "kind")

    def text(self, title: str) -> Panel:
        """The chosen `instruction`, and its last revisions."""

        def build() -> Content:
            if not (key := self.settings["instruction"]):
                return message("Choose one to see its text and how that has changed.") if in_dashboard() else HIDDEN
            if (found := self._run(f"from instructions where {_KEY} = {literal(key)}")).is_empty():
                return message("That one is gone.")
            row = found.row(0, named=True)
            text = printable_lines((row["text"] or "Its text was not logged.")[:_SHOWN_CHARACTERS])
            revisions = self._run(filled(_REVISIONS, path=row["path"])).rows(named=True)
            values = {"row": row, "text": text, "revisions": revisions, "look": self.look, "code": markup.code}
            note = row["path"] or "It is known only from transcripts."
            return Content(lambda _: render("instruction", **values), markdown_text(text), note=note)

        return self.panel(title, build, "half", None)

    def _survey(self, settings: dict[str, str]) -> None:
        found = self._run("select agent, kind from instructions")
        self._options = {name: sorted(set(found[name])) for name in found.columns}
        self._has_rows, self._count, self.look = bool(found.height), found.height, Look(self.history.config.currency)

    def _summary(self) -> str:
        return f"{counted(self._count, 'instruction')}, over the whole history"

    def _key_of_rows(self) -> str:
        """Finding the files is too slow to do at each poll."""
        return str(time.time() // _FRESH_SECONDS)

    def _steps(self) -> dict[str, str]:
        wanted = [f"{name} = {literal(self.settings[name])}" for name in self.UNSET if self.settings[name]]
        if text := self.settings["search"]:
            wanted.append(f"contains(lower(concat(name, ' ', text)), {literal(text.lower())})")
        return {
            "selected": f"select *, {_KEY} as instruction\nfrom instructions\nwhere {' and '.join(wanted) or 'true'}"
        }

    def _placeholders(self) -> dict[str, object]:
        return {}

"""The panel of the Memory page that lists facts which may say the same in other words."""

from dataclasses import replace
from functools import partial

from workbench.errors import WorkbenchError
from workbench.formatting import counted
from workbench.memory.operations import Operation
from workbench.memory.plans import Match
from workbench.views.buttons import Button, offer
from workbench.views.curation import Curation
from workbench.views.lists import Entry
from workbench.views.memory_page import MemoryPage
from workbench.views.panel import Content, Panel, is_viewing, message
from workbench.views.query_page import Tabs


def paraphrases(page: MemoryPage, curation: Curation, title: str, *, tab: Tabs = None) -> Panel:
    """No fact goes to a model until its button is pressed."""
    memory, is_wanted = page.history.memory, False
    suggested: dict[object, str | None] = {}

    def start() -> str:
        nonlocal is_wanted
        is_wanted = True
        return ""

    def suggest(match: Match) -> str:
        suggested[str(match.digests)] = memory.suggest_merge(match)
        return ""

    def entry(match: Match) -> Entry:
        shown, key = curation.choice_between(match), str(match.digests)
        if key not in suggested:
            may_ask = page.history.models.chosen("extraction") and not match.has_secret
            return shown._replace(
                button=Button("Suggest a merge", "", partial(suggest, match), key) if may_ask else None
            )
        if not (text := suggested[key]):
            return shown._replace(remark="The model finds that they differ.")
        merge = Operation("merge", [str(match.b_id)], str(match.a_id), text, match.digests)
        button = curation.button("Merge as this", "Replace both facts by the model's text?", match.store, merge)
        return shown._replace(remark=f"The model suggests: {text}", button=button)

    def build() -> Content:
        if not is_wanted:
            if is_viewing():
                return message("The dashboard's owner can compare them.")
            note = "An embedding model finds pairs that share too few words for the list above."
            return replace(offer(Button("Compare them by meaning", "", start, None)), note=note)
        try:
            matches = page.kept(("paraphrases", page.store), lambda: memory.paraphrases(store=page.store))
        except WorkbenchError as error:
            return message(str(error))
        content = curation.listing(title, matches, entry, "No further pair is alike in meaning.")
        return replace(
            content, note=f"{counted(len(matches), 'pair')}. A model also finds opposites alike, so read both."
        )

    return page.panel(title, build, "full", tab)

"""The panels of the Ask page that set up providers and models."""

from dataclasses import replace
from functools import partial

from msgspec.structs import asdict

from workbench.formatting import counted
from workbench.models.discovery import Offer
from workbench.models.embedders import DEFAULT_MODEL
from workbench.models.models import JOBS, Job
from workbench.models.providers import PRESETS
from workbench.views.ask_page import AskPage
from workbench.views.buttons import Button, button
from workbench.views.forms import Field, Form, Row, Values, records, with_forms
from workbench.views.panel import HIDDEN, Content, Panel
from workbench.views.query_page import Tabs
from workbench.views.rendering import render

_SHOWN = 40
_KINDS = {
    "": "As its name says, or else OpenAI's",
    "openai": "OpenAI's",
    "anthropic": "Anthropic's",
    "gemini": "Gemini's",
}


class ModelSetup:
    """Only a button reaches a provider."""

    def __init__(self, page: AskPage) -> None:
        self._page, self._models = page, page.history.models
        self._offers: tuple[str, list[Offer]] | None = None

    def jobs(self, title: str, *, tab: Tabs = None) -> Panel:
        purposes = {
            "chat": "Answers on this page.",
            "extraction": "Proposes Recall entries and merges of facts.",
            "embedding": "Search by meaning. “workbench embed” builds the index, and fetches a local model.",
        }

        def buttons(row: Row) -> list[Button]:
            is_set, job = bool(getattr(self._models.config.models, row["job"])), row["job"]
            testing = button("Test", partial(self._models.test, job), job, f"{row['model']} answers.")
            return [testing, button("Unset", partial(self._models.use, job, ""), job)] * is_set

        def build() -> Content:
            unset = {"embedding": f"{DEFAULT_MODEL}, on this machine"}
            rows = [
                {"job": job, "model": self._models.chosen(job) or unset.get(job, "None"), "how": purposes[job]}
                for job in JOBS
            ]
            return records(rows, self._page.history.zone, "", buttons)

        return self._page.panel(title, build, "full", tab)

    def providers(self, title: str, *, tab: Tabs = None) -> Panel:
        def take(values: Values) -> str:
            name = values["name"].strip().lower()
            offers = self._models.add(name, values["url"].strip(), values["kind"], values["variable"], values["key"])
            self._offers = name, offers
            return f"{name} answers, and offers {counted(len(offers), 'model')}. Choose one below."

        def discover(name: str) -> None:
            self._offers = name, self._models.offers(name)

        def buttons(row: Row) -> list[Button]:
            name = row["provider"]
            removing = button("Remove", partial(self._models.remove, name), name, question=f"Remove {name}?")
            return [button("List its models", partial(discover, name), name), removing]

        fields = [
            Field("name", "Name", hint="ollama, anthropic, openai…"),
            Field("url", "Address", hint="Empty for a known name"),
            Field("kind", "The API that it speaks", options=_KINDS),
            Field("variable", "The variable with its key", hint="Empty for the usual one"),
            Field("key", "Or a key for the system's keyring", kind="password"),
        ]

        def build() -> Content:
            known = self._models.config.providers.items()
            rows = [{"provider": name, "kind": one.kind, "address": one.url} for name, one in known]
            table = records(rows, self._page.history.zone, "None is set up, so nothing leaves this machine.", buttons)
            content = with_forms(table, Form("Test and add", fields, take))
            return replace(content, note=f"These names need no address: {', '.join(PRESETS)}.")

        return self._page.panel(title, build, "full", tab)

    def catalogue(self, title: str, *, tab: Tabs = None) -> Panel:
        def use(job: Job, model: str) -> Button:
            said = f"{model} answers, and is used for {job}."
            return button(job.capitalize(), partial(self._models.use, job, model), model, said)

        def build() -> Content:
            if not self._offers or self._offers[0] not in self._models.config.providers:
                return HIDDEN
            (provider, offers), search = self._offers, self._page.settings["search"]
            found = [one for one in offers if search.strip().lower() in f"{one.model} {one.name or ''}".lower()]
            names = {"input_usd_per_mtok": "$ per million in", "output_usd_per_mtok": "$ per million out"}
            rows = [{names.get(key, key): value for key, value in asdict(one).items()} for one in found[:_SHOWN]]
            table = records(
                rows, self._page.history.zone, "None matches.",
                lambda row: [use(job, f"{provider}:{row['model']}") for job in JOBS],
            )  # fmt: skip
            box = partial(render, "log_search", search=search, label="Search the models")
            note = f"{len(rows):,} of {counted(len(offers), 'model')} of {provider}."
            note += " A button tests one, and gives it that job."
            return replace(table, html=lambda is_live: box(is_live=is_live) + table.html(is_live), note=note)

        return self._page.panel(title, build, "full", tab)

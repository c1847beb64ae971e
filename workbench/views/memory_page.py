"""The Memory page: find a fact in a list, on a map or in a network, and look at it."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from workbench.caches import fingerprint
from workbench.errors import UsageError
from workbench.formatting import counted, short_store
from workbench.history import History
from workbench.memory.plans import FactId
from workbench.sqltext import filled, literal
from workbench.views import lists, scenes, tables
from workbench.views.lists import Entry, Side
from workbench.views.paging import Paging
from workbench.views.panel import HIDDEN, Content, Panel, in_dashboard, message
from workbench.views.query_page import Tabs
from workbench.views.rendering import markdown_table, render
from workbench.views.store_page import StorePage
from workbench.views.theme import ACCENT, PALETTE, Look, colours_of

_TRUST = (
    (-math.inf, "under 0.3", "#d9485f"),  # tracedecay does not recall these.
    (0.3, "0.3 to 0.5", "#f0a13c"),
    (0.5, "0.5 to 0.7", "#4db2e8"),
    (0.7, "0.7 to 0.9", ACCENT),
    (0.9, "0.9 or more", "#27a99a"),
)
_NODE_COLOURS = {"fact": ACCENT, "entity": PALETTE[1], "category": PALETTE[2], "bank": PALETTE[3]}
_TIP_CHARACTERS = 280


class MemoryPage(StorePage):
    """`selected` holds the chosen rows of `facts`, each with its `fact`: the setting that opens it.

    `{size}` stands for how many facts the network may have.
    """

    SETTINGS = (
        "tab", "store", "category", "entity", "search", "fact", "by", "region", "size", "threshold", "likeness",
        "reason", "page", "more",
    )  # fmt: skip
    ROWS = "facts"
    REMARK = "Secrets in text are masked"
    COLUMNS = tables.Columns(keys=("entity", "category", "store"), measures=("facts",))
    READERS = ("markdown", "tracedecay-memory", "hermes-memory", "golemcore-memory")
    CHOICES = {
        "by": {"category": "Category", "trust": "Trust"},
        "size": {"100": "100", "300": "300", "1000": "1,000"},
    }
    TYPED = {"search": "Search facts"}
    UNSET = {"store": "All stores", "category": "All categories"}
    FILTERS = ("search", "store", "category", "entity")

    def __init__(self, history: History, title: str, **settings: object) -> None:
        self._layout = scenes.Layout()
        super().__init__(history, title, **settings)

    @property
    def store(self) -> str | None:
        return self.settings["store"] or None

    @property
    def selection(self) -> pl.DataFrame:
        """The selected facts that lie in the box on the map, or all of them if there is none, with `x` and `y`."""
        placed = self._placed()
        if not (box := _box(self.settings["region"])):
            return placed
        sides = {"x": box[::2], "y": box[1::2]}
        return placed.filter(pl.col(axis).is_between(min(ends), max(ends)) for axis, ends in sides.items())

    def facts(self, title: str, query: str, *, tab: Tabs = None) -> Panel:
        """A list, from a query for rows of `selected`. A click on one opens it."""
        return self._query_panel(title, query, lambda frame: self._listed(title, frame), "", "", "wide", tab)

    def map(self, title: str, *, tab: Tabs = None) -> Panel:
        return self.panel(title, self._map, "wide", tab)

    def map_selection(self, title: str, *, tab: Tabs = None) -> Panel:
        def build() -> Content:
            if not self.settings["region"]:
                return HIDDEN
            frame = self.selection
            return replace(self._listed(title, frame) if frame.height else message("The box is empty."), frame=frame)

        return self.panel(title, build, "full", tab)

    def network(self, title: str, query: str, *, tab: Tabs = None) -> Panel:
        """From a query for links, whose `source` and `target` are each a kind, a colon and a name."""
        return self._query_panel(title, query, self._network, "", "", "wide", tab)

    def detail(self, title: str, *, tab: Tabs = None) -> Panel:
        """The fact that is open, with those that are nearest to it."""
        return self.panel(title, self._detail, "narrow", tab)

    def paging(self, title: str, size: int = 10) -> Paging:
        return Paging(title, self.settings["page"], size)

    def side(self, store: str, fact_id: FactId, text: str, role: str = "") -> Side:
        place = f"{short_store(store)}:{fact_id}" if store != short_store(store) else f"{store} #{fact_id}"
        return Side(" · ".join(filter(None, [role, place])), text, f"{store}#{fact_id}")

    def chosen_facts(self) -> set[str] | None:
        """The `fact` of each selected row, or None if only the store is filtered."""
        is_filtered = any(self.settings[name] for name in self.FILTERS if name != "store")
        return set(self.sql("select fact from selected")["fact"]) if is_filtered else None

    def _listed(self, title: str, frame: pl.DataFrame) -> Content:
        def entry(index: int) -> Entry:
            row = frame.row(index, named=True)
            side = self.side(row["store"], row["fact_id"], row["content"] or "")
            said = [side.label, row.get("heading") or row.get("category")]
            said += [f"trust {row['trust']:.2f}"] if row.get("trust") is not None else []
            said += [counted(row["uses"], "use")] if row.get("uses") else []
            return Entry([side._replace(label=" · ".join(filter(None, said)))])

        return lists.listing(range(frame.height), entry, self.paging(title), self.settings["fact"])

    def _placed(self) -> pl.DataFrame:
        def join() -> pl.DataFrame:
            return self.frame.join(
                self.history.memory.map(self.store).frame, ["store", "fact_id"], maintain_order="left"
            )

        return self.kept(("placed", self._steps()["selected"]), join)

    def _map(self) -> Content:
        if (frame := self._placed()).is_empty():
            return message("No facts match these filters.")
        if self.settings["by"] == "trust":
            colouring = scenes.by_amount(frame["trust"].to_numpy().round(9), _TRUST, "no trust score")
        else:
            colouring = scenes.by_name(frame["category"].to_list(), self.look.colours["category"])
        scene = scenes.Scene(
            fingerprint(self._steps()["selected"]),
            frame.select("x", "y").to_numpy(),
            colouring,
            lambda index: _tip(frame.row(index, named=True)),
            lambda index, _: {"fact": frame["fact"][index]},
            marked=(frame["fact"] == self.settings["fact"]).arg_true().to_list(),
            region=_box(self.settings["region"]),
        )
        x, y = self.history.memory.map(self.store).explained
        note = (
            f"{counted(frame.height, 'fact')}, by PCA. The two axes hold {x:.1%} and {y:.1%} of the variance, "
            "so facts that lie close need not be alike."
        )
        return replace(self._scene(scene, "by"), frame=frame, note=note)

    def _network(self, links: pl.DataFrame) -> Content:
        links = links.drop_nulls(["source", "target"])
        nodes = pl.concat([links["source"], links["target"]]).unique(maintain_order=True).to_list()
        places = {node: index for index, node in enumerate(nodes)}
        edges = list(dict.fromkeys((places[a], places[b]) for a, b in links.select("source", "target").rows()))
        kinds, names = zip(*(node.partition(":")[::2] for node in nodes), strict=True)
        degrees = np.bincount(np.ravel(edges), minlength=len(nodes))

        def describe(index: int) -> str:
            if kinds[index] == "fact":
                return _tip(self._fact(names[index]) or {})
            return f"{kinds[index].capitalize()}: {names[index]}\n{counted(degrees[index], 'link')}"

        def choose(index: int, _: bool) -> dict[str, str]:
            return {kinds[index]: names[index]} if kinds[index] in ("fact", "entity", "category") else {}

        scene = scenes.Scene(
            fingerprint(nodes),
            self._layout.place(nodes, edges),
            scenes.by_name(kinds, _NODE_COLOURS),
            describe,
            choose,
            marked=[places[node]] if (node := f"fact:{self.settings['fact']}") in places else [],
            edges=edges,
            radii=[
                4 if kind == "fact" else min(3.5 + degree**0.5, 12) for kind, degree in zip(kinds, degrees, strict=True)
            ],
            labels={
                index: names[index][:32]
                for index in np.argsort(-degrees).tolist()
                if kinds[index] in ("entity", "category")
            },
        )
        note = f"The {counted(kinds.count('fact'), 'most trusted fact')}."
        return replace(self._scene(scene, "size"), note=note, hint="Click an entity to see only its own.")

    def panel_beside_facts(
        self, title: str, build: Callable[[], Content], tab: str | None, has_rows: Callable[[], bool]
    ) -> Panel:
        """Where there are no facts, and so no tabs, it shows if it has rows."""

        def is_shown() -> bool:
            return has_rows() if self._is_blank() else not (tab and in_dashboard()) or self._open_tab() == tab

        return self._add(title, title, lambda: build() if is_shown() else HIDDEN)

    def _fact(self, key: str) -> dict[str, Any] | None:
        rows = self._run(filled("select * from facts where store || '#' || fact_id = {key}", key=key))
        return rows.row(0, named=True) if rows.height else None

    def _detail(self) -> Content:
        if not (key := self.settings["fact"]):
            return message("Choose a fact to see all of it.") if in_dashboard() else HIDDEN
        if not (fact := self._fact(key)):
            return message("That fact is gone.")
        ratings = f"{fact['helpful']:,} helpful" if fact["helpful"] is not None else None
        if ratings and fact["unhelpful"] is not None:
            ratings += f", {fact['unhelpful']:,} unhelpful"
        named = {
            "Store": fact["store"], "Id": None if fact["line"] else fact["fact_id"], "Line": fact["line"],
            "Heading": fact["heading"], "Category": fact["category"], "Tags": fact["tags"], "Trust": fact["trust"],
            "Rated": ratings, "Uses": fact["uses"], "Added": fact["created_at"], "Changed": fact["updated_at"],
            "Vector": "stored" if fact["has_vector"] else "encoded here",
        }  # fmt: skip
        fields = [(name, self.look.text(name, value)) for name, value in named.items() if value is not None]
        near = self.kept(("near", key), lambda: self.history.memory.nearest(fact["fact_id"], fact["store"], 4))
        values = {"fact": fact, "fields": fields, "nearest": near.rows(named=True)}
        markdown = markdown_table(["Field", "Value"], [("Text", fact["content"] or ""), *fields], [False, False])
        return Content(lambda is_live: render("fact", is_live=is_live, **values), markdown)

    def _apply(self, settings: dict[str, str], changes: dict[str, str]) -> dict[str, str]:
        if self._is_open and changes.keys() & {*self.FILTERS, "threshold", "likeness", "reason"}:
            settings["page"] = ""
        if self._is_open and "store" in changes:  # Its map has other axes.
            settings["region"] = ""
        _box(settings["region"])
        settings["threshold"] = settings["threshold"] or "0.85"
        if not re.fullmatch(r"0?\.\d+|0|1(\.0*)?", settings["threshold"]):
            raise UsageError(f'A threshold is a number from 0 to 1, not "{settings["threshold"]}".')
        return super()._apply(settings, changes)

    def _survey(self, settings: dict[str, str]) -> None:
        found = self._run("select distinct store, category from facts")
        self._has_rows = not found.is_empty()
        self._options = {name: found[name].drop_nulls().unique().sort().to_list() for name in found.columns}
        self.look = Look(colours={"category": colours_of(self._options["category"])})

    def _summary(self) -> str:
        return f"In {counted(len(self._options['store']), 'store')} of tracedecay, Hermes, golemcore or Markdown"

    def _key_of_rows(self) -> str:
        return self.history.memory.key() + self.history.recall.key()

    def _steps(self) -> dict[str, str]:
        conditions = {
            "store": "store = {}",
            "category": "category = {}",
            "entity": "list_contains(entities, {})",
            "search": "contains(lower(concat_ws(chr(10), content, tags, heading)), lower(trim({})))",
        }
        wanted = [text.format(literal(self.settings[name])) for name, text in conditions.items() if self.settings[name]]
        where = f"\nwhere {' and '.join(wanted)}" if wanted else ""
        return {"selected": f"select *, store || '#' || fact_id as fact\nfrom facts{where}"}

    def _placeholders(self) -> dict[str, object]:
        return {"size": int(self.settings["size"])}


def _box(region: str) -> list[float]:
    try:
        x1, y1, x2, y2 = map(float, region.split(",")) if region else (0, 0, 0, 0)
        if math.isfinite(x1 + y1 + x2 + y2):
            return [x1, y1, x2, y2] if region else []
    except ValueError:
        pass
    raise UsageError(f'"{region}" is not a region. Give two corners, as in -0.1,0,0.2,0.3.')


def _tip(fact: dict[str, Any]) -> str:
    text = fact.get("content") or ""
    trust = "" if fact.get("trust") is None else f" · trust {fact['trust']:.2f}"
    return (
        f"{text[:_TIP_CHARACTERS]}{'…' * (len(text) > _TIP_CHARACTERS)}\n{fact.get('category') or 'No category'}{trust}"
    )

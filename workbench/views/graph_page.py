"""The Code graph page."""

from dataclasses import replace

import numpy as np
import polars as pl

from workbench.caches import fingerprint
from workbench.codegraph import CodeGraph
from workbench.codegraph.graph import Indices
from workbench.formatting import counted
from workbench.history import History
from workbench.readers.sqlite import database_stamp
from workbench.sqltext import literal
from workbench.views import scenes, tables
from workbench.views.panel import HIDDEN, Content, Panel, in_dashboard, message
from workbench.views.query_page import Tabs
from workbench.views.rendering import markdown_table, markdown_text, render
from workbench.views.store_page import StorePage
from workbench.views.theme import Look, colours_of

_FAMILIES = ("function", "type", "trait", "module", "value", "impl")
_HEAT = (
    (1, "1 to 4", "#e8c95a"),
    (5, "5 to 19", "#f0a13c"),
    (20, "20 to 99", "#e2683c"),
    (100, "100 or more", "#b8273f"),
)
_NODES_PER_SYMBOL = 80
_MOST_NODES = 600
_MOST_OPENED = 40
_LISTED = 12


class CodeGraphPage(StorePage):
    """`selected` holds the chosen rows of `symbols`, and `edges` the store's rows of `symbol_edges`.

    `activity` has the agents' `reads` and `edits` of each `path`. `{search}` stands for the text in the search box.
    """

    SETTINGS = ("tab", "store", "family", "language", "path", "search", "symbol", "opened", "start", "by", "more")
    ROWS = "symbols"
    REMARK = "As tracedecay last indexed it. Each call site is an edge"
    COLUMNS = tables.Columns(("symbol", "path", "family", "language"), ("degree", "reads", "symbols", "edges"))
    READERS = ("tracedecay-memory",)
    CHOICES = {"by": {"family": "Kind", "language": "Language", "reads": "Reads", "edits": "Edits"}}
    TYPED = {"search": "Search symbols", "path": "Folder or file"}
    UNSET = {"store": "The largest graph", "family": "All kinds", "language": "All languages"}
    FILTERS = ("search", "path", "store", "family", "language")

    def __init__(self, history: History, title: str, **settings: object) -> None:
        self._layout, self._store = scenes.Layout(), ""
        super().__init__(history, title, **settings)

    @property
    def graph(self) -> CodeGraph:
        return self.kept(("graph", self._store), lambda: self.history.code_graph(self._store))

    @property
    def selection(self) -> pl.DataFrame:
        """The symbols on the canvas."""
        return self.graph.symbols[self._shown()]

    def canvas(self, title: str, *, tab: Tabs = None) -> Panel:
        """The symbols that are `opened` with their neighbours or, with none, the hubs."""
        return self.panel(title, self._canvas, "wide", tab)

    def inspector(self, title: str, *, tab: Tabs = None) -> Panel:
        """The chosen `symbol`, with its callers and callees and any path to it from `start`."""
        return self.panel(title, self._inspector, "narrow", tab)

    def _ids(self, setting: str) -> list[str]:
        """Ids change when code moves, so a link may name one that is gone."""
        return [found for symbol in self.settings[setting].split() if (found := self.graph.id_of(symbol))]

    def _path(self) -> pl.DataFrame | None:
        ends = self._ids("start") + self._ids("symbol")
        return self.kept(("path", *ends), lambda: self.graph.path(*ends)) if len(ends) == 2 else None

    def _shown(self) -> Indices:
        graph, opened, path = self.graph, self._ids("opened"), self._path()
        allowed = graph.symbols["symbol_id"].is_in(self.sql("select symbol_id from selected")["symbol_id"].implode())
        limit = min(_NODES_PER_SYMBOL * max(len(opened), 1), _MOST_NODES)
        around = graph.around(opened, limit, allowed.to_numpy()).tolist()
        extra = self._ids("symbol") + ([] if path is None else path["symbol_id"].to_list())
        return np.array(list(dict.fromkeys([*around, *map(graph.index_of, extra)])), np.intp)

    def _canvas(self) -> Content:
        if not len(shown := self._shown()):
            return message("No symbols match these filters.")
        frame, by, path = self.graph.symbols[shown], self.settings["by"], self._path()
        ids, edges = frame["symbol_id"].to_list(), self.graph.edges_among(shown)
        if by in ("reads", "edits"):
            frame = frame.join(self.sql("select * from activity"), "path", "left", maintain_order="left")
            colouring = scenes.by_amount(frame[by].cast(pl.Float64).to_numpy(), _HEAT, f"no {by} of its file")
        else:
            colouring = scenes.by_name(frame[by].to_list(), self.look.colours[by])

        def describe(index: int) -> str:
            row = frame.row(index, named=True)
            said = [f"{row['path']}:{row['start_line']}", counted(row["degree"], "edge")]
            said += [counted(row[f"{noun}s"] or 0, noun) for noun in ("read", "edit") if "reads" in row]
            return f"{row['kind']} {row['name']}\n{' · '.join(said)}"

        degrees = frame["degree"].to_numpy()
        scene = scenes.Scene(
            fingerprint(ids),
            self._layout.place(ids, edges),
            colouring,
            describe,
            lambda index, is_double: self._choice(ids[index], opens=is_double),
            marked=[ids.index(symbol) for symbol in self._ids("symbol")],
            edges=edges,
            path=[] if path is None else list(map(ids.index, path["symbol_id"])),
            radii=np.minimum(3.5 + np.sqrt(degrees) * 0.9, 13).tolist(),
            labels={index: str(frame["name"][index])[:32] for index in np.argsort(-degrees, kind="stable").tolist()},
            is_directed=True,
        )
        what = f"around {counted(len(self._ids('opened')), 'symbol')}" if self._ids("opened") else "with the most edges"
        note = f"{len(ids):,} of {counted(self.graph.symbols.height, 'symbol')}, {what}."
        return replace(self._scene(scene, "by"), frame=frame, note=note, hint="Double-click one to expand it.")

    def _choice(self, symbol: str, *, opens: bool) -> dict[str, str]:
        opened = dict.fromkeys([*self._ids("opened"), *[symbol] * opens])
        return {"symbol": symbol, "opened": " ".join(list(opened)[-_MOST_OPENED:])}

    def _inspector(self) -> Content:
        if not (chosen := self._ids("symbol")):
            if self.settings["symbol"]:
                return message(f'No single symbol has the id or name "{self.settings["symbol"]}".')
            return message("Choose a symbol to see its callers and callees.") if in_dashboard() else HIDDEN
        graph, symbol, start, path = self.graph, chosen[0], self._ids("start"), self._path()
        row = graph.symbols.row(graph.index_of(symbol), named=True)
        edges = graph.neighbours(symbol)
        groups = {"Callers": graph.callers(symbol), "Callees": graph.callees(symbol)}
        groups["Other links"] = edges.filter(pl.col("edge") != "calls")
        members = graph.symbols.filter(parent_id=symbol)
        groups["Contains"] = members.with_columns(edge="kind")
        for name, sites in groups.items():
            linked = sites.group_by("symbol_id", "name", "path", "edge").len("sites")
            groups[name] = linked.sort(["sites", "name"], descending=[True, False])
        values = {
            "symbol": row,
            "groups": {name: (rows.height, rows.head(_LISTED).rows(named=True)) for name, rows in groups.items()},
            "start": graph.symbols["name"][graph.index_of(start[0])] if start else None,
            "path": None if path is None else path.rows(named=True),
            "choice": self._choice,
        }
        rows = [(name, ", ".join(map(str, rows["name"].head(_LISTED)))) for name, rows in groups.items()]
        rows += [] if path is None else [("Path", " – ".join(map(str, path["name"])))]
        markdown = (
            f"{markdown_text(str(row['qualified_name']))}\n\n{markdown_table(['Links', 'Symbols'], rows, [False] * 2)}"
        )
        return Content(lambda is_live: render("symbol", is_live=is_live, **values), markdown, frame=edges)

    def _apply(self, settings: dict[str, str], changes: dict[str, str]) -> dict[str, str]:
        if self._is_open and "store" in changes:
            settings |= dict.fromkeys(["symbol", "opened", "start", "family", "language"], "")
        settings = super()._apply(settings, changes)
        if changes.get("symbol") and ("opened" not in changes or not (self._is_open or changes["opened"])):
            # It was chosen from a table or named by a link, and not on the canvas.
            settings |= {"opened": settings["symbol"], "search": "", "tab": changes.get("tab") or "canvas"}
        return settings

    def _survey(self, settings: dict[str, str]) -> None:
        stores = self.kept("stores", self.history.code_graphs.names)
        self._store = settings["store"] if settings["store"] in stores else next(iter(stores), "")
        found = self._run(f"select distinct family, language from symbols where store = {literal(self._store)}")
        self._has_rows = not found.is_empty()
        self._options = {"store": stores} | {name: found[name].unique().sort().to_list() for name in found.columns}
        self.look = Look(colours={"family": colours_of(_FAMILIES), "language": colours_of(self._options["language"])})

    def _summary(self) -> str:
        notes = (f"{one.store}: {one.note}" for one in self.history.attachments.descriptions("symbols") if one.note)
        return " · ".join([f"The code graph of {self._store}"] if self._has_rows else notes)

    def _key_of_rows(self) -> str:
        stores = self.history.attachments.stores().values()
        return fingerprint([database_stamp(store.path) for store in stores if "symbols" in store.reader.tables])

    def _condition(self) -> str:
        conditions = {"family": "family = {}", "language": "language = {}", "path": "starts_with(path, {})"}
        wanted = (text.format(literal(self.settings[name])) for name, text in conditions.items() if self.settings[name])
        return " and ".join(wanted) or "true"

    def _steps(self) -> dict[str, str]:
        in_store = f"where store = {literal(self._store)}"
        return {
            "selected": f"select * from symbols {in_store} and {self._condition()}",
            "edges": f"select * from symbol_edges {in_store}",
            "activity": self.kept(
                ("activity", self._store), lambda: self.history.code_graphs.activity_sql(self._store)
            ),
        }

    def _placeholders(self) -> dict[str, object]:
        return {"search": self.settings["search"].strip()}

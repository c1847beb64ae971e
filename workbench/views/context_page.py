"""The Context page: what LCM stores have summarised, and how to get back to the messages."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from workbench.caches import fingerprint
from workbench.formatting import compact, counted, printable_lines
from workbench.readers.sqlite import database_stamp
from workbench.sqltext import filled, literal, query_file
from workbench.views import tables
from workbench.views.paging import Paging
from workbench.views.panel import HIDDEN, Content, Panel, in_dashboard, message
from workbench.views.query_page import Tabs
from workbench.views.rendering import markdown_table, markdown_text, render
from workbench.views.store_page import StorePage
from workbench.views.theme import Look

_TREE_ROWS = 300
_PAGE_SOURCES = 20


class ContextPage(StorePage):
    """`selected` holds the chosen rows of `context_messages`, `nodes` those of `summaries`, each with its `summary`
    setting and `is_root`, `problems` those of `context_audit`, and `compacted` those of `compactions`.

    `{by}` stands for `day` or `hour`.
    """

    SETTINGS = ("tab", "store", "session", "summary", "by", "page", "more")
    ROWS = "summaries or compactions"
    REMARK = "The stores' own token counts. Their own ratio sums all depths, and so counts summaries again as sources"
    COLUMNS = tables.Columns(("summary", "session", "store"), ("source_tokens", "messages", "tokens_before"))
    READERS = ("tracedecay", "hermes-lcm")
    CHOICES = {"by": {"day": "Day", "hour": "Hour"}}
    UNSET = {"store": "All stores"}
    FILTERS = ("store", "session")

    def tree(self, title: str, *, tab: Tabs = None) -> Panel:
        """The chosen summaries, each under the one that summarises it."""
        return self.panel(title, self._tree, "half", tab)

    def sources(self, title: str, *, tab: Tabs = None) -> Panel:
        """The chosen `summary`, expanded back to its messages."""
        return self.panel(title, lambda: self._sources(title), "half", tab)

    def _tree(self) -> Content:
        order = "order by store, session_id, depth desc, created_at, summary_id"
        columns = "summary, session_id, depth, tokens, source_tokens, left(text, 140) as text, is_root"
        rows = self.sql(f"select {columns} from nodes {order}")
        if rows.is_empty():
            return message("No summaries match these filters.")
        nodes, children = {row["summary"]: row for row in rows.rows(named=True)}, defaultdict(list)
        links = (
            "select store || '#' || summary_id, store || '#' || source_id from summary_sources where kind = 'summary'"
        )
        for parent, child in self._run(f"{links} order by position").rows():
            children[parent].append(child)

        def walk() -> Iterator[tuple[int, dict[str, Any]]]:
            """The members of a cycle have no root, and come last."""
            seen: set[str] = set()
            waiting = [(0, key) for key in sorted(nodes, key=lambda key: not nodes[key]["is_root"])][::-1]
            while waiting and len(seen) < _TREE_ROWS:
                level, key = waiting.pop()
                if key in nodes and key not in seen:
                    seen.add(key)
                    yield level, nodes[key]
                    waiting += [(level + 1, child) for child in reversed(children[key])]

        shown = list(walk())
        cells = [(row["session_id"], str(row["depth"]), "· " * level + (row["text"] or "")) for level, row in shown]
        cut = f", of which the first {len(shown)} are shown. Choose a session" * (len(shown) < len(nodes))
        return Content(
            lambda is_live: render(
                "tree", is_live=is_live, shown=shown, chosen=self.settings["summary"], compact=compact
            ),
            markdown_table(["Session", "Depth", "Summary"], cells, [False, True, False]),
            frame=rows,
            note=f"{len(nodes):,} in all{cut}. Each with its depth, and the tokens that went in and came out.",
        )

    def _sources(self, title: str) -> Content:
        if not (key := self.settings["summary"]):
            return message("Choose a summary to see the messages that it stands for.") if in_dashboard() else HIDDEN
        found = self._run(filled("from summaries where store || '#' || summary_id = {key}", key=key))
        if found.is_empty():
            return message("That summary is gone.")
        node = found.row(0, named=True)
        frame = self._run(
            sql := filled(query_file("reports/summarised_messages"), store=node["store"], summary=node["summary_id"])
        )
        paging = Paging(title, self.settings["page"], _PAGE_SOURCES)
        rows = frame[paging.shown(frame.height)].rows(named=True)
        values = {"node": node, "rows": rows, "look": self.look, "as_text": printable_lines}
        values |= paging.pager(frame.height)
        cells = [(row["role"] or "missing", row["text"] or "") for row in rows]
        return Content(
            lambda is_live: render("sources", is_live=is_live, **values),
            f"{markdown_text(node['text'] or '')}\n\n{markdown_table(['Role', 'Text'], cells, [False, False])}",
            frame=frame,
            sql=sql,
            note=f"Depth {node['depth']}, {compact(node['tokens'])} tokens, for {counted(frame.height, 'message')}",
        )

    def _apply(self, settings: dict[str, str], changes: dict[str, str]) -> dict[str, str]:
        if changes.get("summary"):
            settings |= {"tab": changes.get("tab") or "tree", "page": changes.get("page", "")}
        return super()._apply(settings, changes)

    def _survey(self, settings: dict[str, str]) -> None:
        stores = self._run("select distinct store from context_messages union select store from summaries order by 1")
        self._options, self.look = {"store": stores["store"].to_list()}, Look()
        self._has_rows = bool(stores.height or self._run("select 1 from compactions limit 1").height)

    def _open_tab(self) -> str | None:
        """With no LCM store, the agents' own compactions are all that there is."""
        is_free = not self.settings["tab"] and not self._options["store"] and "compactions" in self._tabs
        return "compactions" if is_free else super()._open_tab()

    def _choices(self, query: str) -> dict[str, dict[str, str]]:
        return {"by": dict(self.CHOICES["by"])} if "{by}" in query else {}

    def _summary(self) -> str:
        return f"{counted(len(self._options['store']), 'LCM store')}, and the agents' own compactions"

    def _key_of_rows(self) -> str:
        stores = self.history.attachments.stores().values()
        return fingerprint([database_stamp(store.path) for store in stores if "summaries" in store.reader.tables])

    def _steps(self) -> dict[str, str]:
        columns = {"store": "store", "session": "session_id"}
        wanted = {
            name: f"{column} = {literal(self.settings[name])}"
            for name, column in columns.items()
            if self.settings[name]
        }
        where = f"where {' and '.join(wanted.values()) or 'true'}"
        below = "select (store, source_id) from summary_sources where kind = 'summary'"
        return {
            "selected": f"select * from context_messages {where}",
            "nodes": "select *, store || '#' || summary_id as summary,\n"
            f"    (store, summary_id) not in ({below}) as is_root\nfrom summaries {where}",
            "problems": f"select * from context_audit {where}",
            "compacted": f"select * from compactions where {wanted.get('session', 'true')}",
        }

    def _placeholders(self) -> dict[str, object]:
        return {"by": self.settings["by"]}

"""The notebooks that ship with Workbench, the user's own copies of them, and their parameters."""

import ast
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from workbench.errors import UsageError, suggestion
from workbench.extensions import added
from workbench.files import replacing, shipped, workbench_home

# In the order of the navigation bar.
PAGES = {
    "cost": "Cost",
    "why": "Why",
    "savings": "Savings",
    "sessions": "Sessions",
    "activity": "Activity",
    "context": "Context",
    "memory": "Memory",
    "code-graph": "Code graph",
    "instructions": "Instructions",
    "ledger": "Ledger",
    "explore": "Explore",
    "ask": "Ask",
    "operations": "Operations",
    "team": "Team",
}
PAGES_WITHOUT_TEXT = ("cost", "why", "savings", "activity", "explore", "team")  # They work on figures alone.
SUMMARY_TYPE = "text/vnd.workbench.summary"  # An output in a few lines of plain text, for a message.
GUIDE_TAG = "guide"  # Marks prose about the notebook itself, which pages and reports leave out.


def shipped_notebook(name: str) -> Path:
    return shipped("notebooks") / f"{name}.ipynb"


def all_pages() -> dict[str, Path]:
    """Ours, and then those of plugins and of the user's folder."""
    own = {name: shipped_notebook(name) for name in PAGES}
    return own | added("pages") | own


def label_of(page: str) -> str:
    return PAGES.get(page) or page.replace("-", " ").replace("_", " ").capitalize()


def own_copies() -> tuple[Path, list[str]]:
    """Copy the notebooks that the user lacks into their folder. Returns it, and the copies that are out of date."""
    folder, outdated = workbench_home() / "notebooks", []
    for name in PAGES:
        original, copy = shipped_notebook(name).read_bytes(), folder / f"{name}.ipynb"
        copied = folder / ".originals" / copy.name
        if not copy.exists():
            for path in (copy, copied):
                with replacing(path) as draft:
                    draft.write_bytes(original)
        elif copied.exists() and copied.read_bytes() != original:
            outdated.append(copy.name)
    return folder, outdated


def parameters_of(notebook: Any) -> dict[str, object]:
    """The names that the cell tagged `parameters` assigns, with their defaults where those are constants."""
    statements = (node for cell in notebook.cells if _holds_parameters(cell) for node in ast.parse(cell.source).body)
    return {
        target.id: node.value.value if isinstance(node.value, ast.Constant) else None
        for node in statements
        if isinstance(node, ast.Assign | ast.AnnAssign)
        for target in (node.targets if isinstance(node, ast.Assign) else [node.target])
        if isinstance(target, ast.Name)
    }


def set_parameters(notebook: Any, values: Mapping[str, str]) -> None:
    """Add a cell that overrides parameters. A value is only ever a constant there, of its default's type."""
    from nbformat.v4 import new_code_cell

    defaults = parameters_of(notebook)
    lines = []
    for name, text in values.items():
        if name not in defaults:
            raise UsageError(f'The notebook has no parameter "{name}". {suggestion(name, defaults, "It has")}')
        lines.append(f"{name} = {_converted(name, text, defaults[name])!r}")
    if lines:
        after = max(index for index, cell in enumerate(notebook.cells) if _holds_parameters(cell))
        cell = new_code_cell("\n".join(lines), metadata={"tags": ["injected-parameters"]})
        notebook.cells.insert(after + 1, cell)


def _holds_parameters(cell: Any) -> bool:
    return bool(cell.cell_type == "code" and "parameters" in cell.metadata.get("tags", []))


def _converted(name: str, text: str, default: object) -> object:
    try:
        if isinstance(default, bool):
            return {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}[text.lower()]
        return type(default)(text) if isinstance(default, int | float) else text
    except (KeyError, ValueError):
        expected = "true or false" if isinstance(default, bool) else "a number"
        raise UsageError(f'The parameter "{name}" takes {expected}, not "{text}".') from None

"""Where to look: the default places, a project's own, and those under a path that the user names."""

import os
from pathlib import Path

from workbench.discovery.recognition import reader_of, reader_of_database
from workbench.discovery.registry import READERS
from workbench.discovery.walking import Discovery
from workbench.readers.contract import Root, Variables
from workbench.readers.sqlite import ENDINGS, StoreError
from workbench.stores import ledgers, other, tracedecay
from workbench.stores.notes import MARKDOWN

HOLDS_NOTHING = "holds no transcript, store or chat export that Workbench knows."


def default_roots(home: Path, variable: Variables = os.environ.get) -> list[Root]:
    return [Root(name, str(path)) for name, reader in READERS.items() for path in reader.default_roots(home, variable)]


def roots_within(folder: Path) -> list[Root]:
    """The agents' folders that exist in `folder`, taken as a home."""
    return [root for root in default_roots(folder, lambda _: None) if os.path.isdir(root.path)]


def project_roots(start: Path, home: Path) -> list[Root]:
    """The stores of the project that holds `start`, and of the other projects that tracedecay has worked in."""
    folders = tracedecay.project_folders(start, home, os.environ.get)
    stores = [Root(kind.name, str(folder)) for folder in folders for kind in tracedecay.KINDS]
    stores += [Root(ledgers.KIND.name, str(folder)) for folder in [start / ".total-recall"] if folder.is_dir()]
    # Agents read the instructions of every folder from the working directory up.
    return stores + [
        Root(MARKDOWN.name, str(folder)) for folder in [start, *start.parents] if _has_instructions(folder)
    ]


def _has_instructions(folder: Path) -> bool:
    return any(
        os.path.exists(folder / name) for name in MARKDOWN.patterns if name not in ("rules", "projects/*/memory")
    )


def roots_of_store(path: Path) -> list[Root]:
    """Recognise a home, a project, an agent's folder or any other, a transcript, a database or an export."""
    if ledgers.KIND.holds(path):
        return [Root(ledgers.KIND.name, str(path))]
    if roots := roots_within(path):
        roots += [Root(MARKDOWN.name, str(path))] * _has_instructions(path)
        return roots + [root_of_database(str(file)) for file in sorted(path.iterdir()) if file.suffix in ENDINGS]
    top = os.path.realpath(path)
    files = sorted(source.path for source in Discovery().walk(top, Root("", "")))
    databases = [file for file in files if file.endswith(ENDINGS)]
    readers = {reader_of(file) for file in files if not file.endswith(ENDINGS)}
    roots = [Root(name, top, is_loose=True) for name, reader in READERS.items() if reader in readers]
    if files == [top] and not roots and top.lower().endswith((".md", ".markdown")):
        return [Root(MARKDOWN.name, top, is_loose=True)]
    if files == [top] and not roots and not top.endswith((".json", ".jsonl", ".zst", ".zip")):
        databases = files
    return roots + list(map(root_of_database, databases))


def root_of_database(path: str) -> Root:
    try:
        return Root(reader_of_database(path).name, os.path.realpath(path), is_loose=True)
    except (StoreError, OSError):  # Each use of it says why.
        return Root(other.KIND.name, os.path.realpath(path), is_loose=True)

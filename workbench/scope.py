"""What a history is made of: which folders are read, and into which archive."""

import atexit
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

import msgspec

from workbench.config import Config
from workbench.discovery.places import HOLDS_NOTHING, default_roots, project_roots, roots_of_store, roots_within
from workbench.errors import UsageError
from workbench.files import OWN_LEDGER, shipped, workbench_home
from workbench.readers import own
from workbench.readers.contract import Root

DASHBOARD_VARIABLE = "WORKBENCH_DASHBOARD"  # Set in the kernels of the dashboard, to one of these:
VIEWING, READ_ONLY, WRITABLE = "viewing", "read-only", "writable"
_VARIABLE = "WORKBENCH_SCOPE"


class Scope(msgspec.Struct, frozen=True):
    archive: str
    roots: list[Root]
    is_demo: bool = False
    is_disposable: bool = False
    is_synced_elsewhere: bool = False
    problems: list[str] = []  # With the paths that the user named.
    zone: str | None = None  # One that the user asked for, in place of their usual one.
    shows_text: bool = True
    team: str | None = None  # The target that the archive mirrors. It has no roots then.
    engine: str | None = None  # The address of a Spark Connect server. It may hold a token.

    def environment(self, **changes: object) -> dict[str, str]:
        """Variables under which `workbench.open()` in a child process, such as a kernel, opens this history."""
        scope = msgspec.structs.replace(self, **changes)
        return {_VARIABLE: msgspec.json.encode(scope).decode()}


def choose_scope(config: Config, *, demo: bool, stores: Iterable[str | Path], path: str | Path | None) -> Scope:
    roots, problems = _roots_of_stores([Path(store).expanduser().absolute() for store in stores])
    if path and not Path(path).expanduser().is_dir():
        raise UsageError(f"There is no folder {path}.")
    if demo or roots:
        folder = _disposable_folder()
        if demo:
            import runpy

            runpy.run_path(str(shipped("data-fixtures") / "demo_history.py"))["write_demo_history"](folder / "demo")
            roots += roots_within(folder / "demo")
        return Scope(str(folder / "archive"), roots, is_demo=demo, is_disposable=True, problems=problems)
    if inherited := os.environ.get(_VARIABLE):
        return msgspec.json.decode(inherited, type=Scope)
    home = workbench_home()
    project = Path(path or "").expanduser().absolute()
    roots = config.account_roots(home) + default_roots(Path.home()) + (roots_within(project) if path else [])
    roots += [Root("ledger", str(home / OWN_LEDGER)), Root(own.OwnRequests.name, str(home / own.FOLDER))]
    return Scope(str(home / "archive"), list(dict.fromkeys(roots + project_roots(project, Path.home()))))


def _roots_of_stores(paths: list[Path]) -> tuple[list[Root], list[str]]:
    """A path that holds nothing known stops the command only if no other does."""
    for path in paths:
        if not path.exists():
            raise UsageError(f"There is no file or folder {path}.")
    found = {path: roots_of_store(path) for path in paths}
    problems = [f"{path}: {HOLDS_NOTHING}" for path, roots in found.items() if not roots]
    if problems and len(problems) == len(found):
        raise UsageError(problems[0])
    return [root for roots in found.values() for root in roots], problems


def _disposable_folder() -> Path:
    import tempfile

    folder = tempfile.mkdtemp(prefix="workbench-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)

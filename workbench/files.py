"""Our own files: where the shipped ones are, and how private ones are written."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from workbench.errors import UsageError

LEDGER_EVENTS = "ledger/events.jsonl"  # In a ledger's folder.
OWN_LEDGER = "ledger"  # In the Workbench folder.
REPLACED = "replaced"  # There too. It has a folder for what each restore set aside.

_PACKAGE = Path(__file__).parent


def shipped(folder: str) -> Path:
    """A folder that lies inside the package in a wheel, and beside it in a checkout."""
    inside = _PACKAGE / folder
    return inside if inside.is_dir() else _PACKAGE.parent / folder


def workbench_home() -> Path:
    if chosen := os.environ.get("WORKBENCH_HOME"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_data_path("workbench", appauthor=False)


def require_folder(path: Path) -> None:
    if not path.is_dir():
        raise UsageError(f"There is no folder {path}. Is it mounted?")


def private_folder(path: Path) -> Path:
    """Create `path` and its missing parents, for their owner only."""
    if not path.is_dir():
        if path.parent != path:  # A drive may be missing.
            private_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def private_file(path: Path) -> Path:
    """Create `path`, for its owner only, unless it exists."""
    # Never reopen an existing file: closing any descriptor drops this process's SQLite locks on it.
    if not path.exists():
        private_folder(path.parent)
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    return path


def unique_name() -> str:
    return os.urandom(8).hex()


def await_disk(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a private draft, which takes the place of `path` only when it is whole and on disk."""
    try:
        draft = private_file(path.with_name(f".{unique_name()}.draft"))
    except OSError as error:
        error.filename = str(path)
        raise
    try:
        yield draft
        await_disk(draft)
        move_into_place(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def move_into_place(draft: Path, path: Path) -> None:
    """Windows refuses while another process, such as a virus scanner, has either file open."""
    for _ in range(40 if sys.platform == "win32" else 0):
        try:
            draft.replace(path)
            return
        except PermissionError:
            time.sleep(0.05)
    draft.replace(path)

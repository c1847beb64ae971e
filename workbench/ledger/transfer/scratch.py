"""Where a transfer does its work: in the Workbench folder, so that nothing unencrypted lies beside a backup."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import file_digest
from pathlib import Path

from workbench.files import private_folder, replacing
from workbench.ledger.canonical import sync_folder
from workbench.ledger.ledger import Ledger
from workbench.ledger.store import locking

CHUNK_BYTES = 3 * 2**18  # Whole groups of base64, both ways.


@contextmanager
def scratch_of(ledger: Ledger) -> Iterator[Path]:
    """One transfer at a time has it, and clears what a killed one has left. Take it before the store's lock."""
    with locking(ledger.witness.folder / "transfer.lock"):
        shutil.rmtree(folder := ledger.witness.folder / "transfer", ignore_errors=True)
        try:
            yield private_folder(folder)
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def copy_durably(source: Path, target: Path) -> None:
    with replacing(target) as draft:
        shutil.copyfile(source, draft)
    sync_folder(target.parent)

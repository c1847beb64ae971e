"""A ledger to a file, and back."""

import os
from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path

from workbench.errors import UsageError
from workbench.files import require_folder
from workbench.ledger.appending import Entry
from workbench.ledger.canonical import Record, timestamp
from workbench.ledger.keys import Keys
from workbench.ledger.ledger import Ledger
from workbench.ledger.store import Store
from workbench.ledger.transfer.adopting import Outcome, adopt
from workbench.ledger.transfer.arrivals import Arrival, Comparison, arriving
from workbench.ledger.transfer.backups import files_with
from workbench.ledger.transfer.bundles import SIGNING_KEYS, write_bundle
from workbench.ledger.transfer.forks import quarantine_branch
from workbench.ledger.transfer.places import is_folder
from workbench.ledger.transfer.remotes import Remote
from workbench.ledger.transfer.scratch import copy_durably, scratch_of


def export(ledger: Ledger, out: str | Path, *, include_keys: bool = False, overwrite: bool = False) -> Record:
    """Write it unencrypted, if it passes its check. The store is not changed."""
    ledger.require()
    if not is_folder(out):
        raise UsageError("An export is not encrypted, and goes to a file. Use `backup run` for an address.")
    path = Path(os.path.realpath(Path(out).expanduser()))
    if path.is_dir() or path.is_relative_to(ledger.store.folder):
        raise UsageError(f"{path} is a folder, or lies in the ledger's. Name a file elsewhere, such as ledger.tar.gz.")
    require_folder(path.parent)
    if path.exists() and not overwrite:
        raise UsageError(f"{path} exists. Name another file, or add --overwrite.")
    with ledger.store.locked(to_write=False):
        verdict = ledger.verified()
        more = files_with(verdict, include_keys=include_keys)
        files = write_bundle(ledger.store, path, verdict.checkpoints[-1] if verdict.checkpoints else None, more)
    if tail := verdict.event_count - verdict.signed_events:
        ledger.warn(f"Events in it that are not signed: {tail:,}. `workbench ledger checkpoint` signs them.")
    return {"path": str(path), "event_count": verdict.event_count, "files": files, "bytes": path.stat().st_size}


def restore(
    ledger: Ledger, file: str | Path, *, passphrase: str | None = None, replace: bool = False,
    trust: Collection[str] = (), include_keys: bool = False,
) -> Outcome:  # fmt: skip
    """Take an export or an encrypted backup whose events continue this ledger's, and note that in an event.

    With `replace`, any other too: the ledger is then set aside. `trust` has the ids of further signers to accept.
    """
    with scratch_of(ledger) as scratch, arriving(ledger, Path(file).expanduser(), scratch, passphrase) as arrival:
        trusted = None if arrival.by_passphrase else {one.strip().lower() for one in trust}
        with ledger.store.locked():
            outcome = adopt(ledger, arrival, replace=replace, trusted=trusted)
            if include_keys:
                _take_signing_keys(ledger, arrival)
            if outcome.status in ("UPDATED", "REPLACED"):
                _anchor_anew(ledger, arrival)
                outcome.event_count += 1
    return outcome


def fork_import(ledger: Ledger, source: str | Path, *, passphrase: str | None = None) -> Record:
    """Put in quarantine those events of a file or a remote that this ledger's chain does not have."""
    ledger.require()
    with ExitStack() as stack:
        if is_folder(source) and not (file := Path(str(source).removeprefix("file://")).expanduser()).is_dir():
            arrival = stack.enter_context(arriving(ledger, file, stack.enter_context(scratch_of(ledger)), passphrase))
        else:
            remote = Remote(ledger, source)
            arrival = stack.enter_context(remote.fetching(remote.head(), passphrase))
        with ledger.store.locked():
            ledger.verified((comparison := Comparison(arrival)).visit)
            common, count = comparison.common, arrival.verdict.event_count
            ids = quarantine_branch(ledger, arrival.store, arrival.name, common, count)
    return {"common_events": common, "forked_events": count - common, "quarantined": ids}


def _take_signing_keys(ledger: Ledger, arrival: Arrival) -> None:
    if Keys(ledger.store).anchor_public() or not all((arrival.signing_keys / name).exists() for name in SIGNING_KEYS):
        ledger.warn("No key was taken: the store has its own, or the file has none.")
    elif not (own := Keys(Store(arrival.signing_keys)).own()) or not own <= arrival.signers:
        ledger.warn("No key was taken: the one in the file has not signed this ledger.")
    else:
        for name in SIGNING_KEYS:
            copy_durably(arrival.signing_keys / name, ledger.store.folder / name)


def _anchor_anew(ledger: Ledger, arrival: Arrival) -> None:
    """Events that arrive unsigned stay so, until a person signs them."""
    verdict = arrival.verdict
    metadata = Keys(ledger.store).signed_by_device({
        "schema": "total-recall-re-anchor-v1", "restored_last_event_hash": verdict.last_event_hash,
        "restored_checkpoint_id": verdict.checkpoints[-1].checkpoint_id if verdict.checkpoints else None,
        "source_bundle_sha256": arrival.sha256, "created_at": timestamp(),
    })  # fmt: skip
    name = arrival.name.encode(errors="replace").decode()
    text = f"Restored from {name}, up to event {verdict.event_count:,}."
    ledger.record([Entry(text, "re_anchor", "re-anchor", source=f"import:{name}", metadata=metadata)])
    if tail := verdict.event_count - verdict.signed_events:
        ledger.warn(f"Events in it that are not signed: {tail:,}. Read them before the next checkpoint signs them.")
    else:
        ledger.checkpoint("re-anchor", "import_bundle")

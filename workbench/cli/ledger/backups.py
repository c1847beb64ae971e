"""Export, import and back up a ledger."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial

from msgspec.structs import asdict

from workbench.cli.ledger.opening import open_ledger, report, tabled, telling_refusals
from workbench.cli.ledger.passphrases import with_passphrase
from workbench.cli.output import in_scope
from workbench.formatting import counted
from workbench.ledger import transfer
from workbench.ledger.canonical import Record
from workbench.ledger.transfer.adopting import Outcome
from workbench.ledger.transfer.backups import Made, opens_with

_BACKUP_COLUMNS = (
    "name", "place", "bytes", "created_at", "event_count", "last_event_hash", "checkpoint_id", "sha256", "devices",
    "has_passphrase", "is_damaged", "is_out_of_reach", "status", "events_behind", "opens_with",
)  # fmt: skip


def export(options: Namespace) -> int:
    made = transfer.export(
        open_ledger(options), options.out, include_keys=options.include_keys, overwrite=options.overwrite
    )
    keys = " It has the private signing key." * options.include_keys
    return report(
        options, made, [f"Wrote {counted(made['event_count'], 'event')} to {made['path']}, unencrypted.{keys}"]
    )


@telling_refusals
def restore(options: Namespace) -> int:
    ledger, choices = open_ledger(options), _chosen(options, "replace", "trust", "include_keys")
    return tell_outcome(
        options,
        with_passphrase(options, lambda given: transfer.restore(ledger, options.file, passphrase=given, **choices)),
    )


@telling_refusals
def run(options: Namespace) -> int:
    return send(options, partial(transfer.back_up, open_ledger(options), options.out_dir))


def status(options: Namespace) -> int:
    rows = transfer.list_backups(open_ledger(options), options.out_dir, check=options.check)
    columns = ["created_at", "status", "event_count", "bytes", "opens_with", "place", "name"]
    result = {
        "ok": not any(row["is_damaged"] or (options.check and row["is_out_of_reach"]) for row in rows),
        "rows": rows,
    }
    nothing = in_scope("There are none. `workbench ledger backup run` makes one.", options)
    return report(options, result, tabled(rows, columns, nothing), _BACKUP_COLUMNS)


def send(options: Namespace, make: Callable[..., Made]) -> int:
    choices = _chosen(options, "keep", "keep_days", "this_device_only", "include_keys")
    made = with_passphrase(options, lambda given: make(passphrase=given, **choices), is_new=True)
    backup = made.backup
    lines = [f"Wrote {counted(backup.event_count or 0, 'event')} to {backup.place}/{backup.name}"]
    lines += [f"It opens with: {opens_with(backup)}."]
    lines += [f"Deleted {counted(len(made.deleted), 'older backup')}."] * bool(made.deleted)
    return report(options, asdict(backup) | {"deleted": made.deleted}, lines)


def tell_outcome(options: Namespace, outcome: Outcome) -> int:
    events = counted(outcome.event_count, "event")
    said = {
        "IN_SYNC": f"Both have the same {events}.",
        "LOCAL_AHEAD": f"This ledger has all of those already, among its {events}. Nothing was changed.",
    }
    lines = [said.get(outcome.status, f"Took {counted(outcome.added, 'event')}. The ledger now has {events}.")]
    lines += [f"Signers now pinned: {', '.join(outcome.signers)}"] * bool(outcome.signers)
    lines += [f"Devices now approved: {', '.join(outcome.devices)}"] * bool(outcome.devices)
    lines += [f"The ledger as it was: {outcome.set_aside}"] * bool(outcome.set_aside)
    lines += [f"Its own events in quarantine: {outcome.quarantined:,}"] * bool(outcome.quarantined)
    return report(options, asdict(outcome), lines)


def _chosen(options: Namespace, *names: str) -> Record:
    return {name: getattr(options, name) for name in names}

"""Pushes, pulls, forks, leases and handoffs."""

from argparse import Namespace

from msgspec.structs import asdict

from workbench.cli.ledger.backups import send, tell_outcome
from workbench.cli.ledger.opening import open_ledger, report, telling_refusals
from workbench.cli.ledger.passphrases import with_passphrase
from workbench.cli.output import in_scope
from workbench.errors import UsageError
from workbench.formatting import counted
from workbench.ledger import transfer
from workbench.ledger.transfer.heads import Lease

_STANDINGS = {
    "IN_SYNC": "Both have the same events.",
    "LOCAL_AHEAD": "This ledger is ahead. Push it.",
    "REMOTE_AHEAD": "The remote has more events. A pull takes them if they continue these.",
    "DIVERGED": "They have diverged. See `workbench ledger sync fork-import`.",
}


@telling_refusals
def push(options: Namespace) -> int:
    return send(options, _remote(options).push)


@telling_refusals
def pull(options: Namespace) -> int:
    remote = _remote(options)
    return tell_outcome(
        options, with_passphrase(options, lambda given: remote.pull(passphrase=given, replace=options.replace))
    )


@telling_refusals
def check(options: Namespace) -> int:
    found = _remote(options).status()
    counts = f"Events here: {found['event_count']:,}. There: {found['remote']['event_count']:,}."
    return report(options, found | {"ok": found["status"] != "DIVERGED"}, [counts, _STANDINGS[found["status"]]])


@telling_refusals
def fork_import(options: Namespace) -> int:
    ledger = open_ledger(options)
    done = with_passphrase(options, lambda given: transfer.fork_import(ledger, options.source, passphrase=given))
    said = f"After {counted(done['common_events'], 'shared event')}, it has {done['forked_events']:,} more."
    new = f"New in quarantine: {len(done['quarantined']):,}. `workbench ledger external list` shows them."
    return report(options, done, [said, in_scope(new, options)])


@telling_refusals
def acquire(options: Namespace) -> int:
    return _tell_lease(options, "ACQUIRED", _remote(options).acquire(options.ttl))


@telling_refusals
def steal(options: Namespace) -> int:
    if not options.force:
        raise UsageError("Whatever the holder has not pushed will then be a fork. Add --force to take the lease.")
    return _tell_lease(options, "STOLEN", _remote(options).steal(options.ttl))


@telling_refusals
def release(options: Namespace) -> int:
    _remote(options).release()
    return _tell_lease(options, "RELEASED", None)


@telling_refusals
def holder(options: Namespace) -> int:
    lease = _remote(options).head().lease()
    return _tell_lease(options, "HELD" if lease else "FREE", lease)


@telling_refusals
def issue(options: Namespace) -> int:
    ledger = open_ledger(options)
    made = with_passphrase(
        options,
        lambda given: transfer.issue_handoff(
            ledger, options.target, options.session_id, passphrase=given, include_keys=options.include_keys
        ),
        is_new=True,
    )
    said = f"Pushed {counted(made['bundle']['event_count'], 'event')}, and the lease is free."
    return report(
        options, made, [said, "On the other machine, run `workbench ledger handoff accept` on:", made["handoffFile"]]
    )


@telling_refusals
def accept(options: Namespace) -> int:
    ledger = open_ledger(options)
    done = with_passphrase(
        options,
        lambda given: transfer.accept_handoff(
            ledger, options.file, target=options.target, passphrase=given, seconds=options.ttl,
            max_characters=options.max_chars,
        ),
    )  # fmt: skip
    return report(options, done, done["context_block"].split("\n"))


def _remote(options: Namespace) -> transfer.Remote:
    return transfer.Remote(open_ledger(options), options.target)


def _tell_lease(options: Namespace, status: str, lease: Lease | None) -> int:
    result = {"status": status, "lease": asdict(lease) if lease else None}
    return report(options, result, [str(lease or "Nobody holds the lease.")])

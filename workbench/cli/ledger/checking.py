"""Sign, check and mend a ledger."""

from argparse import Namespace

from msgspec.structs import asdict

from workbench.cli.ledger.opening import open_ledger, report, tabled
from workbench.cli.output import in_scope
from workbench.formatting import counted
from workbench.ledger.keys import KEY_ID_LENGTH
from workbench.ledger.verifying import Verdict

_FAILURES_SHOWN = 12


def checkpoint(options: Namespace) -> int:
    made = open_ledger(options).checkpoint(options.session_id, options.label)
    key_id = str(made.signer)[:KEY_ID_LENGTH]
    said = f"Signed {counted(made.event_count or 0, 'event')} with the key {key_id}: {made.checkpoint_id}"
    return report(options, asdict(made) | {"key_id": key_id}, [said])


def verify(options: Namespace) -> int:
    return _tell(options, open_ledger(options).verify())


def trust(options: Namespace) -> int:
    if options.key == "verify":
        return _checks(options, is_gate=True)
    ledger = open_ledger(options)
    verdict = ledger.reset() if options.reset else ledger.trust(options.key)
    if verdict.is_new:
        return report(options, {}, ["Accepted. Nothing in this ledger is signed yet."])
    return _tell(options, verdict)


def health(options: Namespace) -> int:
    return _checks(options, is_gate=False)


def repair(options: Namespace) -> int:
    ledger = open_ledger(options)
    done = ledger.repair(dry_run=options.dry_run)
    lines = [f"{'Not done yet. ' * options.dry_run}{change}" for change in done.changes] or ["No line can be mended."]
    lines += [f"The file as it was: {done.original}"] * bool(done.original)
    lines += [f"What was set aside: {done.set_aside}"] * bool(done.set_aside)
    if options.dry_run:
        return report(options, asdict(done), lines)
    verdict = ledger.verify()
    return report(
        options, asdict(done) | {"ok": verdict.is_sound, "failures": verdict.failures}, lines + _lines(options, verdict)
    )


def index_status(options: Namespace) -> int:
    from workbench.ledger import store_index

    found = store_index.status((ledger := open_ledger(options)).store, ledger.events())
    return report(
        options, found | {"ok": found["status"] != "wrong"}, [f"The index is {found['status']}. {found['detail']}"]
    )


def index_rebuild(options: Namespace) -> int:
    count = open_ledger(options).rebuild_index()
    return report(options, {"event_count": count}, [f"The index holds {counted(count, 'event')}."])


def incidents(options: Namespace) -> int:
    columns = ["incident_id", "status", "updated_at", "summary", "title", "severity", "created_at", "recorded_by"]
    if not (found := (ledger := open_ledger(options)).witness.incidents()):
        ledger.require()
    rows = [{name: one.get(name) for name in columns} for one in found]
    return report(options, {"rows": rows}, tabled(rows, columns[:4], "There are none."), columns)


def resolve(options: Namespace) -> int:
    open_ledger(options).witness.resolve(options.id)
    return report(options, {"incident_id": options.id}, [f"Resolved {options.id}."])


def _checks(options: Namespace, *, is_gate: bool) -> int:
    from workbench.ledger.gate import checks_of

    rows = checks_of(open_ledger(options), is_gate=is_gate)
    is_ok = all(row["ok"] for row in rows if row["is_required"])
    lines = [
        f"{'ok' if row['ok'] else 'FAIL' if row['is_required'] else 'note':4}  {row['name']:12}  {row['summary']}"
        for row in rows
    ]
    status = "PASS" if is_ok else "FAIL_CLOSED"
    return report(
        options, {"ok": is_ok, "status": status, "rows": rows}, [status, *(in_scope(line, options) for line in lines)]
    )


def _tell(options: Namespace, verdict: Verdict) -> int:
    return report(
        options, asdict(verdict) | {"status": "PASS" if verdict.ok else "FAIL_CLOSED"}, _lines(options, verdict)
    )


def _lines(options: Namespace, verdict: Verdict) -> list[str]:
    events, checkpoints = counted(verdict.event_count, "event"), counted(len(verdict.checkpoints), "checkpoint")
    variant = f" Its state is of variant {verdict.state_variant}." * (verdict.state_variant not in ("A", None))
    passed = f"PASS: {events}, {verdict.signed_events:,} of them signed, and {checkpoints}.{variant}"
    rest = len(verdict.failures) - _FAILURES_SHOWN
    return [
        passed if verdict.ok else f"FAIL_CLOSED: {verdict.path}",
        *(in_scope(f"  {one} [{one.code}]", options) for one in verdict.failures[:_FAILURES_SHOWN]),
        *[f"  And {rest:,} more, which --json lists."] * (rest > 0),
        *(in_scope(f"  Warning: {one}", options) for one in verdict.warnings[:_FAILURES_SHOWN]),
    ]

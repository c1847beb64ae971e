"""`workbench ledger vault …`."""

from argparse import Namespace
from pathlib import Path

from workbench.cli.ledger.opening import open_ledger, report
from workbench.cli.output import in_scope
from workbench.formatting import counted


def export(options: Namespace) -> int:
    done = open_ledger(options).vault.export(Path(options.out), scopes=options.scope, limit=options.limit)
    lines = [f"Left as you wrote it: {name}" for name in done["kept"]]
    return report(options, done, [*lines, f"Wrote {counted(done['pages'], 'page')} to {done['vault']}."])


def preview(options: Namespace) -> int:
    found = open_ledger(options).vault.preview(Path(options.vault), options.note, scope=options.scope)
    lines = []
    for proposal in found["proposals"]:
        lines += [proposal["note"], *(f"  > {line}" for line in proposal["text"].splitlines()), ""]
    advice = in_scope(f"`workbench ledger vault import-promote {found['preview_id']}` adds these, for good.", options)
    return report(options, found, [*lines, advice if lines else "No note is new or edited."])


def promote(options: Namespace) -> int:
    ids = open_ledger(options).vault.promote(options.id)
    said = f"Added {counted(len(ids), 'note')}." if ids else "Its notes are in the ledger already."
    return report(options, {"event_ids": ids}, [said])

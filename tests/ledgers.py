"""A second, plain writing of the ledger's format, by which tests check and forge ledgers."""

import hashlib
import json

from workbench.ledger import Ledger


def spelled(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def hash_of(record, own="hash"):
    return hashlib.sha256(spelled({key: record[key] for key in record if key != own}).encode()).hexdigest()


def events_of(ledger):
    return [json.loads(line) for line in ledger.store.events.read_bytes().split(b"\n") if line]


def rewrite(ledger, events, *, rechain=False):
    previous = None
    for event in events if rechain else []:
        event["prev_hash"] = previous
        previous = event["hash"] = hash_of(event)
    ledger.store.events.write_text("".join(f"{spelled(event)}\n" for event in events), encoding="utf-8")


def signed(folder, *texts, **fields):
    ledger = Ledger(folder)
    for text in texts:
        ledger.ingest(text, **fields)
    ledger.checkpoint()
    return ledger


def codes(verdict):
    return [failure.code for failure in verdict.failures]

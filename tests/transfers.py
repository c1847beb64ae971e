"""Ledgers on several machines, for the tests of how they move."""

import io
import tarfile

import pytest
from ledgers import events_of

from workbench.ledger import DeclinedError, Entry, Ledger
from workbench.ledger.transfer import (
    Devices,
    Remote,
)

SAMPLE_HEAD = "651968fae82c04a4197e9364ef9860c24b289989f30d1aa02dab471351394662"
PASSPHRASE = "größe of a horse"
EVENTS = "ledger/events.jsonl"


def machine(folder, *texts):
    """A ledger with a Workbench folder of its own."""
    ledger = Ledger(folder / "store", home=folder / "home")
    if texts:
        ledger.append(Entry(text, "turn", "main") for text in texts)
    return ledger


def approve(ledger, other):
    own = Devices(other).own()
    return Devices(ledger).approve(public_key=own.public_key, x25519_public_key=own.x25519_public_key).device_id


def pair(folder, remote=None):
    """Two machines that have the same two events, and have approved each other."""
    a, b, remote = machine(folder / "a", "One", "Two"), machine(folder / "b"), remote or folder / "remote"
    approve(a, b)
    Remote(a, remote).push()
    Remote(b, remote).pull()
    return Remote(a, remote), Remote(b, remote)


def texts(ledger):
    return [event["text"] for event in events_of(ledger) if event["kind"] != "re_anchor"]


def declined(perform, *arguments, **options):
    with pytest.raises(DeclinedError) as caught:
        perform(*arguments, **options)
    return caught.value.status


def members_of(content):
    with tarfile.open(fileobj=io.BytesIO(content)) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar}


def backup_in(folder):
    (path,) = folder.glob("*.enc")
    return path

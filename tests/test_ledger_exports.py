"""Exporting a ledger, and what an import accepts."""

import gzip
import hashlib
import io
import json
import os
import shutil
import stat
import tarfile

import pytest
from conftest import contents
from ledgers import events_of, rewrite, signed, spelled
from transfers import EVENTS, SAMPLE_HEAD, declined, members_of, pair, texts

from workbench.errors import WorkbenchError
from workbench.ledger import Ledger
from workbench.ledger.transfer import (
    Devices,
    bundles,
    export,
    restore,
)


def repack(path, files, *, relist=True, extra=None):
    listed = [
        {"path": name, "sha256": hashlib.sha256(content).hexdigest(), "bytes": len(content)}
        for name, content in files.items()
        if name != "MANIFEST.json"
    ]
    manifest = json.dumps({"schema": "total-recall-export-v1", "files": listed}).encode()
    with tarfile.open(path, "w:gz") as tar:
        for name, content in (files | {"MANIFEST.json": manifest} if relist else files).items():
            (member := tarfile.TarInfo(name)).size = len(content)
            tar.addfile(member, io.BytesIO(content))
        if extra:
            tar.addfile(extra)
    return path


@pytest.mark.parametrize("name", ["export.tar.gz", "remote/*.enc", "portable-clone/*.enc"])
def test_total_recalls_files_open(name, recall, tmp_path, run):
    (file,), store = (recall / "transport").glob(name), tmp_path / "new"
    passphrase = ["--passphrase-file", recall / "transport/PASSPHRASE.txt"]
    assert run("ledger", "import", file, "--store", store, *passphrase, "--json").json["added"] == 13
    *restored, anchor = events_of(ledger := Ledger(store))
    assert spelled(restored) == spelled(events_of(Ledger(recall / "stores/healthy")))
    assert (anchor["kind"], anchor["metadata"]["restored_last_event_hash"]) == ("re_anchor", SAMPLE_HEAD)
    assert (ledger.verify().signed_events, len(ledger.quarantine.items())) == (14, 3)
    assert not set(contents(store / "keys").values()) & set(contents(recall / "stores/healthy/keys").values())
    assert [row["status"] for row in Devices(ledger).rows()] == ["approved", "waiting"]
    if os.name == "posix":
        assert {stat.S_IMODE(path.stat().st_mode) for path in store.rglob("*")} == {0o600, 0o700}


def test_keys_travel_only_when_asked_and_a_devices_never(tmp_path, recall):
    ledger, file = signed(tmp_path / "a", "One"), tmp_path / "all.tar.gz"
    before = contents(ledger.store.folder)
    export(ledger, file, include_keys=True)
    assert [name for name in members_of(file.read_bytes()) if "keys" in name] == [
        "keys/anchor.ed25519",
        "keys/anchor.ed25519.pub",
    ]
    assert contents(ledger.store.folder) == before
    restore(Ledger(tmp_path / "b"), file, include_keys=True)
    assert Ledger(tmp_path / "b", home=tmp_path / "another").verify().ok

    legacy = Ledger(recall / "stores/legacy-1.2.0-hmac")
    with pytest.raises(WorkbenchError, match="--include-keys"):
        export(legacy, tmp_path / "old.tar.gz")
    export(legacy, tmp_path / "old.tar.gz", include_keys=True)
    restore(copy := Ledger(tmp_path / "c"), tmp_path / "old.tar.gz")
    assert (copy.verify().ok, texts(copy)) == (True, texts(legacy))


def link(kind):
    member = tarfile.TarInfo("reports/link")
    member.type, member.linkname = kind, "../../outside"
    return member


@pytest.mark.parametrize(
    ("added", "options", "cause"),
    [
        ({"../outside": b"x"}, {}, "unsafe"),
        ({"reports/../../../../../outside": b"x"}, {}, "unsafe"),
        ({"ABSOLUTE": b"x"}, {}, "unsafe"),
        ({"reports\\..\\..\\outside": b"x"}, {}, "unsafe"),
        ({"C:outside": b"x"}, {}, "unsafe"),
        ({}, {"extra": link(tarfile.SYMTYPE)}, "unsafe"),
        ({}, {"extra": link(tarfile.LNKTYPE)}, "unsafe"),
        ({}, {"extra": tarfile.TarInfo(EVENTS)}, "twice"),
        ({"reports/new.json": b"{}"}, {"relist": False}, "has been added"),
        ({EVENTS: b""}, {"relist": False}, "has been changed"),
        ({EVENTS: b""}, {}, "fails its check"),
        ({"MANIFEST.json": b"[]"}, {"relist": False}, "manifest cannot be read"),
    ],
)
def test_a_bad_archive_is_named_and_changes_nothing(added, options, cause, tmp_path, run):
    export(signed(tmp_path / "source", "One"), tmp_path / "good.tar.gz")
    added = {name.replace("ABSOLUTE", str(tmp_path / "outside")): content for name, content in added.items()}
    bad = repack(tmp_path / "bad.tar.gz", members_of((tmp_path / "good.tar.gz").read_bytes()) | added, **options)
    before = contents((ledger := signed(None, "Mine")).store.folder)
    ran = run("ledger", "import", bad, "--replace")
    assert (ran.status, cause in ran.err, contents(ledger.store.folder) == before) == (1, True, True), ran.err
    assert not list(tmp_path.rglob("outside"))


@pytest.mark.parametrize(
    ("name", "kind", "size", "cause"),
    [
        (EVENTS, tarfile.REGTYPE, 2**35, "over 16 GiB"),
        (EVENTS, tarfile.REGTYPE, 2**30, "over 200 times"),
        ("anchors/receipts.jsonl", tarfile.REGTYPE, 2**27, "64 MiB"),
        ("header", tarfile.GNUTYPE_LONGNAME, 2**30, "too long"),
    ],
)
def test_an_archive_past_a_limit_is_refused_by_its_header(name, kind, size, cause, tmp_path):
    member = tarfile.TarInfo(name)
    member.type, member.size = kind, size
    (tmp_path / "large.tar.gz").write_bytes(gzip.compress(member.tobuf(tarfile.GNU_FORMAT) + bytes(2048)))
    with pytest.raises(WorkbenchError, match=cause):
        restore(Ledger(), tmp_path / "large.tar.gz")


def test_what_is_written_is_within_the_limits_of_reading(tmp_path, monkeypatch):
    monkeypatch.setattr(bundles, "FREE_EXPANSION_BYTES", 1000)
    export(ledger := signed(tmp_path / "a", "a" * 3_000_000), file := tmp_path / "a.tar.gz")
    monkeypatch.setattr(bundles, "MAX_FILES", 3)
    for perform in (lambda: restore(Ledger(), file), lambda: export(ledger, tmp_path / "b.tar.gz")):
        with pytest.raises(WorkbenchError, match="over 3 files"):
            perform()
    monkeypatch.setattr(bundles, "MAX_FILES", 100)
    assert restore(Ledger(), file).added == 1


def test_an_import_needs_a_known_signer_and_signs_nothing_that_came_unsigned(tmp_path):
    a, b = pair(tmp_path)
    b.ledger.ingest("Three")
    key_id = b.ledger.checkpoint().signer[:16]
    b.ledger.ingest("Unsigned")
    export(b.ledger, file := tmp_path / "b.tar.gz")
    assert declined(restore, a.ledger, file) == "UNKNOWN_SIGNER"
    assert restore(a.ledger, file, trust=[key_id]).signers == [key_id]
    assert [event.is_signed for event in a.ledger.events()] == [True, True, True, False, False]
    assert restore(a.ledger, file).status == "LOCAL_AHEAD"


def test_a_damaged_or_rolled_back_ledger_is_replaced_only_when_told(tmp_path):
    export(ledger := signed(None, "One"), file := tmp_path / "one.tar.gz")
    events = events_of(signed(None, "Two", "Three"))
    rewrite(ledger, [*events[:2], events[2] | {"text": "Changed"}])
    damaged = ledger.store.events.read_bytes()
    assert declined(restore, ledger, file) == "FAIL_CLOSED"
    with open(restore(ledger, file, replace=True).set_aside, "rb") as kept:
        assert members_of(kept.read())[EVENTS] == damaged
    assert (texts(ledger), ledger.verify().ok, [one["text"] for one in ledger.quarantine.items()]) == (
        ["One"],
        True,
        ["Two"],
    )
    shutil.rmtree(ledger.store.folder)
    assert declined(restore, ledger, file) == "ROLLED_BACK"

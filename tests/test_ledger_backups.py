"""A ledger's encrypted backups, and their retention."""

import base64
import hashlib
import json
import os
import shutil
from datetime import UTC, datetime

import pytest
from conftest import contents, notebook_page
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from hypothesis import given, settings
from hypothesis import strategies as st
from ledgers import events_of, rewrite, signed, spelled
from transfers import EVENTS, PASSPHRASE, backup_in, machine, members_of, pair, texts

from workbench.errors import WorkbenchError
from workbench.ledger import Ledger
from workbench.ledger.transfer import (
    Remote,
    back_up,
    export,
    list_backups,
    restore,
)


def test_total_recalls_backup_opens_with_its_devices_key(recall):
    ledger = Ledger(recall / "stores/healthy")
    assert restore(ledger, backup_in(recall / "transport/remote")).status == "IN_SYNC"
    assert (ledger.verify().ok, len(ledger.verify().checkpoints)) == (True, 4)


def test_a_backup_is_what_the_format_says_and_has_no_key(tmp_path):
    ledger = machine(tmp_path, "A wombat", os.urandom(1_200_000).hex())  # It spans several chunks.
    Remote(ledger, remote := tmp_path / "remote").push(passphrase=PASSPHRASE)
    envelope, decoded = json.loads(backup_in(remote).read_bytes()), base64.b64decode
    wrapped = envelope["manifest"]["recipients"][-1]
    stretched = hashlib.pbkdf2_hmac("sha256", PASSPHRASE.encode(), decoded(wrapped["salt"]), wrapped["iterations"])
    key = AESGCM(stretched).decrypt(decoded(wrapped["nonce"]), decoded(wrapped["wrapped_key"]), None)
    files = members_of(
        AESGCM(key).decrypt(decoded(envelope["encryption"]["nonce"]), decoded(envelope["ciphertext"]), None)
    )
    assert (next(iter(files)), files[EVENTS]) == ("MANIFEST.json", ledger.store.events.read_bytes())
    assert not [name for name in files if name.startswith("keys")]
    assert not any(word in b"".join(contents(remote).values()) for word in (b"A wombat", os.fsencode(tmp_path)))

    head = json.loads((remote / "HEAD.json").read_bytes())
    signer = Ed25519PublicKey.from_public_bytes(bytes.fromhex((ledger.store.keys / "device.ed25519.pub").read_text()))
    message = spelled({"latest": head["latest"], "receipts": head["receipts"]}).encode()
    signer.verify(bytes.fromhex(head["signature"]["signature"]), message)
    assert head["latest"]["bundle_sha256"] == hashlib.sha256(backup_in(remote).read_bytes()).hexdigest()
    assert not (ledger.witness.folder / "transfer").exists()


def test_a_backup_that_would_die_with_its_ledger_is_refused(tmp_path, run):
    signed(None, "One")
    ran = run("ledger", "backup", "run", "--out-dir", "out")
    assert (ran.status, "WORKBENCH_BACKUP_PASSPHRASE" in ran.err, (tmp_path / "out").exists()) == (1, True, False)
    assert run("ledger", "backup", "run", "--out-dir", "out", "--this-device-only").status == 0


def test_a_wrong_passphrase_changes_nothing_and_the_right_one_restores_a_lost_store(tmp_path, run, monkeypatch):
    ledger = signed(None, "One", "Two")
    monkeypatch.setenv("TOTAL_RECALL_BACKUP_PASSPHRASE", PASSPHRASE)
    run("ledger", "backup", "run", "--out-dir", "out")
    shutil.rmtree(ledger.store.folder)
    command = ["ledger", "backup", "restore", backup_in(tmp_path / "out"), "--json"]
    monkeypatch.setenv("WORKBENCH_BACKUP_PASSPHRASE", "wrong")
    ran = run(*command)
    assert (ran.status, json.loads(ran.out)["status"], ledger.store.folder.exists()) == (1, "WRONG_PASSPHRASE", False)
    assert "passphrase is wrong" in ran.err
    monkeypatch.delenv("WORKBENCH_BACKUP_PASSPHRASE")
    assert (run(*command).json["status"], texts(ledger), ledger.verify().ok) == ("UPDATED", ["One", "Two"], True)
    monkeypatch.setenv("WORKBENCH_BACKUP_PASSPHRASE", "mistyped")
    assert "will not open this one" in run("ledger", "backup", "run", "--out-dir", "out").err


def test_any_changed_byte_is_refused_or_changes_nothing_that_counts(tmp_path):
    a, b = pair(tmp_path)
    a.ledger.ingest("Three")
    name, remote = a.push().backup.name, tmp_path / "remote"
    export(a.ledger, tmp_path / "export.tar.gz")
    bare = shutil.copy(remote / name, tmp_path / "bare.enc")  # With no sidecar.
    before, trusted = contents(b.ledger.store.folder), [one.signer[:16] for one in a.ledger.verify().checkpoints]
    shutil.copytree(tmp_path / "b", tmp_path / "b-before")

    @settings(max_examples=150)
    @given(
        st.sampled_from([remote / name, remote / "HEAD.json", tmp_path / "export.tar.gz", bare]),
        st.randoms(use_true_random=False),
    )
    def check(path, random):
        content = bytearray(whole := path.read_bytes())
        content[random.randrange(len(content))] ^= 1 << random.randrange(8)
        path.write_bytes(content)
        try:
            b.pull() if path.parent == remote else restore(b.ledger, path, trust=trusted)
        except WorkbenchError:
            assert contents(b.ledger.store.folder) == before
        else:  # Such as gzip's date, or a field that nothing signs.
            assert (path.name != name, texts(b.ledger), b.ledger.verify().ok) == (True, ["One", "Two", "Three"], True)
            shutil.rmtree(tmp_path / "b")
            shutil.copytree(tmp_path / "b-before", tmp_path / "b")
        finally:
            path.write_bytes(whole)

    check()


def test_retention_deletes_only_what_the_new_backup_holds(tmp_path, run):
    ledger, out = Ledger(), tmp_path / "out"

    def on(day, ledger=ledger, **options):
        ledger.ingest(f"Day {day}")
        return back_up(ledger, out, this_device_only=True, at=datetime(2026, 1, day, tzinfo=UTC), **options)

    foreign = on(1, machine(tmp_path / "other")).backup.name
    names = [on(day).backup.name for day in (2, 3, 10, 11)]
    assert on(12, keep=4).deleted == names[:1]
    assert on(13, keep=0, keep_days=3).deleted == names[1:2]
    rows = list_backups(ledger)
    assert [(row["status"], row["events_behind"]) for row in rows] == [
        ("current", 0), ("behind", 1), ("behind", 2), ("behind", 3), ("other", None),
    ]  # fmt: skip
    assert (rows[-1]["name"], len(list(out.iterdir()))) == (foreign, 10)

    restore(ledger, out / names[2], replace=True)
    assert on(30, keep=1, keep_days=1).deleted == [names[2]]
    (path := out / foreign).write_bytes(path.read_bytes().replace(b"AES", b"DES"))
    assert [run("ledger", "backup", "status", *more).status for more in ([], ["--check"])] == [0, 1]
    out.rename(tmp_path / "unplugged")
    assert {row["status"] for row in list_backups(ledger)} == {"unreachable"}


def test_a_ledger_that_fails_is_not_backed_up_and_costs_no_backup(tmp_path):
    back_up(ledger := signed(None, "One"), out := tmp_path / "out", this_device_only=True)
    before = contents(out)
    rewrite(ledger, [events_of(ledger)[0] | {"text": "Changed"}], rechain=True)
    with pytest.raises(WorkbenchError, match="fails its check"):
        back_up(ledger, out, this_device_only=True, keep=1)
    assert contents(out) == before


def test_the_page_shows_backups_and_follows_a_new_one(tmp_path):
    a, _ = pair(tmp_path, f"memory://{tmp_path.name}")
    a.ledger.ingest("Three")
    page = notebook_page("ledger", a.ledger.store.folder)
    assert "1 event behind" in page.panels["Backups"].html(is_live=False)
    assert page.panels["Devices"].frame["state"].to_list() == ["this one", "approved"]
    back_up(a.ledger, tmp_path / "out")
    page.set()
    assert page.panels["Backups"].frame.select("status", "event_count").rows() == [("current", 3), ("behind", 2)]


def test_a_clock_that_is_set_back_costs_no_newer_backup(tmp_path):
    ledger = Ledger()

    def on(day, **options):
        ledger.ingest(f"Day {day}")
        return back_up(
            ledger, tmp_path / "out", this_device_only=True, at=datetime(2026, 1, day, tzinfo=UTC), **options
        )

    names = [on(day).backup.name for day in (20, 21, 1)]
    assert on(22, keep=3, keep_days=5).deleted == names[:1]
    assert [row["event_count"] for row in list_backups(ledger)] == [4, 3, 2]


def test_nothing_is_written_beneath_a_drive_that_is_not_mounted(tmp_path, run):
    signed(None, "One")
    for command in (
        "backup run --this-device-only --out-dir",
        "backup push --this-device-only --target",
        "export --out",
        "vault export --out",
    ):
        ran = run("ledger", *command.split(), tmp_path / "drive/ledger")
        assert (ran.status, "Is it mounted" in ran.err, (tmp_path / "drive").exists()) == (2, True, False)
    command = ["ledger", "backup", "run", "--this-device-only", "--out-dir", tmp_path / "new"]
    assert ["makes a new one" in run(*command).err for _ in range(2)] == [True, False]
    (tmp_path / "new").rename(tmp_path / "unplugged")
    assert "Is it mounted" in run(*command).err

"""Exports, backups, remotes, leases, forks, handoffs and federation."""

import base64
import gzip
import hashlib
import io
import json
import os
import shutil
import stat
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest
from conftest import contents, notebook_page
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from hypothesis import given, settings
from hypothesis import strategies as st
from ledgers import codes, events_of, rewrite, signed, spelled

from workbench.errors import WorkbenchError
from workbench.ledger import DeclinedError, Entry, Ledger
from workbench.ledger.transfer import (
    Devices,
    Remote,
    accept_handoff,
    adopting,
    back_up,
    bundles,
    export,
    fork_import,
    issue_handoff,
    list_backups,
    restore,
)

SAMPLE_PASSPHRASE = "throwaway-test-passphrase"
SAMPLE_HEAD = "651968fae82c04a4197e9364ef9860c24b289989f30d1aa02dab471351394662"
IN_SAMPLE_LEASE, AFTER_SAMPLE_LEASE = (datetime(2027, 1, 2, hour, tzinfo=UTC) for hour in (8, 9))
PASSPHRASE = "größe of a horse"
EVENTS = "ledger/events.jsonl"


@pytest.fixture(autouse=True)
def no_passphrase(monkeypatch):
    monkeypatch.delenv("WORKBENCH_BACKUP_PASSPHRASE", raising=False)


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


def backup_in(folder):
    (path,) = folder.glob("*.enc")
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


def test_total_recalls_backup_opens_with_its_devices_key(recall):
    ledger = Ledger(recall / "stores/healthy")
    assert restore(ledger, backup_in(recall / "transport/remote")).status == "IN_SYNC"
    assert (ledger.verify().ok, len(ledger.verify().checkpoints)) == (True, 4)


def test_total_recalls_remote_and_handoff_open(recall, tmp_path):
    ledger, remote = machine(tmp_path), recall / "transport/remote"
    file, options = recall / "transport/handoff.json", {"target": remote, "passphrase": SAMPLE_PASSPHRASE}
    assert declined(accept_handoff, ledger, file, **options, at=IN_SAMPLE_LEASE) == "LEASE_HELD"
    assert not ledger.store.folder.exists()

    done = accept_handoff(ledger, file, **options, at=AFTER_SAMPLE_LEASE)
    assert (ledger.verify().last_event_hash, "512 MB" in done["context_block"]) == (SAMPLE_HEAD, True)
    theirs = Remote(Ledger(recall / "stores/healthy"), remote, at=AFTER_SAMPLE_LEASE)
    assert theirs.status()["lease"]["holder_device_id"] == Devices(ledger).own().device_id != "d489ac8ea8c36695"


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


def test_a_diverged_shorter_ledger_survives_a_pull(tmp_path):
    a, b = pair(tmp_path)
    a.ledger.append(map(Entry, ["A3", "A4", "A5"]))
    a.push()
    b.ledger.ingest("B3")
    before = contents(b.ledger.store.folder)
    assert (declined(b.pull), declined(b.push), contents(b.ledger.store.folder) == before) == (
        "DIVERGED",
        "REMOTE_AHEAD",
        True,
    )

    found = [fork_import(b.ledger, tmp_path / "remote") for _ in range(2)]
    assert [(one["common_events"], len(one["quarantined"])) for one in found] == [(2, 3), (2, 0)]
    assert ([one["text"] for one in b.ledger.quarantine.items()], b.ledger.search("A3")["total"]) == (
        ["A3", "A4", "A5"],
        0,
    )
    (first, *_), base = b.ledger.quarantine.records().values(), events_of(b.ledger)[1]["hash"]
    assert (first["metadata"]["fork_import"]["fork_base_hash"], first["source_kind"]) == (base, "ledger_fork")

    assert b.pull(replace=True).quarantined == 1
    (own,) = [one["external_id"] for one in b.ledger.quarantine.items() if one["text"] == "B3"]
    b.ledger.quarantine.promote(own)
    b.push()
    assert (a.pull().added, texts(a.ledger)) == (1, ["One", "Two", "A3", "A4", "A5", "B3"])
    assert [one["status"] for one in a.ledger.quarantine.items() if one["text"] == "B3"] == ["promoted"]


def test_no_order_of_writes_pushes_and_pulls_loses_an_event(tmp_path):
    folders = count()

    @settings(max_examples=15)
    @given(
        st.lists(
            st.tuples(st.integers(0, 1), st.sampled_from(["write", "write", "push", "pull", "replace"])),
            min_size=6,
            max_size=14,
        )
    )
    def check(steps):
        sides, written, pushed = pair(tmp_path / str(next(folders))), [set(), set()], ["One", "Two"]
        for number, (side, step) in enumerate(steps):
            remote = sides[side]
            own = texts(remote.ledger)
            has_all, is_within = own[: len(pushed)] == pushed, pushed[: len(own)] == own
            if step == "write":
                remote.ledger.ingest(str(number))
                written[side].add(str(number))
            elif step == "push" and has_all:
                remote.push()
                pushed = own
            elif step == "push" or (step == "pull" and not (has_all or is_within)):
                assert declined(getattr(remote, step)) in ("DIVERGED", "REMOTE_AHEAD")
                assert texts(remote.ledger) == own
            else:
                remote.pull(replace=step == "replace")
                assert texts(remote.ledger) == (own if has_all else pushed)
            assert written[side] <= {*texts(remote.ledger), *(one["text"] for one in remote.ledger.quarantine.items())}
            assert remote.ledger.verify().ok

    check()


@pytest.mark.parametrize("copies", range(4))
def test_a_pull_that_is_cut_short_leaves_a_sound_ledger_and_can_be_run_again(copies, tmp_path, monkeypatch):
    a, b = pair(tmp_path)
    a.ledger.ingest("Three")
    a.push()
    made, copy = count(), adopting.copy_durably

    def failing(source, target):
        if next(made) == copies:
            raise OSError("No space left on device")
        copy(source, target)

    monkeypatch.setattr(adopting, "copy_durably", failing)
    with pytest.raises(OSError, match="No space"):
        b.pull()
    assert codes(b.ledger.verify()) == []
    b.pull()
    assert b.ledger.verify().signed_events == 3


def test_only_approved_devices_open_backups_and_are_believed(tmp_path):
    (a, b), c = pair(tmp_path), Remote(machine(tmp_path / "c"), tmp_path / "remote")
    assert declined(c.pull) == "NOT_A_RECIPIENT"
    a.push(passphrase=PASSPHRASE)
    assert (declined(c.pull), c.pull(passphrase=PASSPHRASE).devices) == ("PASSPHRASE_NEEDED", [])
    approve(c.ledger, a.ledger)
    c.ledger.ingest("From c")
    c.push()
    assert (declined(a.pull), texts(a.ledger)) == ("UNKNOWN_DEVICE", ["One", "Two"])

    c_id = approve(a.ledger, c.ledger)
    assert (a.pull().added, len(a.push().backup.devices), b.pull().devices) == (1, 3, [c_id])
    Devices(a.ledger).revoke(c_id)
    assert c_id in b.push().backup.devices  # It cannot know of that yet.
    a.pull()
    assert c_id not in a.push().backup.devices
    b.ledger.ingest("Not for c")
    assert (c_id in b.push().backup.devices, declined(c.pull)) == (False, "NOT_A_RECIPIENT")
    (tmp_path / "remote/HEAD.json").unlink()
    c.push(passphrase=PASSPHRASE)
    assert declined(a.pull, passphrase=PASSPHRASE) == "REVOKED_DEVICE"


@pytest.mark.parametrize("address", [None, "memory://"])
def test_one_device_holds_the_lease(address, tmp_path):
    a, b = pair(tmp_path, address and f"{address}{tmp_path.name}")
    a.acquire(600)
    b.ledger.ingest("Three")
    assert [declined(perform) for perform in (b.acquire, b.release, b.push)] == ["LEASE_HELD"] * 3
    a.push()
    later = Remote(b.ledger, a.place.address, at=datetime.now(UTC) + timedelta(seconds=601))
    assert (bool(a.status()["lease"]), later.status()["lease"], later.status()["status"]) == (True, None, "LOCAL_AHEAD")

    b.steal()
    assert [one["title"] for one in b.ledger.witness.incidents()] == ["Remote lease stolen"]
    b.push()
    assert (declined(a.push), a.pull().added, events_of(a.ledger)[-1]["kind"]) == ("LEASE_HELD", 2, "lease_steal")
    assert (b.release(), b.release(), bool(a.acquire())) == (True, False, True)


def test_a_ledger_travels_through_a_real_bucket_which_decides_a_race(bucket, tmp_path):
    a, b = pair(tmp_path, bucket)
    a.ledger.ingest("Three")
    a.push()
    assert (b.pull().added, texts(b.ledger)[-1]) == (1, "Three")
    a.acquire(600)
    assert declined(b.push) == "LEASE_HELD"

    with ThreadPoolExecutor(4) as pool:
        won = list(pool.map(lambda number: a.place.swap("race", None, b"%d" % number), range(4)))
    assert (won.count(True), a.place.read("race")) == (1, b"%d" % won.index(True))


def test_of_two_pushes_at_once_one_wins_and_the_other_loses_nothing(tmp_path):
    def push(remote):
        try:
            return remote.push().backup.name
        except DeclinedError:
            return None

    sides = pair(tmp_path)
    for number, side in enumerate(sides):
        side.ledger.ingest(f"Side {number}")
    with ThreadPoolExecutor() as pool:
        (winner,) = filter(None, pool.map(push, sides))
    assert (sides[0].head().latest.bundle, len(list((tmp_path / "remote").glob("*.enc")))) == (winner, 2)
    assert sorted(side.status()["status"] for side in sides) == ["DIVERGED", "IN_SYNC"]


def test_a_changed_lease_stops_writers_until_it_is_stolen(tmp_path):
    a, b = pair(tmp_path)
    a.acquire()
    head = json.loads((path := tmp_path / "remote/HEAD.json").read_bytes())
    path.write_text(json.dumps(head | {"lease": head["lease"] | {"expires_at": "2001-01-01T00:00:00Z"}}))
    assert (declined(b.acquire), b.steal().holder_device_id) == ("BAD_LEASE", Devices(b.ledger).own().device_id)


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


def test_a_session_is_handed_over_and_back_by_commands(tmp_path, run):
    def on(store, *arguments):
        return run("ledger", *arguments, "--store", tmp_path / store)

    on("a", "ingest", "--kind", "turn", "--session-id", "main", "--text", "User: Hi\nAssistant: Next: feed the wombat")
    assert on("a", *on("b", "device", "init").out.splitlines()[-1].split()[2:]).status == 0
    for giver, taker in ("ab", "ba"):
        file = on(giver, "handoff", "issue", "--target", "remote", "--session-id", "main", "--json").json["handoffFile"]
        assert "> Assistant: Next: feed the wombat" in on(taker, "handoff", "accept", file).out
        assert "holds the lease" in on(giver, "lease", "acquire", "--target", "remote").err
        on(taker, "ingest", "--text", f"On {taker}")
    assert texts(Ledger(tmp_path / "a"))[1:] == ["On b", "On a"]
    for command in ("sync check", "backup push", "backup pull", "lease status", "lease release"):
        assert on("a", *command.split(), "--target", "remote").status == 0
    assert [on("b", "lease", "steal", "--target", "remote", *more).status for more in ([], ["--force"])] == [2, 0]
    assert "this device" in on("a", "device", "list").out.lower()


def test_a_handoff_chooses_no_host_and_needs_its_events(tmp_path, run):
    a, b = pair(tmp_path)
    stale = shutil.copytree(tmp_path / "remote", tmp_path / "stale")
    a.ledger.ingest("Three")
    record = issue_handoff(a.ledger, tmp_path / "remote", "main")
    assert declined(accept_handoff, b.ledger, record["handoffFile"], target=stale) == "STALE_REMOTE"
    (file := tmp_path / "handoff.json").write_text(json.dumps(record | {"target": "memory://elsewhere"}))
    assert "Confirm it with --target" in run("ledger", "handoff", "accept", file).err


def test_federation_needs_authorization_and_keeps_to_scopes(tmp_path, run):
    for name in ("north", "south"):
        signed(tmp_path / name, f"Promise: Support in the {name} is free.", scope="public")
        signed(tmp_path / name, f"Promise: Support in the {name} is a loss.")
    own = signed(None, "Mine")
    register = ["ledger", "federation", "register"]
    assert [run(*register, *more).status for more in (
        ["north", "north"], ["south", "south", "--scope", "private"], ["again", "north"], ["self", own.store.folder],
    )] == [0, 0, 2, 2]  # fmt: skip
    query, before = ["ledger", "federation", "query", "--query", "support", "--json"], contents(tmp_path / "north")
    ran = run(*query)
    assert (ran.status, json.loads(ran.out)["status"], "Promise" in ran.out) == (1, "AUTHORIZATION_REQUIRED", False)

    def answers(*more):
        found = json.loads(run(*query, "--authorize", *more).out)["workspaces"]
        return {one["name"]: [row["text"].split(" is ")[1] for row in one["rows"]] for one in found}

    assert answers() == {"north": ["free."], "south": ["a loss."]}
    assert answers("--scope", "private", "--target", "north") == {"north": []}
    rewrite(south := Ledger(tmp_path / "south"), events_of(south)[::-1], rechain=True)
    assert (answers(), run(*query, "--authorize").status) == ({"north": ["free."], "south": []}, 1)
    assert (contents(tmp_path / "north"), texts(own)) == (before, ["Mine"])
    run("ledger", "federation", "remove", "south")
    assert [row["name"] for row in run("ledger", "federation", "list", "--json").json["rows"]] == ["north"]


def test_the_page_shows_backups_and_follows_a_new_one(tmp_path):
    a, _ = pair(tmp_path, f"memory://{tmp_path.name}")
    a.ledger.ingest("Three")
    page = notebook_page("ledger", a.ledger.store.folder)
    assert "1 event behind" in page.panels["Backups"].html(is_live=False)
    assert page.panels["Devices"].frame["state"].to_list() == ["this one", "approved"]
    back_up(a.ledger, tmp_path / "out")
    page.set()
    assert page.panels["Backups"].frame.select("status", "event_count").rows() == [("current", 3), ("behind", 2)]


def test_a_bucket_names_the_extra_that_it_needs(home, run, monkeypatch):
    monkeypatch.setitem(sys.modules, "s3fs", None)
    assert 'needs the extra "team"' in run("ledger", "backup", "pull", "--target", "s3://bucket/ledger").err

"""Pushing and pulling a ledger: devices, leases and forks."""

import json
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count, takewhile

import pytest
from conftest import contents
from hypothesis import given, settings
from hypothesis import strategies as st
from ledgers import codes, events_of
from transfers import PASSPHRASE, approve, declined, machine, pair, texts

from workbench.ledger import DeclinedError, Entry
from workbench.ledger.transfer import (
    Devices,
    Remote,
    fork_import,
)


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
    made, copy = count(), shutil.copyfile

    def failing(source, target):
        if next(made) == copies:
            raise OSError("No space left on device")
        copy(source, target)

    monkeypatch.setattr(shutil, "copyfile", failing)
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
    b.ledger.ingest("Three")
    a.acquire(600)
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


def test_a_bucket_names_the_extra_that_it_needs(home, run, monkeypatch):
    monkeypatch.setitem(sys.modules, "s3fs", None)
    assert 'needs the extra "team"' in run("ledger", "backup", "pull", "--target", "s3://bucket/ledger").err


def test_a_lease_stops_every_way_in_but_a_remote_out_of_reach_stops_none(tmp_path, run, monkeypatch):
    a, b = pair(tmp_path)
    monkeypatch.setenv("WORKBENCH_HOME", str(tmp_path / "b/home"))
    a.acquire()
    (note := tmp_path / "note.md").write_text("Noted")
    waiting = b.ledger.quarantine.add("From outside")
    for way in (["ingest", "--text", "No"], ["documents", "ingest", note], ["external", "promote", waiting]):
        ran = run("ledger", *way, "--store", b.ledger.store.folder, "--json")
        assert (ran.status, json.loads(ran.out)["status"]) == (1, "LEASE_HELD")
    a.ledger.ingest("Of the holder")
    (tmp_path / "remote").rename(tmp_path / "unplugged")
    b.ledger.ingest("Offline")
    assert (texts(a.ledger)[2:], texts(b.ledger)[2:]) == (["Of the holder"], ["Offline"])


@pytest.mark.parametrize("transfer", ["push", "replace"])
def test_ctrl_c_at_any_step_leaves_sound_ledgers_and_no_draft(transfer, tmp_path, monkeypatch):
    a, b = pair(folder := tmp_path / "both")
    a.ledger.ingest("Of a")
    if transfer == "replace":
        a.push()
        b.ledger.ingest("Of b")
        b.ledger.checkpoint()
    saved, perform = (
        shutil.copytree(folder, tmp_path / "saved"),
        a.push if transfer == "push" else partial(b.pull, replace=True),
    )

    def is_interrupted_at(step):
        steps = count()

        def flush(_):
            if next(steps) == step:
                raise KeyboardInterrupt

        with monkeypatch.context() as patched, suppress(KeyboardInterrupt):
            patched.setattr(os, "fsync", flush)
            return not perform()
        return True

    for step in takewhile(is_interrupted_at, count()):
        assert (a.ledger.verify().is_sound, b.ledger.verify().is_sound) == (True, True), step
        assert [*folder.rglob("*.draft"), *folder.rglob("transfer")] == []
        assert len(list(folder.glob("remote/*.enc"))) * 2 + 1 == len(list(folder.glob("remote/[!.]*")))
        perform()
        b.pull()
        assert (texts(b.ledger), b.ledger.verify().signed_events) == (["One", "Two", "Of a"], 3), step
        assert [one["text"] for one in b.ledger.quarantine.items()] == ["Of b"] * (transfer == "replace")
        shutil.rmtree(folder)
        shutil.copytree(saved, folder)
    assert step > 10

"""Handing a session to another machine, and asking several ledgers at once."""

import json
import shutil
from datetime import UTC, datetime

from conftest import contents
from ledgers import events_of, rewrite, signed
from transfers import SAMPLE_HEAD, declined, machine, pair, texts

from workbench.ledger import Ledger
from workbench.ledger.transfer import (
    Devices,
    Remote,
    accept_handoff,
    issue_handoff,
)

SAMPLE_PASSPHRASE = "throwaway-test-passphrase"
IN_SAMPLE_LEASE, AFTER_SAMPLE_LEASE = (datetime(2027, 1, 2, hour, tzinfo=UTC) for hour in (8, 9))


def test_total_recalls_remote_and_handoff_open(recall, tmp_path):
    ledger, remote = machine(tmp_path), recall / "transport/remote"
    file, options = recall / "transport/handoff.json", {"target": remote, "passphrase": SAMPLE_PASSPHRASE}
    assert declined(accept_handoff, ledger, file, **options, at=IN_SAMPLE_LEASE) == "LEASE_HELD"
    assert not ledger.store.folder.exists()

    done = accept_handoff(ledger, file, **options, at=AFTER_SAMPLE_LEASE)
    assert (ledger.verify().last_event_hash, "512 MB" in done["context_block"]) == (SAMPLE_HEAD, True)
    theirs = Remote(Ledger(recall / "stores/healthy"), remote, at=AFTER_SAMPLE_LEASE)
    assert theirs.status()["lease"]["holder_device_id"] == Devices(ledger).own().device_id != "d489ac8ea8c36695"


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

"""A ledger passes only if nobody has changed what was signed."""

import io
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime

import pytest
from conftest import contents
from hypothesis import given, settings
from hypothesis import strategies as st
from ledgers import codes, events_of, hash_of, rewrite, signed, spelled

import workbench
from workbench.ledger import Entry, Ledger, UnverifiedError, canonical
from workbench.ledger.knowledge.graph import edges_of
from workbench.ledger.knowledge.reading import evidence_hash
from workbench.ledger.state import State

PASSING = {
    "healthy": None, "restored": None, "events-after-checkpoint": "unsigned_tail",
    "unsigned-tail-rewritten": "unsigned_tail", "resume-packet-edited": None,
    "missing-final-newline": "missing_final_newline", "line-separator-raw": "raw_line_separator",
    "line-separator-escaped": None, "crlf-and-blank-lines": None, "nan-metadata": None,
    "duplicate-json-key": "duplicate_key", "empty-checkpointed": None, "legacy-1.2.0-hmac": None,
    "legacy-1.3.0-no-origin": None,
}  # fmt: skip
FAILING = {
    "event-edited": "hash_mismatch", "event-removed": "prev_hash_mismatch", "events-swapped": "prev_hash_mismatch",
    "tail-truncated": "signed_events_missing", "rechained": "last_event_hash_mismatch",
    "no-checkpoint": "checkpoint_not_found", "checkpoint-unreadable": "checkpoint_unreadable",
    "checkpoint-edited": "checkpoint_hash_mismatch", "checkpoint-rehashed": "anchor_checkpoint_hash_mismatch",
    "anchor-missing": "anchor_not_found", "anchor-unreadable": "anchor_unreadable",
    "anchor-bad-signature": "anchor_signature_mismatch",
    "private-key-replaced-then-checkpointed": "anchor_signature_mismatch",
    "rechained-then-checkpointed": "last_event_hash_mismatch", "rechained-foreign-key": "unknown_signer",
    "key-replaced": "unknown_signer", "keys-missing": "unknown_signer", "rolled-back": "receipt_lineage_mismatch",
    "older-checkpoint-edited": "checkpoint_hash_mismatch", "receipt-edited": "receipt_signature_mismatch",
    "torn-last-line": "torn_line", "glued-lines": "glued_lines", "integer-metadata-keys": "hash_mismatch",
    "legacy-hmac-key-missing": "anchor_key_missing",
}  # fmt: skip
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3)
)


def test_every_sample_store_gets_its_verdict_and_stays_as_it_was(recall, run):
    before = contents(recall), {path: path.stat().st_mtime_ns for path in recall.rglob("*")}
    upstream = (recall / "verdicts.json").read_text()
    assert {path.name for path in (recall / "stores").iterdir()} == {*PASSING, *FAILING}
    for name in [*PASSING, *FAILING]:
        ran = run("ledger", "verify", "--json", "--store", recall / "stores" / name)
        verdict = json.loads(ran.out)
        assert (ran.status, verdict["ok"]) == ((0, True) if name in PASSING else (1, False)), name
        if name in FAILING:
            assert FAILING[name] in [one["code"] for one in verdict["failures"]], name
        else:
            assert [one["code"] for one in verdict["warnings"]][-1:] == [PASSING[name]] * bool(PASSING[name]), name
            assert verdict["state_variant"] == {"legacy-1.2.0-hmac": "C", "legacy-1.3.0-no-origin": "B"}.get(name, "A")
        if name.startswith("event") and name in FAILING:
            assert (
                f"{FAILING[name].replace('_mismatch', ' mismatch')} at line {verdict['failures'][0]['line']}"
                in upstream
            )
    assert (contents(recall), {path: path.stat().st_mtime_ns for path in recall.rglob("*")}) == before


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ([0.1, 1.0, -0.0, 1e15, 1e16, 0.0001, 1e-05, 1.5e300, 12345678901234567890123], "9fe3ece7aaefa65b188a6dcc"),
        ({"😀": 6, "～": 7, "é": 1, "a": 2, "Z": 3, "9": 5, "10": 4}, "7c4a1eaf044760e752962f6e"),
        ('\x01\b\t\n\f\r\x1f"\\/<é', "e9425ea133dd77924e43a003"),
    ],
)
def test_canonical_json_has_the_formats_hashes(value, expected):
    assert canonical.digest(value).startswith(expected)


def test_with_the_formats_keys_and_clock_we_write_its_very_bytes(tmp_path, monkeypatch):
    (keys := tmp_path / "vec/keys").mkdir(parents=True)
    for name, byte in {"anchor.ed25519": "01", "device.ed25519": "02"}.items():
        (keys / name).write_text(byte * 32)
    numbers, ledger, at = iter([1, 2, 3]), Ledger(keys.parent), datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)
    monkeypatch.setattr(
        "os.urandom", lambda size, real=os.urandom: next(numbers).to_bytes(4) if size == 4 else real(size)
    )
    monkeypatch.setattr("platform.node", lambda: "h")
    second = Entry('café "x"\n🚀', "external_promoted", "s", metadata={"b": 1.0, "a": 1e-05})

    ledger.append([Entry("Hello"), second], at=at)
    made = ledger.checkpoint(at=at)

    assert made.last_event_hash == "21559d85403856216db4ec1bd5ad51bbe388e413c98126dd90887e20b470995e"
    assert made.state_hash == "9ccf7f710cd4baf60ce9b11f09335ae1bd681be9c7ef124fb7c41f4959e36729"
    assert json.loads(ledger.store.receipts.read_text())["signature"]["signature"].startswith(
        "244db17a84195be762f8cad8"
    )
    assert State(0, None).hexdigest() == "b27afe715725ff69e8ed65cbbcccac6a66a4b7df833e6f9fc8689aeb74a0aeae"
    state, first = State(1, events_of(ledger)[0]["hash"]), ledger.events()[0]
    state.add(events_of(ledger)[0], canonical.canonical)
    assert state.hexdigest() == "0197036a65566536712aa054d6e16a14d74a6919a1d638488a278fa860bb965a"
    assert evidence_hash(first) == "d2595497e7f09d5eacb41968c4450db8d81f101ade5d955313861397f4693ed2"
    edge = next(edges_of(first)).row()
    assert [edge[name] for name in ("source_id", "target_id", "edge_id")] == [
        "ent_54dba2a81b0685d4", "ent_df51137c2530a0fb", "edge_ba3cc03935e6bf09",
    ]  # fmt: skip

    # The vector's checkpoint differs from ours only in where its store lay.
    path = ledger.store.checkpoints / f"{made.checkpoint_id}.json"
    record = json.loads(path.read_text().replace(str(keys.parent), "/tmp/home/vec"))
    record["checkpoint_hash"] = hash_of(record, "checkpoint_hash")
    assert record["checkpoint_hash"] == "27dedd1338386e5d0241d8a11af04e5e1e3bb75fb76ffe05f67aee95b89d3291"
    path.write_text(json.dumps(record))
    (keys / "anchor.key").write_text("04" * 32)
    ed25519 = (
        "4ff4a1c7df02d1f81be22aefed399be05c9ff6c6e999f0c49fc39ad426fb24db"
        "305c964ba88b4409be9f340960d43f904b48054ef85c60c6a77ac9f1a043ce0e"
    )
    for anchor in (
        {"algorithm": "ed25519-local-v1", "signature": ed25519},
        {"signature": "d85b3d9cc05a46ad9c9646f6f18e3ada84c2134b1138a6715a15fb894d087bd4"},
    ):
        (ledger.store.anchors / path.name).write_text(
            json.dumps(anchor | {"checkpoint_hash": record["checkpoint_hash"]})
        )
        assert Ledger(keys.parent, home=tmp_path / anchor["signature"]).verify().ok


@settings(max_examples=80)
@given(st.text(min_size=1).filter(str.strip), st.dictionaries(st.text(), VALUES, max_size=4))
def test_whatever_is_written_has_the_formats_hash_and_comes_back(tmp_path_factory, text, metadata):
    folder = tmp_path_factory.mktemp("any")
    (ledger := Ledger(folder, home=folder)).ingest(text, metadata=metadata)
    ledger.checkpoint()
    (event,) = events_of(ledger)
    assert (event["hash"], len(ledger.store.events.read_text(encoding="utf-8").splitlines())) == (hash_of(event), 1)
    assert ledger.verify().ok
    assert [(one.text, spelled(one.metadata)) for one in ledger.events()] == [(text.strip(), spelled(metadata))]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    ledger = Ledger(folder / "store", home=folder)
    for number in range(6):
        ledger.ingest(f"Note {number}", metadata={"n": number})
        if number % 2:
            ledger.checkpoint()
    return ledger.store.folder


@settings(max_examples=250)
@given(st.data())
def test_any_change_to_what_was_signed_fails_even_at_first_sight(original, tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("changed")
    ledger = Ledger(shutil.copytree(original, folder / "store"), home=folder)
    paths = sorted(ledger.store.checkpoints.iterdir())
    is_of_events = data.draw(st.booleans())
    records = events_of(ledger) if is_of_events else [json.loads(path.read_text()) for path in paths]
    first, second = data.draw(st.permutations(range(len(records))))[:2]
    how, covers_up = data.draw(st.sampled_from(["change", "drop", "swap", "insert"])), data.draw(st.booleans())
    own = ("hash", "prev_hash") if is_of_events else ("checkpoint_hash",)
    if how == "change":
        key = data.draw(st.sampled_from([*(key for key in records[first] if not (covers_up and key in own)), "new"]))
        records[first][key] = data.draw(
            VALUES.filter(lambda value: spelled(value) != spelled(records[first].get(key, ...) if key != "new" else ""))
        )
    elif how == "drop":
        records[first] = None
    elif how == "swap":
        records[first], records[second] = records[second], records[first]
    else:
        records.insert(first if is_of_events else len(records), dict(records[second]))
        paths.append(paths[0].with_name("checkpoint_more.json"))
    if is_of_events:
        if how == "insert" and covers_up and all(one == records[first] for one in records[first:]):
            return  # That only adds an unsigned event.
        rewrite(ledger, list(filter(None, records)), rechain=covers_up)
    else:
        for path, record in zip(paths, records, strict=True):
            path.unlink(missing_ok=True)
            if record:
                record |= {"checkpoint_hash": hash_of(record, "checkpoint_hash")} if covers_up else {}
                path.write_text(json.dumps(record))
    assert not ledger.verify().is_sound


WRITER = """
import sys
from workbench.ledger import Entry, Ledger
ledger = Ledger(sys.argv[1])
for number in range(10**6):
    size = 300_000 if number % 7 == 3 else 20
    print(*ledger.append([Entry("x" * size), Entry("y")]).event_ids, sep="\\n", flush=True)
    if number % 5 == 0:
        ledger.checkpoint()
"""


def test_four_writers_that_are_killed_at_random_leave_every_acknowledged_event(tmp_path):
    def start():
        command = [sys.executable, "-c", WRITER, tmp_path / "store"]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)

    rng, writers, acknowledged = random.Random(1), [start() for _ in range(4)], []
    for round_ in range(24):
        with writers.pop(0) as writer:
            acknowledged.append(writer.stdout.readline())
            time.sleep(rng.random() / 10)
            writer.kill()
            acknowledged += writer.stdout.readlines()
        assert writer.returncode == -signal.SIGKILL
        writers += [start()] if round_ < 20 else []
    ledger = signed(tmp_path / "store", "After")
    ids = [event.event_id for event in ledger.events()]
    assert ledger.verify().ok
    assert len(ids) == len(set(ids))
    assert {line.strip() for line in acknowledged if line.endswith("\n")} <= set(ids)


def test_a_rollback_shows_by_any_path_until_it_is_accepted(tmp_path, run):
    ledger = signed(tmp_path / "store", "One")
    shutil.copytree(ledger.store.folder, tmp_path / "backup")
    signed(tmp_path / "store", "Two")
    shutil.rmtree(ledger.store.folder)
    shutil.copytree(tmp_path / "backup", ledger.store.folder)
    (tmp_path / "link").symlink_to(ledger.store.folder)

    assert Ledger(tmp_path / "backup").verify().ok
    assert set(codes(Ledger(tmp_path / "link").verify())) == set(codes(ledger.verify())) == {"rolled_back"}
    assert run("ledger", "checkpoint", "--store", tmp_path / "link").status == 1
    (incident,) = run("ledger", "incidents", "list", "--store", tmp_path / "store", "--json").json["rows"]
    assert not (ledger.store.folder / "incidents").exists()

    assert run("ledger", "trust", "--reset", "--store", tmp_path / "store").status == 0
    assert run("ledger", "incidents", "resolve", incident["incident_id"], "--store", tmp_path / "store").status == 0
    assert workbench.open(stores=tmp_path / "store").sql("select status from incidents").rows() == [("RESOLVED",)]


def test_a_store_that_was_replaced_whole_fails_until_its_signer_is_trusted(tmp_path, run):
    ledger = signed(tmp_path / "store", "True")
    other = signed(tmp_path / "other", "False")
    shutil.rmtree(ledger.store.folder)
    shutil.copytree(other.store.folder, ledger.store.folder)
    key_id = json.loads(next(other.store.anchors.glob("*.json")).read_text())["key_id"]

    assert set(codes(ledger.verify())) == {"rolled_back", "checkpoint_missing", "unknown_signer"}
    assert codes(ledger.reset()) == ["unknown_signer"]
    assert run("ledger", "trust", "0" * 16, "--store", tmp_path / "store").status == 2
    assert "unknown_signer" not in codes(ledger.trust(key_id))
    assert ledger.reset().ok


@pytest.mark.parametrize("damage", ["file", "end", "checkpoint"])
def test_what_was_signed_cannot_go_quietly(damage, tmp_path, run):
    signed(tmp_path / "store", "One")
    store = signed(tmp_path / "store", "Two").store
    if damage == "file":
        store.events.unlink()
    elif damage == "end":
        store.events.write_bytes(store.events.read_bytes()[:-20])
    else:
        first, second = store.receipts.read_text().splitlines()
        store.receipts.write_text(second)
        for folder in (store.checkpoints, store.anchors):
            (folder / f"{json.loads(first)['checkpoint_id']}.json").unlink()
    expected = "checkpoint_missing" if damage == "checkpoint" else "signed_events_missing"
    assert expected in codes(Ledger(store.folder).verify())
    assert run("ledger", "ingest", "--text", "x", "--store", store.folder).status == (damage != "checkpoint")


def test_repair_takes_a_byte_order_mark_and_a_torn_line_before_blank_ones(tmp_path):
    ledger = signed(tmp_path / "store", "One")
    ledger.store.events.write_bytes(b"\xef\xbb\xbf" + ledger.store.events.read_bytes() + b'{"event_id":"e\n\n')
    assert (len(ledger.repair().changes), ledger.verify().ok) == (2, True)


def test_nothing_is_signed_with_a_key_that_was_slipped_in(tmp_path):
    ledger, other = signed(tmp_path / "store", "One"), signed(tmp_path / "other", "Two")
    shutil.copy(other.store.keys / "anchor.ed25519", ledger.store.keys)
    with pytest.raises(workbench.WorkbenchError, match="does not belong"):
        ledger.checkpoint()
    shutil.copy(other.store.keys / "anchor.ed25519.pub", ledger.store.keys)
    with pytest.raises(workbench.WorkbenchError, match="not a pinned one"):
        ledger.checkpoint()


@pytest.mark.parametrize(
    "name", ["keys-missing", "legacy-1.2.0-hmac", "legacy-1.3.0-no-origin", "missing-final-newline"]
)
def test_an_older_or_keyless_store_can_be_extended(name, recall):
    ledger = Ledger(recall / "stores" / name)
    if name == "keys-missing":
        assert ledger.trust("25839b079322fd58").ok
    count = ledger.verify().event_count
    verdict = signed(ledger.store.folder, "More").verify()
    assert (verdict.ok, verdict.signed_events, verdict.warnings) == (True, count + 1, [])


@pytest.mark.parametrize(
    ("name", "events"),
    [("torn-last-line", 13), ("glued-lines", 14), ("missing-final-newline", 13), ("line-separator-raw", 14)],
)
def test_repair_mends_the_layout_and_drops_nothing(name, events, recall, run):
    ledger = Ledger(recall / "stores" / name)
    before = ledger.store.events.read_bytes()
    run("ledger", "repair", "--dry-run", "--store", ledger.store.folder)
    assert ledger.store.events.read_bytes() == before

    done = run("ledger", "repair", "--json", "--store", ledger.store.folder).json

    verdict, files = ledger.verify(), contents(ledger.store.events.parent)
    assert (verdict.ok, verdict.event_count) == (True, events)
    assert {one.code for one in verdict.warnings} <= {"unsigned_tail"}
    assert before in files.values()
    assert (before.rpartition(b"\n")[2] in files.values()) == bool(done["set_aside"]) == (name == "torn-last-line")


def test_an_append_sets_a_torn_line_aside_and_refuses_a_changed_one(tmp_path, run):
    ledger = signed(tmp_path / "store", "One")
    ledger.store.events.write_bytes(ledger.store.events.read_bytes() + b'{"event_id":"cut \xc3')
    assert "set aside" in run("ledger", "ingest", "--text", "Two", "--store", tmp_path / "store").err
    assert [path.read_bytes() for path in ledger.store.events.parent.glob("torn*")] == [b'{"event_id":"cut \xc3']
    assert ledger.verify().ok
    ledger.store.events.write_bytes(changed := ledger.store.events.read_bytes().replace(b"Two", b"Six"))
    assert run("ledger", "ingest", "--text", "Three", "--store", tmp_path / "store").status == 1
    assert ledger.store.events.read_bytes() == changed


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"text": " "}', "empty"),
        ('{"text": "x", "metadata": {"a": NaN}}', "JSON"),
        ('{"text": "\\ud800"}', "Unicode"),
        ('{"txt": "x"}', 'Did you mean "text"'),
        ('{"text": "x", "scope": "pubic"}', "public"),
        ('{"text": "x", "metadata": {"a": ' + "[" * 200 + "]" * 200 + "}}", "nested"),
        ('["x"]', "one object"),
        ('{"text": "x"', "not one JSON object"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_line_is_named_and_nothing_is_added(line, cause, tmp_path, run):
    (path := tmp_path / "notes.jsonl").write_text(
        f'\ufeff{{"Kind": "a", "Text": "Fine"}}\r\n\n{line}\n', encoding="utf-8"
    )
    ran = run("ledger", "ingest", "--jsonl", path)
    assert (ran.status, "line 3" in ran.err, cause in ran.err) == (2, True, True)
    assert events_of(Ledger()) == []


def test_number_keys_become_text_and_a_line_hashed_in_another_spelling_fails(tmp_path):
    ledger = signed(tmp_path / "store", "One", metadata={9: 1, 10: 2})
    assert ledger.verify().ok
    body = spelled({"prev_hash": events_of(ledger)[0]["hash"], "size": 1e-05}).replace("1e-05", "0.00001")
    forged = f'{{"hash":"{canonical.sha256(body.encode()).hexdigest()}",{body[1:]}\n'
    ledger.store.events.write_text(ledger.store.events.read_text() + forged)
    assert codes(ledger.verify()) == ["hash_mismatch"]


def test_everything_that_serves_text_fails_closed(recall, run):
    commands = [
        "search retry", "rehydrate --session-id main", "rehydrate --mode resume", "handoff export", "checkpoint",
        "knowledge query --query retry", "knowledge freshness", "knowledge graph timeline", "knowledge truth show",
        "learning review", "vault export --out v", "health", "trust verify", "index rebuild",
    ]  # fmt: skip
    before = contents(recall)
    for name in FAILING:
        for command in commands:
            ran = run("ledger", *command.split(), "--json", "--store", recall / "stores" / name)
            assert (ran.status, json.loads(ran.out)["ok"], "jitter" in ran.out) == (1, False, False), (name, command)
    assert contents(recall) == before
    history = workbench.open(stores=recall / "stores/rechained")
    assert history.sql("select count(*), count(text), bool_or(is_signed) from events").rows() == [(13, 0, False)]
    with pytest.raises(UnverifiedError):
        history.ledger().events()


def test_a_mistyped_store_is_not_created_by_reading_and_ours_is_private(tmp_path, run):
    assert run("ledger", "verify", "--store", tmp_path / "typo").status == 2
    assert not (tmp_path / "typo").exists()
    run("ledger", "ingest", "--text", "Wombat")
    assert run("ledger", "search", "wombat", "--json").json["rows"][0]["is_signed"] is False
    assert [run("ledger", name).status for name in ("verify", "rehydrate", "checkpoint", "verify")] == [1, 1, 0, 0]
    assert not [path for path in (tmp_path / "workbench").rglob("*") if path.stat().st_mode & 0o077]


def test_no_way_in_stores_a_secret(tmp_path, run):
    key, store = "sk-ant-api03-" + "Zq7" * 12, tmp_path / "store"
    (notes := tmp_path / "notes.jsonl").write_text(json.dumps({"text": f"Use {key}", "source": "https://me:Zq7@host"}))
    metadata = json.dumps({"login": [{"password": "it's Zq7 horse"}], "note": f"Try {key}", "subject": "Keys"})
    for way in (
        ["ingest", "--text", f"Use {key}", "--metadata", metadata],
        ["ingest", "--jsonl", notes],
        ["sources", "ingest", "--type", "email", "--text", key, "--title", key],
    ):
        assert "stored as [secret]" in run("ledger", *way, "--store", store).err
    run("ledger", "external", "ingest", "--text", key, "--store", store)
    first = events_of(ledger := Ledger(store))[0]
    assert (first["text"], first["hash"], ledger.checkpoint().event_count) == ("Use [secret]", hash_of(first), 3)
    assert first["metadata"] == {"login": [{"password": "[secret]"}], "note": "Try [secret]", "subject": "Keys"}
    assert "Zq7" not in str(contents(store))

    text, metadata = "Set MAX_TOKEN=200000", {"MAX_TOKEN": 200000, "api_key": "${API_KEY}"}
    assert not run("ledger", "ingest", "--text", text, "--metadata", json.dumps(metadata), "--store", store).err
    run("ledger", "ingest", "--text", "PIN=4821", "--metadata", '{"password": 123456}', "--store", store)
    stored = [(one["text"], one["metadata"]) for one in events_of(ledger)[-2:]]
    assert stored == [(text, metadata), ("PIN=[secret]", {"password": "[secret]"})]


def test_standard_input_is_added_whole_or_refused_past_its_limit(run, monkeypatch):
    monkeypatch.setattr("workbench.cli.ledger.writing.MAX_PIPED_BYTES", 100)
    for lines, status in ((2, 0), (20, 2)):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b'{"text": "Hi"}\n' * lines)))
        assert (run("ledger", "ingest", "--jsonl", "-").status, len(events_of(Ledger()))) == (status, 2)


def test_a_search_refuses_any_change_to_events_that_have_passed_before(tmp_path):
    ledger = signed(tmp_path / "store", "The café is open", "The heron nests")
    sound, events = ledger.store.events.read_bytes(), events_of(ledger)
    assert [ledger.search(words)["total"] for words in ("the", "cafe", "heron nest*", "her")] == [2, 1, 1, 0]
    events[0]["text"] = "The cafe is shut"
    for change in (
        lambda: rewrite(ledger, events),
        lambda: rewrite(ledger, events, rechain=True),
        lambda: ledger.store.events.write_bytes(sound.replace(b"}\n", b',"text":"shut"}\n', 1)),
    ):
        change()
        with pytest.raises(UnverifiedError):
            ledger.search("shut")

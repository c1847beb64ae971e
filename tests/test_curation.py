"""Changes to real stores: valid for their owners, whole or absent, and exactly as reviewed."""

import errno
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from conftest import contents
from remembering import instructions, memory_store, sqlite

import workbench
from workbench import memory
from workbench.memory import hrr, writing

HERMES = Path(sys.prefix) / "hermes-agent"
SEARCH_WITH_HERMES = """
import json, sys
from plugins.memory.holographic.retrieval import FactRetriever
from plugins.memory.holographic.store import MemoryStore

store = MemoryStore(sys.argv[1])
found = {text: sorted(fact["fact_id"] for fact in store.search_facts(text, min_trust=0)) for text in sys.argv[2:]}
found["probe"] = bool(FactRetriever(store).probe("Harbor Console", category="project"))
banks = "select bank_name, fact_count, hex(vector) from memory_banks where bank_name != 'cat:general' order by 1"
before = list(map(tuple, store._conn.execute(banks)))
for name, *_ in before:
    store._rebuild_bank(name.removeprefix("cat:"))
print(json.dumps(found | {"banks": [before, list(map(tuple, store._conn.execute(banks)))]}))
"""


def assert_valid(path):
    assert sqlite(path, "pragma integrity_check") == [("ok",)]
    assert sqlite(path, "pragma foreign_key_check") == []
    for (index,) in sqlite(path, "select name from sqlite_master where sql like 'create virtual table%'"):
        sqlite(path, f"insert into {index} ({index}, rank) values ('integrity-check', 1)")


def fact_ids(path, table="memory_facts"):
    return {fact_id for (fact_id,) in sqlite(path, f"select fact_id from {table}")}


def test_apply_deletes_exactly_the_plan_and_tells_tracedecay(sample_store, run):
    path = sample_store("tracedecay/v14") / "tracedecay.db"
    before, entries = fact_ids(path), sqlite(path, "select max(id) from memory_oplog")[0][0]
    planned = {action["fact_id"] for action in run("memory", "plan", "--store", path, "--json").json["actions"]}
    sqlite(path, "insert into memory_facts (content) values ('Use uv.')")  # A duplicate that nobody has reviewed.

    assert run("memory", "apply").status == 2  # There is no terminal to confirm in.
    rows = run("memory", "apply", "--yes", "--json").json["rows"]

    assert [row["status"] for row in rows] == ["done"] * 5
    assert fact_ids(path) == before - planned | {203}
    assert_valid(path)
    logged = sqlite(path, "select op, fact_id, detail_json from memory_oplog where id > ?", entries)
    assert {(op, fact_id) for op, fact_id, _ in logged} == {
        ("curate_apply", None),
        *(("remove", one) for one in planned),
    }
    assert json.loads(logged[-1][2]) == {"mode": "similarity_dedup", "deleted": 5, "skipped": 0}
    dirty = {name for (name,) in sqlite(path, "select bank_name from memory_bank_dirty")}
    assert dirty >= {"all", "tool", "project", "decision", "user_pref", "general"}
    assert "there is no fact" in run("memory", "apply", "--yes").err


def test_hermes_itself_searches_its_curated_store_and_agrees_with_the_banks(sample_store, run):
    if not HERMES.exists():
        pytest.skip("hermes-agent is not installed; `make test` installs it")
    path = sample_store("hermes") / "memory_store.db"
    run("memory", "plan", "--store", path)
    assert run("memory", "apply", "--yes").status == 0
    merge = ["merge", 151, 112, "--text", 'The "Edge Gateway" timeout is 45 seconds']
    assert run("memory", *merge, "--store", path, "--yes").status == 0
    assert_valid(path)
    assert sqlite(path, "select * from fact_entities where fact_id not in (select fact_id from facts)") == []

    command = [sys.executable, "-c", SEARCH_WITH_HERMES, path, "timeout", "refund", "pnpm", "Edge"]
    found = json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(HERMES)}))

    assert [found[text] for text in ("timeout", "refund", "Edge", "probe")] == [[151], [142, 179], [151], True]
    assert len({5, 13} & set(found["pnpm"])) == 1
    for ours, theirs in zip(*found["banks"], strict=True):
        assert ours[:2] == theirs[:2]
        assert memory.similarity(*(np.frombuffer(bytes.fromhex(one[2])) for one in (ours, theirs))) > 1 - 1e-9


@pytest.mark.parametrize(
    "change",
    [
        "update memory_facts set content = 'Pin no versions' where fact_id = 1",
        "update memory_facts set content = 'Pin no versions' where fact_id = 2",
        "update memory_facts set trust_score = 1 where fact_id = 2",
        "delete from memory_facts where fact_id = 1",
    ],
)
def test_a_plan_whose_facts_have_changed_is_refused_whole(change, home, run):
    path = memory_store(home, "Pin versions", "Pin versions.", "Tag releases", "Tag releases.")
    run("memory", "plan")
    sqlite(path, change)
    before = path.read_bytes()

    ran = run("memory", "apply", "--yes")

    assert (ran.status, path.read_bytes()) == (1, before)
    assert "Plan again" in ran.err


def test_a_recall_since_the_review_stops_nothing_and_tags_are_kept(home, run, tmp_path):
    path = memory_store(
        home, "Pin versions", ("Pin versions.", {"tags": '["ci"]'}), ("pin versions", {"tags": '["ci", "é, ü"]'})
    )
    run("memory", "plan", "--out", tmp_path / "mine.json")
    sqlite(path, "update memory_facts set retrieval_count = 9")
    assert run("memory", "apply", tmp_path / "mine.json", "--yes").status == 0
    assert sqlite(path, "select fact_id, tags from memory_facts") == [(1, '["ci","é, ü"]')]


def test_an_edited_plan_cannot_delete_both_of_a_pair(home, run, tmp_path):
    path = memory_store(home, "Pin versions", "Pin versions.")
    plan = run("memory", "plan", "--json").json
    (one,) = plan["actions"]
    turned = {"fact_id": 1, "duplicate_of": 2, "digest": one["kept_digest"], "kept_digest": one["digest"]}
    (tmp_path / "p.json").write_text(json.dumps(plan | {"actions": [one, one | turned]}), encoding="utf-16")
    assert (run("memory", "apply", tmp_path / "p.json", "--yes").status, fact_ids(path)) == (1, {1, 2})


def test_a_plan_is_not_applied_to_another_store_than_the_one_named(home, run, tmp_path):
    path = memory_store(home, "Pin versions", "Pin versions.")
    run("memory", "plan")
    copy = shutil.copy(path, tmp_path / "copy.db")
    assert run("memory", "apply", "--store", copy, "--yes").status == 2
    assert fact_ids(path) == fact_ids(copy) == {1, 2}


@pytest.mark.parametrize(("answer", "left"), [("y", {1}), ("", {1, 2})])
def test_a_terminal_is_shown_the_text_and_asked(answer, left, home):
    path = memory_store(home, "Pin versions", "Tag \x1b[2J releases")
    ours, theirs = os.openpty()
    os.write(ours, f"{answer}\n".encode())
    command = [sys.executable, "-m", "workbench", "memory", "delete", "2"]
    ran = subprocess.run(command, stdin=theirs, capture_output=True, text=True, check=False)
    os.close(ours)
    os.close(theirs)
    assert (r"Tag \x1b[2J releases" in ran.stdout, fact_ids(path)) == (True, left)


def test_each_explicit_operation_has_its_own_result(home):
    path = memory_store(home, *(f"Fact {number}" for number in range(1, 13)))
    memories = workbench.open().memory

    outcomes = memories.delete([3, 99, 3]) + memories.delete("12")
    outcomes += memories.merge(1, [2, 1]) + memories.merge(1, 2, "Fact 4") + memories.merge(1, 2, "token=abc123def456")
    outcomes += memories.merge(5, [6, 7], "Fact 7")

    assert [one.detail or one.status for one in outcomes] == [
        "done", "there is no fact 99", "there is no fact 3", "done", "it names a fact twice",
        "another fact has that text already", "the new text holds what looks like a secret", "done",
    ]  # fmt: skip
    assert fact_ids(path) == {1, 2, 4, 5, 8, 9, 10, 11}
    assert memories.activity()[::-1] == outcomes
    assert_valid(path)


@pytest.mark.parametrize(("version", "size"), [("v14", 16392), ("v18", 8200)])
def test_a_merge_encodes_the_new_text_in_the_stores_precision(version, size, sample_store):
    path = sample_store(f"tracedecay/{version}") / "tracedecay.db"
    text = "The timeout of the Edge Gateway is 45 seconds"

    workbench.open(stores=path).memory.merge(151, 112, text)

    ((blob,),) = sqlite(path, "select hrr_vector from memory_facts where fact_id = 151")
    assert len(blob) == size
    assert np.allclose(hrr.from_blob(blob, "real"), memory.tracedecay_vector(text, ["Edge Gateway"]), atol=1e-8)
    assert sqlite(path, "select rowid from memory_facts_fts('timeout')") == [(151,)]
    assert_valid(path)


def test_a_merge_moves_relations_to_the_fact_that_stays(sample_store):
    path = sample_store("tracedecay/v18") / "tracedecay.db"
    sqlite(path, "delete from memory_fact_relations")
    for ends in ((112, 151), (112, 45), (85, 112), (151, 45)):
        sqlite(path, "insert into memory_fact_relations values (?, ?, 'supports', 1, 'manual', '{}', 0, 0)", *ends)
    workbench.open(stores=path).memory.merge(151, 112)
    assert sqlite(path, "select source_fact_id, target_fact_id from memory_fact_relations order by 1") == [
        (85, 151),
        (151, 45),
    ]


@pytest.mark.parametrize("operation", [["delete", 202], ["merge", 5, 202], ["merge", 202, 5, "--text", "Ask for it"]])
@pytest.mark.parametrize("kind", ["tracedecay", "hermes"])
def test_a_deleted_secret_leaves_no_byte_behind(kind, operation, sample_store, home, tmp_path, run):
    """It is one that the mask does not know, it was rewritten once, and its owner has the store open."""
    if kind == "hermes":
        path, prefix = sample_store("hermes", tmp_path / "all") / "memory_store.db", ""
        (home / ".hermes").mkdir()
        path = path.rename(home / ".hermes" / path.name)
        entity = "insert into entities (entity_id, name) values (900, 'xylophonezebra')"
    else:
        path, prefix = sample_store("tracedecay/v14", tmp_path / ".tracedecay") / "tracedecay.db", "memory_"
        entity = "insert into memory_entities (entity_id, name, normalized_name) values (900, 'xylophonezebra', 'x')"
        sqlite(path, "delete from nodes where rowid = 3")
    with closing(sqlite3.connect(path, isolation_level=None)) as owner:
        owner.executescript(f"""
            pragma journal_mode = wal;
            pragma secure_delete = off;
            insert into {prefix}facts (fact_id, content) values (202, 'Say xylophonezebra {"and so on " * 900}');
            update {prefix}facts set content = 'Use pnpm for installing web xylophonezebra' where fact_id = 202;
            {entity};
            insert into {prefix}fact_entities values (202, 900);
        """)
        assert "xylophonezebra" in run("sql", "from facts, entities where fact_id = '202' and entity_id = '900'").out
        assert "xylophonezebra" in run("memory", "plan", "--json").out

        command = [sys.executable, "-m", "workbench", "memory", *map(str, operation), "--yes", "--json"]
        (row,) = json.loads(subprocess.check_output(command))["rows"]

        assert (row["status"], row["detail"]) == ("done", None)
        assert [file for file, content in contents(tmp_path).items() if b"xylophonezebra" in content] == []
    assert not list((tmp_path / "workbench").rglob("stores/*/*.parquet"))
    assert_valid(path)


def test_a_reader_that_holds_the_old_pages_is_reported(home, monkeypatch):
    monkeypatch.setattr(writing, "_LOCK_WAIT_SECONDS", 0.1)
    path = memory_store(home, "Pin versions", "Tag releases")
    with closing(sqlite3.connect(path, isolation_level=None)) as owner:
        owner.executescript("pragma journal_mode = wal; begin immediate;")
        (locked,) = workbench.open().memory.delete(2)
        owner.execute("commit")
        owner.executescript("begin; select * from memory_facts;")
        (held,) = workbench.open().memory.delete(2)
    assert (locked.status, "locked" in locked.detail) == ("refused", True)
    assert (held.status, "traces of the text may remain" in held.detail) == ("done", True)


@pytest.mark.parametrize(
    "change", ["pragma user_version = 13", "pragma user_version = 19", "create table memory_v2_x (a)"]
)
def test_a_generation_that_cannot_be_written_safely_is_refused(change, home, run):
    sqlite(path := memory_store(home, "Pin versions", "Pin versions."), change)
    before = path.read_bytes()
    run("memory", "plan")
    ran = run("memory", "apply", "--yes")
    assert (ran.status, "cannot be written safely" in ran.out, path.read_bytes()) == (1, True, before)


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_a_kill_leaves_each_operation_whole_or_absent(journal, home, tmp_path, run):
    facts = [(f"Rule {number} holds{end}", {"entities": [str(number)]}) for number in range(600) for end in ("", ".")]
    sqlite(path := memory_store(home, *facts), f"pragma journal_mode = {journal}")
    run("memory", "plan")
    original, log = path.read_bytes(), Path(f"{path}-{'wal' if journal == 'wal' else 'journal'}")
    for delay in (0, 0.01, 0.03, 0.1):
        path.write_bytes(original)
        command = [sys.executable, "-m", "workbench", "memory", "apply", "--yes"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as applying:
            while applying.poll() is None and not (log.exists() and log.stat().st_size):
                time.sleep(0.001)
            time.sleep(delay)
            applying.kill()

        counts = [
            sqlite(path, f"select count(*) from memory_{table}")[0][0] for table in ("facts", "fact_entities", "oplog")
        ]
        assert counts in ([1200, 1200, 0], [600, 600, 601])
        assert_valid(path)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("# A\n- One\n- Two\n- One.\n- Three\n", "# A\n- One\n- Two\n- Three\n"),
        ("\ufeff- Über\r\n- Two\r\n- Über", "\ufeff- Über\r\n- Two\r\n"),
        ("A long\nrule.\n\nAnother one.\n\nA\nlong rule.\n\n# B\n", "A long\nrule.\n\nAnother one.\n\n# B\n"),
        ("- Top\n  - One\n  - One\n- Two\x0c\n", "- Top\n  - One\n- Two\x0c\n"),
    ],
)
def test_markdown_gets_a_patch_that_the_patch_program_applies(before, after, tmp_path, run):
    path = instructions(tmp_path, before)
    run("memory", "plan")

    (patch,) = run("memory", "apply", "--yes", "--json").json["patches"]

    assert path.read_bytes().decode() == before
    subprocess.run(["patch", "--binary", path, patch["file"]], check=True)
    assert path.read_bytes().decode() == after
    assert run("memory", "plan", "--json").json["actions"] == []
    assert not Path(patch["file"]).exists()


def test_deletes_from_one_markdown_file_add_up_in_its_patch(tmp_path, run):
    path = instructions(tmp_path, "- One\n- Two\n- Three\n- Four\n")
    run("memory", "delete", 1, "--yes")
    assert run("memory", "merge", 1, 2, "--yes").status == 1
    (patch,) = run("memory", "delete", 3, "--yes", "--json").json["patches"]
    subprocess.run(["patch", "--binary", path, patch["file"]], check=True)
    assert path.read_text() == "- Two\n- Four\n"


def test_a_plan_replaces_no_other_file(home, tmp_path, run):
    memory_store(home, "Pin versions")
    path = instructions(tmp_path, "Mine", "notes.md")
    assert (run("memory", "plan", "--out", path).status, path.read_text()) == (2, "Mine")


def test_a_few_vectors_of_another_size_do_not_decide_a_hermes_bank(sample_store):
    path = sample_store("hermes") / "memory_store.db"
    sqlite(path, "update facts set hrr_vector = substr(hrr_vector, 1, 4096) where fact_id in (1, 201)")
    memories = workbench.open(stores=path).memory
    assert memories.similar(stored_only=True).facts == 199
    memories.delete(5)
    assert sqlite(path, "select dim, fact_count >= 37 from memory_banks where bank_name = 'cat:tool'") == [(1024, 1)]


def test_facts_that_the_store_says_contradict_each_other_both_stay(sample_store):
    path = sample_store("tracedecay/v18") / "tracedecay.db"
    sqlite(path, "insert into memory_facts (fact_id, content) values (300, 'Pin it'), (301, 'Pin it.')")
    sqlite(path, "insert into memory_fact_relations values (300, 301, 'contradicts', 1, 'manual', '{}', 0, 0)")
    assert workbench.open(stores=path).memory.plan().actions == []


def test_with_several_stores_a_delete_must_name_one(home, tmp_path, run):
    path = memory_store(home, "Pin versions")
    instructions(tmp_path, "Tag releases")
    assert "Say which memory store" in run("memory", "delete", 1, "--yes").err
    assert (run("memory", "delete", 1, "--yes", "--in", path).status, fact_ids(path)) == (0, set())


@pytest.mark.skipif(sys.platform == "win32", reason="It has no limit on a file's size.")
@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_a_store_that_finds_no_room_stays_as_it_was(journal, home, run):
    import resource

    facts = [f"Rule {number} holds{end}" for number in range(30) for end in ("", ".")]
    sqlite(path := memory_store(home, *facts), f"pragma journal_mode = {journal}")
    run("memory", "plan")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, limits[1]))
    try:
        ran = run("memory", "apply", "--yes")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (ran.status, "cannot be written" in ran.out + ran.err, len(fact_ids(path))) == (1, True, 60)
    assert_valid(path)
    assert (run("memory", "apply", "--yes").status, len(fact_ids(path))) == (0, 30)


def test_a_full_workbench_folder_does_not_hide_a_change_that_was_made(home, tmp_path, run, monkeypatch):
    path = memory_store(home, "The heron nests", "The heron nests.")
    run("memory", "plan")

    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", no_room)
    monkeypatch.setattr("workbench.memory.curation.private_file", no_room)
    ran = run("memory", "apply", "--yes")
    assert (ran.status, "not signed" in ran.err, len(fact_ids(path))) == (0, True, 1)
    assert "heron" not in str(contents(tmp_path / "workbench/memory"))

"""What is forgotten is in no file, and does not come back."""

import json
import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import duckdb
import pytest
from agent_fixtures import all_fixtures
from conftest import notebook_page
from stories import story
from transcripts import Claude

import workbench
from workbench.archive import clock, erasing

WORD = "xylophonezebra"


def holders(folder, word=WORD):
    """The files that hold a word, compressed or not."""

    def text_of(path):
        if path.suffix != ".parquet":
            return path.read_bytes().decode("latin-1")
        return repr(duckdb.sql("from read_parquet(?)", params=[str(path)]).to_arrow_table().to_pydict())

    return [path for path in (folder / "workbench").rglob("*") if path.is_file() and word in text_of(path)]


def private(name="s1", **options):
    session = Claude(name, **options).user(f"Tell {WORD}").reply(f"{name}a", {"type": "thinking", "thinking": WORD})
    return session.call(f"{name}b", "Write", {"file_path": f"/{WORD}", "content": WORD}, WORD).reply(f"{name}c", WORD)


def use_everything(run):
    for command in (["sync"], ["cost", "--by", "session"], ["sessions"], ["secrets"], ["search", "--exact", "a"]):
        assert run(*command).status == 0
    notebook_page("context")


def test_a_forgotten_session_its_subagents_and_its_copies_are_in_no_file(home, tmp_path, run):
    (session := private()).write(home)
    Claude(agent="sub").user(WORD).reply("s", f"{WORD} password=Zq7Zq7Zq7").write(home)
    session.fork("s2").user("Kept in the fork").reply("f").write(home)
    Claude("s3").user("Kept apart").reply("k").write(home)
    use_everything(run)
    run("session", "s1", "--label", WORD)
    notebook = {"metadata": {}, "cells": [{"source": "mine", "outputs": [{"text": WORD}]}]}
    (tmp_path / "workbench/notebooks").mkdir()
    (tmp_path / "workbench/notebooks/mine.ipynb").write_text(json.dumps(notebook))
    cost = run("cost", "--json").json

    assert [len(run("forget", "s1", "--dry-run", "--json").json["rows"]), run("forget", "s1").status] == [2, 2]
    assert len(holders(tmp_path)) > 5
    assert run("forget", "s1", "--yes").status == 0
    assert holders(tmp_path) == []

    # The files are read again whole, and one more fork appears.
    for path in list(home.rglob("*.jsonl")):
        path.write_bytes(b"\n" + path.read_bytes())
    session.fork("s4").write(home)
    use_everything(run)
    assert holders(tmp_path) == []
    assert run("search", WORD, "--json").json["total"] == 0
    assert run("search", "kept", "--json").json["total"] == 2
    assert run("cost", "--json").json == cost
    assert "mine" in (tmp_path / "workbench/notebooks/mine.ipynb").read_text()


def test_what_a_session_says_after_it_was_forgotten_is_archived(home, rows, run):
    (session := private()).write(home)
    run("forget", "s1", "--yes")
    session.now = datetime.now(UTC) + timedelta(minutes=1)
    session.user("Later").call("n", "Read", {"file_path": "x"}, "new")
    assert rows("select text from messages where text is not null", session) == [("Later",)]
    assert rows("select name, output from tool_calls") == [("Read", "new")]


def test_forgetting_a_fork_leaves_the_original(home, run):
    (session := private()).write(home)
    session.fork("s2").user("Only here").write(home)
    run("forget", "s2", "--yes")
    assert [run("search", text, "--json").json["total"] for text in (WORD, "only")] == [5, 0]


@pytest.mark.parametrize(("old", "new"), [("a", "b"), ("b", "a")])
@pytest.mark.parametrize("how", ["retention", "before", "keep-shared"])
def test_a_session_that_is_spared_keeps_what_it_shares(old, new, how, home, rows, run, configure):
    fork = (session := Claude(old).user("Opening").reply("r", "Answer")).fork(new)
    fork.now = datetime.now(UTC)
    session.user(WORD).write(home)
    fork.user("Still going").write(home)
    configure("retention_days = 30" * (how == "retention"))
    commands = {
        "before": ["forget", "--before", "2026-12-01", "-y"],
        "keep-shared": ["forget", old, "--keep-shared", "-y"],
    }

    assert run(*commands.get(how, ["sync"])).status == 0

    texts = rows("select session_id, text from messages order by ordinal")
    assert texts == [(f"claude:{new}", text) for text in ("Opening", "Answer", "Still going")]


def test_the_preview_and_the_reader_name_the_session_that_shares_an_opening(home, run):
    (session := Claude("a").user("Opening").reply("r")).write(home)
    session.fork("b").user("Own").write(home)
    run("session", "b", "--star")
    assert "claude:b, which has a star, label or pin, LOSES 2 messages" in run("forget", "a", "--dry-run").out
    assert "claude:a keeps 2 messages" in run("forget", "b", "--dry-run").out
    assert "Opening: 2 messages, shown in claude:a" in run("session", "b").out


def test_a_summary_line_that_names_no_message_goes_too(home, tmp_path, run):
    (session := private()).lines.insert(0, {"type": "summary", "summary": WORD, "leafUuid": "of-no-message"})
    session.write(home)
    run("forget", "s1", "--yes")
    for path in home.rglob("*.jsonl"):
        path.write_bytes(b"\n" + path.read_bytes())
    run("sync")
    assert holders(tmp_path) == []


def test_usage_goes_only_when_asked_and_does_not_move_to_a_fork(home, rows, run):
    (session := private()).write(home)
    session.fork("s2").reply("own").write(home)
    run("cost")
    run("forget", "s1", "--usage", "--yes")
    for path in home.rglob("*.jsonl"):
        path.write_bytes(b"\n" + path.read_bytes())
    assert rows("select session_id, requests from sessions") == [("claude:s2", 1)]
    assert run("cost", "--json").json["totals"]["requests"] == 1


def test_by_project_and_by_date(home, rows, run):
    old = datetime(2026, 1, 1, tzinfo=UTC)
    for session in (private("a", start=old), private("b", cwd="/code/shop"), private("c"), private("d", start=old)):
        session.write(home)
    Claude("d", agent="late").user("It went on").write(home)
    run("forget", "--before", "2026-07-01", "--yes")
    run("forget", "--project", "shop", "--yes")
    assert rows("select distinct session_id from messages order by 1") == [
        ("claude:c",),
        ("claude:d",),
        ("claude:d:late",),
    ]
    assert [run("forget", *more, "--yes").status for more in ([], ["--project", "shp"], ["zz"], ["c", "--demo"])] == [
        2
    ] * 4


def test_retention_is_off_by_default_and_spares_the_starred_and_the_active(home, rows, run, configure):
    for session in (private("old"), private("starred"), private("active", start=datetime.now(UTC))):
        session.write(home)
    run("session", "starred", "--star")
    run("sync")
    assert len(rows("select distinct session_id from messages")) == 3
    configure("retention_days = 30")
    assert "1 session" in run("sync").err
    assert rows("select distinct session_id from messages order by 1") == [("claude:active",), ("claude:starred",)]


def test_retention_believes_a_leap_of_the_clock_only_once_it_has_held(home, rows, run, configure, monkeypatch):
    private(start=(now := datetime.now(UTC))).write(home)
    configure("retention_days = 30")
    for days, sessions in [(0, 1), (400, 1), (402, 1), (1, 1), (404, 1), (407, 0)]:
        monkeypatch.setattr(clock, "time", SimpleNamespace(time=lambda days=days: now.timestamp() + days * 86_400))
        run("sync", "--no-index")
        assert rows("select count(distinct session_id) from messages") == [(sessions,)], days


def test_a_forget_that_was_cut_short_is_finished_by_the_next_sync(home, tmp_path, run, monkeypatch):
    private().write(home)
    use_everything(run)
    with monkeypatch.context() as patch:
        patch.setattr(erasing, "_sift", lambda *_: os.kill(os.getpid(), 2))
        assert run("forget", "s1", "--yes").status == 130
    assert holders(tmp_path)
    run("cost")
    assert holders(tmp_path) == []


def test_an_lcm_sessions_summaries_and_copies_go_too(sample_store, home, tmp_path, run):
    folder = sample_store("hermes", home / ".hermes")
    with closing(sqlite3.connect(folder / "lcm.db")) as store, store:
        for table, column in (("summary_nodes", "summary"), ("messages", "content")):
            store.execute(f"update {table} set {column} = ? where session_id like '%ferry2'", (WORD,))
    use_everything(run)
    run("forget", "20260605_080000_ferry2", "--yes")
    use_everything(run)
    assert holders(tmp_path) == []
    assert workbench.open().sql("select count(*) from summaries").item() == 38


@pytest.mark.parametrize(
    "fixture", [one for one in all_fixtures() if one.reader != "export"], ids=lambda one: one.reader
)
def test_every_readers_text_is_erased_and_stays_so(fixture, home, tmp_path):
    session = story()
    for turn in session.turns:
        turn.prompt = turn.reply = turn.thinking = turn.result = WORD
    fixture.write(home, session)
    sessions = workbench.open().sessions
    assert holders(tmp_path)
    sessions.forget(sessions.to_forget(before="2999-01-01"))
    with closing(sqlite3.connect(tmp_path / "workbench/archive/catalog.sqlite")) as catalog, catalog:
        catalog.executescript("delete from sources; delete from positions")
    assert workbench.open().sql("select count(*) from messages").item() == 0
    assert holders(tmp_path) == []

import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transcripts import Claude, Codex, encode

import workbench
from workbench.archive import jobs, upkeep
from workbench.archive.segments import SegmentWriter, last_job_number
from workbench.archive.tombstones import Sieve
from workbench.discovery.registry import READERS
from workbench.readers import jsonl
from workbench.readers.agents.claude import usage
from workbench.readers.contract import Position, Root, Source

INPUTS = "select input_tokens from requests order by 1"


def replies(*sizes):
    session = Claude()
    for size in sizes:
        session.reply(f"m{size}", tokens=(size, 1, 0, 0))
    return session


def test_a_half_written_line_is_completed_later(home, rows):
    path = replies(1, 2).write(home)
    whole = path.read_bytes()
    for end, expected in [(-40, [(1,)]), (-1, [(1,), (2,)]), (len(whole), [(1,), (2,)])]:
        path.write_bytes(whole[:end])
        assert rows(INPUTS) == expected
        assert rows("select bad_lines from sources") == [(0,)]


def test_only_the_new_lines_of_a_grown_file_are_stored(rows):
    rows(INPUTS, replies(1, 2))
    assert rows("select count(*) from archived.parts", replies(1, 2, 3)) == [(3,)]


def test_a_rewrite_is_noticed_even_with_the_same_size_and_time_and_removes_nothing(home, rows):
    path = replies(*range(10, 60)).write(home)
    before = path.stat()
    rows(INPUTS)

    replies(*range(10, 35), 99, *range(36, 60)).write(home)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert rows(INPUTS) == [(size,) for size in [*range(10, 60), 99]]
    assert rows("select count(*) from requests", replies(7)) == [(52,)]


def test_a_deleted_transcript_stays_with_its_text(home, rows):
    path = replies(1).write(home)
    rows(INPUTS)
    path.unlink()
    assert rows("select text, is_present from messages, sources") == [("Done.", False)]


def test_bad_lines_are_reported_with_file_and_line_and_the_rest_is_read(home, run):
    session = replies(1, 2, 3, 4)
    first, second, third, fourth = session.lines
    third["message"]["usage"]["output_tokens"] = "many"
    fourth |= {"gitBranch": {"odd": 1}, "timestamp": "2026-07-01T10:00:00"}
    session.lines = [first, b"\n[]\n", b'{"type": "user", "cut' + encode([second]), third, fourth, {"type": "novel"}]
    session.lines.append(b'{"a":' * 100_000 + b"\n")
    path = session.write(home)

    ran = run("cost", "--json")

    assert ran.json["totals"]["input_tokens"] == 10
    assert ran.err.splitlines() == [
        f"{path}:4: not valid JSON; 1 whole record recovered",
        f"{path}:5: unreadable value at message.usage.output_tokens; the rest was read",
        f"{path}:8: nested too deeply; 0 whole records recovered",
    ]
    doctor = run("doctor", "--json").json
    assert [(problem["path"], problem["line"]) for problem in doctor["problems"]] == [(str(path), n) for n in (4, 5, 8)]
    assert (doctor["readers"][0]["bad_lines"], doctor["readers"][0]["unknown_records"]) == (3, 1)


def test_a_line_past_the_limit_is_skipped_by_name(monkeypatch, rows):
    monkeypatch.setattr(jsonl, "MAX_LINE_BYTES", 2**20)
    session = replies(1).user("x" * 3 * 2**20).reply("m2", tokens=(2, 1, 0, 0))
    assert rows("select input_tokens, source_line from requests order by 1", session) == [(1, 1), (2, 3)]
    assert rows("select problems from sources") == [([{"line": 2, "cause": "longer than 1 MiB; skipped"}],)]


def paths_in(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else []
    return [inner for key, child in children for inner in [(*path, key), *paths_in(child, (*path, key))]]


ODD_VALUES = st.sampled_from(
    [None, True, -1, 2**70, 1.5, "", "\ud800", "0000-00-00", [], [None], [[1]], {}, {"a": None}]
)


@settings(max_examples=300)
@given(data=st.data())
def test_an_odd_value_in_any_field_never_stops_a_file(data, tmp_path_factory):

    patch = "*** Begin Patch\n*** Add File: a\n+x\n*** End Patch"
    thread = Codex(forked_from_id="p").turn("a").item("custom_tool_call", name="apply_patch", call_id="c", input=patch)
    thread.add(
        "event_msg", type="patch_apply_end", call_id="c", exit_code=0, changes={"a": {"type": "add", "content": "x"}}
    )
    thread.item("function_call_output", call_id="c", output=[{"text": "ok"}]).record("r1")
    session = (
        Claude().user("Hi").call("m1", "Edit", {"file_path": "a"}, details={"structuredPatch": [{"lines": ["+"]}]})
    )
    agent, transcript = data.draw(st.sampled_from([("claude", session), ("codex", thread)]))
    *steps, last = data.draw(st.sampled_from([path for path in paths_in(transcript.lines) if len(path) > 1]))
    holder = transcript.lines
    for step in steps:
        holder = holder[step]
    holder[last] = data.draw(ODD_VALUES)
    session.reply("last", tokens=(77, 1, 0, 0)), thread.record("last", 77)
    folder = tmp_path_factory.mktemp("odd")
    path = str(transcript.write(folder))

    for layer in ("text", "usage"):
        writer = SegmentWriter(folder, layer, last_job_number(folder, layer), Sieve([], layer))
        source = Source(path, path, 0, 0, "", Root(agent, ""))
        list(READERS[agent].read(source, Position(), writer.rows))
        inputs = [request.input_tokens for request in writer.rows.requests]
        writer.attribute_to(source, READERS[agent])
        writer.flush()
    assert 77 in inputs


def test_one_bad_source_never_stops_the_rest(home, run):
    replies(1).write(home)
    broken = Codex().write(home).rename(home / ".codex/sessions/rollout-broken.jsonl.zst")
    (home / ".codex/state_5.sqlite").write_text(
        "This is no database, though it is long enough to be taken for one. " * 9
    )
    os.mkfifo(home / ".claude/projects/app/pipe.jsonl")

    ran = run("sync", "--json")

    assert [problem.partition(": ")[0] for problem in ran.json["problems"]] == [
        str(broken),
        str(home / ".codex/state_5.sqlite"),
    ]
    assert len(run("doctor", "--json").json["problems"]) == 2
    assert run("cost", "--json").json["totals"]["input_tokens"] == 1


def test_a_readers_fix_reads_the_sources_again_and_its_rows_win(monkeypatch, rows):

    with monkeypatch.context() as faulty:
        right = usage.Request
        faulty.setattr(usage, "Request", lambda *values: right(*values[:6], 999, *values[7:]))
        assert rows("select output_tokens from requests", replies(1)) == [(999,)]
    monkeypatch.setattr(READERS["claude"], "version", READERS["claude"].version + 1)
    assert rows("select output_tokens from requests") == [(1,)]


def test_small_segments_merge_and_the_old_ones_go_after_a_grace_period(home, monkeypatch):
    history = workbench.open()
    on_disk = history.catalog.folder / "segments/requests"
    for count in range(1, upkeep.MERGE_COUNT + 1):
        replies(*range(1, count + 1)).write(home)
        history.sync()
    assert sum(segment.table == "requests" for segment in history.catalog.segments()) == 1
    assert len(list(on_disk.iterdir())) == upkeep.MERGE_COUNT + 1

    monkeypatch.setattr(upkeep, "GRACE_SECONDS", -1)
    Claude("s2").user("Hi").write(home)
    history.sync()
    assert len(list(on_disk.iterdir())) == 1
    assert history.sql(INPUTS).rows() == [(size,) for size in range(1, upkeep.MERGE_COUNT + 1)]


def test_a_file_larger_than_a_flush_is_stored_whole(monkeypatch, rows):
    monkeypatch.setattr(jobs, "_FLUSH_BYTES", {"usage": 1, "text": 1})
    query = "select count(*), sum(input_tokens)::int from requests join messages using (request_id)"
    assert rows(query, replies(*range(1, 1001))) == [(1000, 500_500)]


def test_an_open_history_sees_what_another_process_archives(home, run):
    history = workbench.open()
    history.sql("create view mine as select input_tokens from spend")
    replies(5).write(home)
    run("sync")
    assert history.sql("from mine").rows() == [(5,)]


def test_updating_spend_leaves_the_other_tables_whole(home):
    replies(1).write(home)
    history = workbench.open()
    history.sql("from spend")
    Codex().turn("a").count().write(home)
    history.sync()
    assert history.sql("select count(cost_usd), (select count(cost_usd) from spend) from requests").rows() == [(2, 2)]


def test_usage_reports_leave_the_text_and_say_when_it_is_about_to_be_lost(home, run, monkeypatch):
    monkeypatch.setattr("workbench.archive.sync._MAX_REPORT_TEXT_BYTES", 10)  # Less than that, a report keeps itself.
    path = replies(1).write(home)
    assert run("cost").err == ""
    assert not [segment for segment in workbench.open(sync=False).catalog.segments() if segment.table == "parts"]

    os.utime(path, (time.time() - 25 * 86400,) * 2)
    assert "Run `workbench sync`" in run("cost").err
    run("sync")
    assert run("cost").err == ""


def test_accounts_name_extra_roots_and_a_folder_reached_twice_counts_once(home, configure, monkeypatch, rows):
    replies(1).write(home)
    Claude("s2").reply("w", tokens=(2, 1, 0, 0)).write(home / "job")
    Codex().turn("a").count(3).write(home / "other")
    (home / "alias").symlink_to(home / "job/.claude")
    monkeypatch.setenv("CODEX_HOME", str(home / "other/.codex"))
    configure('[accounts.work]\nclaude = ["~/job/.claude", "~/alias"]')
    query = "select account, input_tokens from requests order by 2"
    assert rows(query) == [("default", 1), ("work", 2), ("default", 3)]
    assert rows("select count(*) from sources") == [(3,)]

    configure('[accounts.Personal]\nclaude = "~/.claude"')
    assert rows(query) == [("Personal", 1), ("work", 2), ("default", 3)]


@pytest.mark.parametrize("store", ["", ".claude", ".claude/projects/app", ".claude/projects/app/s1.jsonl"])
def test_a_store_is_read_alone_and_leaves_the_archive_untouched(store, home, tmp_path, run):
    replies(1).write(home)
    replies(20).write(tmp_path / "elsewhere")
    assert run("cost", "--store", tmp_path / "elsewhere" / store, "--json").json["totals"]["input_tokens"] == 20
    assert not (tmp_path / "workbench").exists()


def test_path_adds_a_projects_own_agent_folders(tmp_path, run):
    replies(20).write(tmp_path / "project")
    assert run("cost", "--path", tmp_path / "project", "--json").json["totals"]["input_tokens"] == 20


def test_our_files_are_private_and_may_lie_in_an_oddly_named_folder(tmp_path, monkeypatch, rows):
    folder = tmp_path / "it's [a] line=1 *"
    monkeypatch.setenv("WORKBENCH_HOME", str(folder))
    rows("from sessions", replies(1))
    assert rows("select requests from sessions", replies(1, 2)) == [(2,)]
    assert {path.stat().st_mode & 0o777 for path in [folder, *folder.rglob("*")]} == {0o600, 0o700}


def test_a_damaged_cache_is_made_again(tmp_path, rows):
    before = rows("from sessions", replies(1))
    for path in (tmp_path / "workbench/archive/cache").iterdir():
        path.write_bytes(path.read_bytes()[:50])
    assert rows("from sessions") == before


def test_a_newer_archive_or_a_lost_catalog_is_refused(rows, run):
    rows(INPUTS, replies(1))
    catalog = Path(os.environ["WORKBENCH_HOME"], "archive/catalog.sqlite")
    with closing(sqlite3.connect(catalog)) as database:
        database.execute("pragma user_version = 99")
    ran = run("cost")
    assert (ran.status, ran.err.count("\n")) == (1, 1)
    assert "format 99" in ran.err

    catalog.unlink()
    assert "is missing" in run("cost").err


def test_an_account_whose_folder_is_wrong_is_reported(configure, run):
    configure('[accounts.work]\nclaude = "~/nope"')
    assert 'the account "work"' in run("cost").err
    assert len(run("doctor", "--json").json["problems"]) == 1

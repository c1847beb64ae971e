import json
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
import pyzstd
from transcripts import START, Codex, usage

TOTALS = "select session_id, requests from sessions order by 1"


def test_messages_are_whole_and_injected_ones_are_not_prompts(rows):
    thread = Codex().say("developer", "Rules").say("user", "<environment_context>x</environment_context>")
    thread.turn("a", "Fix it").item("reasoning", summary=[{"text": "Hmm."}]).say("assistant", "Looking.")
    thread.item("function_call", name="exec_command", call_id="c1", arguments='{"cmd": "ls"}')
    thread.item("function_call_output", call_id="c1", output="a.py").say("assistant", "Done.")
    thread.turn("b", "<div>What is this?</div>")

    assert rows("select role, text, thinking from messages order by ordinal", thread) == [
        ("system", "Rules", None),
        ("system", "<environment_context>x</environment_context>", None),
        ("user", "Fix it", None),
        ("assistant", "Looking.", "Hmm."),
        ("assistant", "Done.", None),
        ("user", "<div>What is this?</div>", None),
    ]


def test_a_calls_outcome_comes_from_its_event_or_else_its_output(rows):
    thread = Codex().turn("a")
    outputs = {
        "header": "Process exited with code 3\nOutput:\nno",
        "old": json.dumps({"output": "fine", "metadata": {"exit_code": 0}}),
        "quoted": "Output:\nExit code: 9",
        "event": "Process running",
    }
    for name, output in outputs.items():
        thread.item("function_call", name=name, call_id=name, arguments="{}")
        thread.item("function_call_output", call_id=name, output=output)
    thread.add("event_msg", type="item_completed", item={"type": "CommandExecution", "id": "event", "exit_code": 1})

    assert rows("select name, is_error, exit_code from tool_calls order by called_at", thread) == [
        ("header", True, 3),
        ("old", False, 0),
        ("quoted", None, None),
        ("event", True, 1),
    ]


def test_edits_come_from_the_event_or_else_the_patch(rows):
    patch = "*** Begin Patch\n*** Add File: a.py\n+x\n+y\n*** Update File: b.py\n*** Move to: c.py\n@@\n-x\n+y\n"
    patch += "*** Delete File: ../d.py\n*** End Patch"
    thread = Codex().turn("a").item("custom_tool_call", name="apply_patch", call_id="c1", input=patch)
    thread.item("custom_tool_call_output", call_id="c1", output="Exit code: 0")
    thread.item("custom_tool_call", name="apply_patch", call_id="c2", input=patch.replace(".py", ".failed"))
    thread.add("event_msg", type="patch_apply_end", call_id="c2", success=False)
    change = {"type": "update", "unified_diff": "--- e\n+++ e\n@@ -1 +1,2 @@\n-x\n+y\n+z\n"}
    thread.add("event_msg", type="patch_apply_end", call_id="inner", success=True, changes={"/code/app/e.py": change})

    assert rows("select path, operation, lines_added, lines_removed from file_edits order by 1", thread) == [
        ("/code/app/a.py", "create", 2, 0),
        ("/code/app/c.py", "move", 1, 1),
        ("/code/app/e.py", "update", 2, 1),
        ("/code/d.py", "delete", 0, None),
    ]


def test_totals_stand_in_for_a_missing_last_usage_and_may_restart(rows):
    thread = Codex().turn("a").count(1000, 0, 10, has_last=False).count(3000, 1000, 20, has_last=False)
    thread.total = (0, 0, 0)
    thread.count(1000, 0, 10).count(0, 0, 0)
    thread.lines.append(thread.lines[-1])

    query = "select input_tokens, cache_read_tokens, output_tokens from requests order by requested_at"
    assert rows(query, thread) == [(1000, 0, 10), (2000, 1000, 20), (1000, 0, 10)]


def test_a_legacy_fork_owns_only_its_own_turns_even_without_its_parent(rows):
    root = Codex("t1").turn("a", "Start").say("assistant", "One").count(1000)
    middle = root.fork("t2").turn("b").count(2000)
    last = middle.fork("t3").turn("c", "Last").count(3000)

    assert rows(TOTALS, root, last) == [("codex:t1", 1), ("codex:t3", 2)]
    assert rows(TOTALS, middle) == [("codex:t1", 1), ("codex:t2", 1), ("codex:t3", 1)]
    assert rows("select text from messages where session_id = 'codex:t3'") == [("Last",)]


def test_siblings_whose_first_requests_are_equal_both_count(rows):
    first, second = (Codex(name, forked_from_id="gone").turn(f"turn-{name}").count(4200) for name in ("t1", "t2"))
    assert rows(TOTALS, first, second) == [("codex:t1", 1), ("codex:t2", 1)]


def test_a_fork_that_copies_only_the_counters_of_recorded_requests_adds_nothing(rows):
    parent = Codex("t1").turn("a").record("r1", 1000).record("r2", 2000)
    fork = parent.fork("t2")
    fork.lines = [line for line in fork.lines if line["type"] != "token_usage_record"]
    assert rows(TOTALS, parent, fork.turn("b").record("r3", 3000)) == [("codex:t1", 2), ("codex:t2", 1)]


def test_a_further_part_that_repeats_the_last_counter_counts_it_once(rows):
    first = Codex("t1").turn("a").count(1000)
    second = Codex("t1", START + timedelta(hours=1), history_base={"thread_id": "t1"})
    second.name = second.name.replace(".jsonl", "_2.jsonl")
    second.turn("b").count(1000).count(2000)
    assert rows("select session_id, sum(input_tokens)::int from requests group by 1", first, second) == [
        ("codex:t1", 3000)
    ]


def test_nested_subagents_roll_up_to_the_root(rows):
    def child(name, parent):
        return Codex(name, source={"subagent": {"thread_spawn": {"parent_thread_id": parent}}}).turn(name).count()

    query = "select session_id, root_session_id from requests order by 1"
    assert rows(query, child("t2", "t1"), child("t3", "t2")) == [("codex:t2", "codex:t1"), ("codex:t3", "codex:t1")]


def test_a_settings_event_without_a_tier_changes_nothing(rows):
    thread = Codex().turn("a")
    for settings in ({"service_tier": "priority"}, {"model": "gpt-5.5"}, {"service_tier": "default"}):
        thread.add("event_msg", type="thread_settings_applied", thread_settings=settings).count()
    assert rows("select tier from requests order by requested_at", thread) == [("fast",), ("fast",), ("standard",)]


def test_a_request_with_no_model_is_unpriced(rows):
    thread = Codex().add("event_msg", type="token_count", info={"last_token_usage": usage(10, 0, 1)})
    assert rows("select model, input_tokens, cost_usd from requests", thread) == [(None, 10, None)]


def test_rollouts_from_before_the_envelope_have_text_and_no_usage(rows):
    thread = Codex()
    thread.lines = [
        {"id": "old", "timestamp": "2025-08-01T10:00:00Z", "git": {"branch": "main"}},
        {"record_type": "state"},
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Hello"}]},
        {"type": "message", "id": "m", "role": "assistant", "content": [{"type": "output_text", "text": "Hi"}]},
    ]
    assert rows("select session_id, role, text from messages order by ordinal", thread) == [
        ("codex:old", "user", "Hello"),
        ("codex:old", "assistant", "Hi"),
    ]
    assert rows("select title, branch, requests, cost_usd from sessions") == [("Hello", "main", 0, None)]


def test_a_rollout_that_is_archived_and_compressed_is_not_stored_again(home, rows):
    path = Codex().turn("a").count().write(home)
    assert rows("select count(*) from requests") == [(1,)]

    moved = home / ".codex/archived_sessions" / f"{path.name}.zst"
    moved.parent.mkdir()
    moved.write_bytes(pyzstd.compress(path.read_bytes()))
    path.unlink()

    assert rows("select path, is_present from sources") == [(str(moved), True)]
    assert rows("select count(*) from archived.requests") == [(1,)]


def test_titles_come_from_the_database_then_the_index_then_the_prompt(home, rows):
    assert rows("select title from sessions", Codex().turn("a", "Fix it")) == [("Fix it",)]

    (home / ".codex/session_index.jsonl").write_text(
        '{"id":"t1","thread_name":"Old"}\n{"id":"t1","thread_name":"Indexed"}\n'
    )
    assert rows("select title from sessions") == [("Indexed",)]

    with closing(sqlite3.connect(home / ".codex/state_5.sqlite", isolation_level=None)) as live:
        live.executescript("pragma journal_mode = wal; create table threads (id, title, name)")
        live.execute("insert into threads values ('t1', 'Titled', null)")
        assert rows("select title from sessions") == [("Titled",)]
        for name in ("A name", "Renamed"):
            live.execute("update threads set name = ?", (name,))
            assert rows("select title from sessions") == [(name,)]
    assert rows("select title from sessions") == [("Renamed",)]
    assert sorted(path.name for path in (home / ".codex").glob("state*")) == ["state_5.sqlite"]


def test_a_real_subagent_does_not_repeat_its_parents_text(samples, monkeypatch, rows):
    monkeypatch.setenv("CODEX_HOME", str(samples / "home/extra/current/.codex"))
    in_child = "semi join (from sessions where parent_session_id is not null) using (session_id)"

    assert rows(f"select text from messages {in_child} where role = 'assistant'") == [("Mock answer 8.",)]
    assert rows("select name, is_error, exit_code from tool_calls order by called_at limit 2") == [
        ("exec_command", True, 3),
        ("apply_patch", False, 0),
    ]
    assert rows("select path, operation, lines_added from file_edits") == [
        ("/home/example-user/demo/notes.txt", "create", 1)
    ]


def test_a_damaged_parent_does_not_make_its_fork_count_twice(rows):
    parent = Codex("t1").turn("a").count(1000).count(2000).count(3000)
    fork = parent.fork("t2").turn("b").count(4000)
    parent.lines[-2] = b'{"timestamp": "2026\n'
    assert rows("select sum(input_tokens)::int from requests", parent, fork) == [(10_000,)]


@pytest.mark.parametrize("turn_id", [None, "its own"])
def test_a_copy_is_known_without_its_turns(turn_id, rows):
    parent = Codex("t1").turn("a").count(1000).count(2000)
    fork = (
        Codex("t2", START + timedelta(hours=1), forked_from_id="t1").turn(turn_id).count(1000).count(2000).count(4000)
    )
    assert rows(TOTALS, parent, fork) == [("codex:t1", 2), ("codex:t2", 1)]


def test_forks_that_make_equal_requests_after_their_copy_both_count(rows):
    parent = Codex("t1").turn("a").count(1000)
    first, second = (parent.fork(name).turn(name).count(2000) for name in ("t2", "t3"))
    assert rows(TOTALS, parent, first, second) == [("codex:t1", 1), ("codex:t2", 1), ("codex:t3", 1)]


def test_a_fork_that_is_rewritten_with_new_times_counts_once(rows):
    parent = Codex("t1").turn("a").count(1000)
    for hours in (1, 2):
        assert rows(TOTALS, parent, parent.fork("t2", hours).turn("b").count(2000)) == [
            ("codex:t1", 1),
            ("codex:t2", 1),
        ]


def test_a_cut_compressed_rollout_is_reported(home, run):
    path = Codex().turn("a").count().write(home)
    cut = path.rename(f"{path}.zst")
    cut.write_bytes(pyzstd.compress(cut.read_bytes())[:-20])
    assert [problem["path"] for problem in run("doctor", "--json").json["problems"]] == [str(cut)]


def test_a_local_model_has_no_list_price(rows):
    thread = Codex(model_provider="lmstudio").turn("a", model="openai/gpt-oss-20b").count(1000, 0, 100)
    assert rows("select region, cost_usd from requests", thread) == [("local", None)]

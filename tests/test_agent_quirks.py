"""The traps of each agent's format. The expected figures are worked out by hand from the story."""

import json
import os
import re
import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
from agent_fixtures import cline, gemini, opencode
from agent_fixtures.story import MODEL, store, write_json, write_lines
from stories import START, story, write

import workbench
from workbench.archive import jobs
from workbench.discovery.registry import READERS

TOKENS = "select sum(input_tokens), sum(output_tokens), sum(cache_read_tokens), sum(cache_write_tokens) from requests"
WHOLE_STORY = [(600, 60, 6000, 240)]


def lines_of(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def test_gemini_bills_rewound_replies_and_not_the_copies_after_a_compression(home, rows):
    path = write("gemini", home)
    copies = [{"id": "c1", "type": "user", "content": "Prompt 3"}, {"id": "c2", "type": "gemini", "content": "Reply 3"}]
    write_lines(path, [*lines_of(path), {"$rewindTo": "vs1t2"}, {"$set": {"messages": copies, "summary": "Fares"}}])

    assert rows(TOKENS) == [(840, 60, 6000, 0)]
    assert rows("select role, count(*) from messages group by 1 order by 1") == [
        ("assistant", 3),
        ("system", 2),
        ("user", 3),
    ]
    assert rows("select title, (select count(*) from message_tokens) from sessions") == [("Fares", 0)]


def test_gemini_counts_a_session_once_in_both_formats_and_links_subagents(home, rows):
    gemini.write(home, story(turns=2), is_log=False)
    path = gemini.write(home, story(), is_log=True)
    (path.parent / "s1").mkdir()
    gemini.write(home, story("child", 1), is_log=True).rename(path.parent / "s1/child.jsonl")

    assert rows("select root_session_id, count(*) from requests group by 1") == [("gemini:s1", 4)]


def test_copilot_has_only_output_until_it_shuts_down(home, rows):
    path = write("copilot", home)
    whole = lines_of(path)
    write_lines(path, whole[:-1])
    query = "select input_tokens, output_tokens, request_count, context_tokens from requests order by requested_at"

    assert rows(query) == [(100, 10, 1, None), (200, 20, 1, None), (None, 30, 1, None)]
    write_lines(path, whole)
    assert rows(query) == [(100, 10, 1, None), (200, 20, 1, None), (300, 30, 1, None)]


def test_copilot_totals_that_fall_start_again_and_take_the_base_band(home, rows):
    def shutdown(number, prompt):
        usage = {"usage": {"inputTokens": prompt}, "requests": {"count": 9}, "totalNanoAiu": prompt * 10**6}
        data = {"modelMetrics": {"gpt-5.5": usage}}
        return {
            "type": "session.shutdown",
            "data": data,
            "id": str(number),
            "timestamp": f"2026-07-0{number}T10:00:00Z",
        }

    folder = write_lines(
        home / ".copilot/session-state/c/events.jsonl", [shutdown(1, 1_000_000), shutdown(2, 400_000)]
    ).parent
    (folder / "workspace.yaml").write_text("id: c\nname: 'Fares: a plan'\n")

    found = rows("select input_tokens, cost_usd::double, reported_cost_usd::double from requests order by requested_at")
    assert found == [(1_000_000, 5, 10), (400_000, 2, 4)]  # At $5 a million; the long-context band has $10.
    assert rows("select title, requests from sessions") == [("Fares: a plan", 18)]


def test_a_pi_fork_counts_once_and_equal_ids_alone_are_no_copy(home, rows):
    path = write("pi", home)
    header, *entries = lines_of(path)
    fork = header | {"id": "fork", "timestamp": "2026-07-02T10:00:00Z", "parentSession": str(path)}
    later = entries[1] | {"timestamp": "2026-07-02T10:00:01Z"}
    write_lines(path.with_name("2026-07-02_fork.jsonl"), [fork, *entries, later])

    assert rows("select session_id, forked_from_session_id, requests from sessions order by 1") == [
        ("pi:fork", "pi:s1", 1),
        ("pi:s1", None, 3),
    ]


def test_pi_giving_ids_to_an_old_session_doubles_nothing(home, rows):
    path = write("pi", home, story(start=START.replace(year=2025, month=11)))
    header, *entries = lines_of(path)
    write_lines(path, [header, *({name: value for name, value in one.items() if name != "id"} for one in entries)])
    assert rows(TOKENS) == WHOLE_STORY

    write_lines(path, [header, *entries])
    assert rows(TOKENS) == WHOLE_STORY
    assert rows("select count(*) from messages") == [(6,)]


def test_amp_takes_the_ledger_only_for_what_messages_lack(home, rows):
    usage = {"inputTokens": 1, "cacheCreationInputTokens": 99, "outputTokens": 10}
    events = [
        {"id": index, "toMessageId": index, "model": "gpt-5", "timestamp": "2026-07-01T10:00:00Z", "tokens": tokens}
        for index, tokens in enumerate([{"input": 1, "output": 10}, {"input": 7, "output": 3}])
    ]
    messages = [{"role": "assistant", "messageId": 0, "usage": usage}, {"role": "assistant", "messageId": 1}]
    write_json(
        home / ".local/share/amp/threads/T-1.json",
        {"id": "T-1", "messages": messages, "usageLedger": {"events": events}},
    )
    write_json(home / ".local/share/amp/threads/T-stub.json", {"id": "T-stub", "messages": []})

    query = "select session_id, model, input_tokens, cache_write_tokens, output_tokens from requests order by 3"
    assert rows(query) == [("amp:T-1", "gpt-5", 7, 0, 3), ("amp:T-1", "gpt-5", 100, 0, 10)]
    assert rows("select count(*) from sessions") == [(1,)]


def test_qwen_bills_a_subagent_from_telemetry_and_does_not_measure_its_text(home, rows):
    path = write("qwen", home)
    event = {"model": MODEL, "subagent_name": "explore", "input_token_count": 50, "total_token_count": 57}
    envelope = {"sessionId": "s1", "timestamp": "2026-07-01T11:00:00Z"}
    write_lines(
        path, [*lines_of(path), envelope | {"uuid": "t", "type": "system", "systemPayload": {"uiEvent": event}}]
    )
    reply = envelope | {"uuid": "r", "type": "assistant", "agentId": "a", "message": {"parts": [{"text": "Found it."}]}}
    write_lines(path.parent.parent / "subagents/s1/agent-a.jsonl", [reply])

    assert rows(TOKENS) == [(890, 67, 6000, 0)]
    assert rows("select parent_session_id from sessions where session_id = 'qwen:s1:a'") == [("qwen:s1",)]
    assert rows("from message_tokens") == []


@pytest.mark.parametrize(("steps", "prompt_tokens"), [(8, 1140), (2, 7980)], ids=["goes on", "starts from zero"])
def test_a_vibe_child_does_not_repeat_its_parents_totals(steps, prompt_tokens, home, rows):
    write("vibe", home)
    meta = write("vibe", home, story("s2", 1)).with_name("meta.json")
    stats = {
        "steps": steps,
        "session_prompt_tokens": 7980,
        "session_completion_tokens": 70,
        "session_cached_tokens": 7000,
    }
    write_json(meta, json.loads(meta.read_text()) | {"parent_session_id": "s1", "stats": stats})

    assert rows("select input_tokens + cache_read_tokens from requests where session_id = 'vibe:s2'") == [
        (prompt_tokens,)
    ]


def vibe_run(home, turns, steps, output):
    """The session with so many turns in all, and totals as the versions have them that count no cached tokens."""
    meta = write("vibe", home, story(turns=turns)).with_name("meta.json")
    stats = {"steps": steps, "session_prompt_tokens": 10 * output, "session_completion_tokens": output}
    return write_json(meta, json.loads(meta.read_text()) | {"stats": stats})


@pytest.mark.parametrize(
    ("steps", "output", "expected"),
    [(6, 20, [20, 30]), (6, 90, [30, 90]), (7, 90, [30, 90]), (10, 90, [90]), (9, 90, [90])],
    ids=["resumed", "resumed and passed", "resumed, with a failed request", "goes on", "goes on, with a shell command"],
)
def test_each_vibe_run_that_a_sync_saw_counts_once(steps, output, expected, home, rows):
    vibe_run(home, turns=2, steps=4, output=30)
    assert rows("select output_tokens, request_count from requests") == [(30, None)]
    vibe_run(home, turns=5, steps=steps, output=output)
    assert [one for (one,) in rows("select output_tokens from requests order by 1")] == expected


def test_vibes_runs_outlive_a_new_reader_and_a_move(home, rows, monkeypatch):
    for turns, steps, output in [(2, 4, 30), (3, 2, 10)]:
        vibe_run(home, turns, steps, output)
        rows("from requests")
    monkeypatch.setattr(READERS["vibe"], "version", 99)
    assert rows("select output_tokens from requests order by 1") == [(10,), (30,)]

    vibe_run(home, turns=4, steps=4, output=25)
    monkeypatch.setenv("VIBE_HOME", str((home / ".vibe").rename(home / "moved")))
    assert rows("select output_tokens from requests order by 1") == [(25,), (30,)]


def test_vibes_own_local_model_has_no_list_price(home, rows):
    meta = write("vibe", home).with_name("meta.json")
    config = {"active_model": "local", "models": [{"name": MODEL, "alias": "local", "provider": "llamacpp"}]}
    write_json(meta, json.loads(meta.read_text()) | {"config": config})

    assert rows("select model, cost_usd from requests") == [(MODEL, None)]


def test_vibes_newer_store_is_reported(home, run):
    write_json(home / ".vibe/logs/session/unified/abc/CURRENT", {})

    assert "in the store of Vibe 3" in run("doctor").out


def test_an_opencode_fork_counts_once_and_a_row_that_changes_is_replaced(home, rows):
    path = write("opencode", home)
    with store(path, "") as put:
        put("session", "fork", None, "/code/app", "Fork", story().turns[-1].ms + 5000)
        for key, (message, parts) in (one for turn in story().turns for one in opencode.messages(turn).items()):
            put("message", f"copy-{key}", "fork", message["time"]["created"], 0, message)
            put("part", f"copy-{key}", f"copy-{key}", "fork", 0, parts[0])
    assert rows("select session_id, requests from sessions order by 1") == [("opencode:fork", 0), ("opencode:s1", 3)]
    assert rows("select count(*) from messages") == [(6,)]

    with closing(sqlite3.connect(path)) as database, database:
        database.execute("delete from message where session_id = 'fork'")
        database.execute(
            """update part set data = '{"type": "text", "text": "Longer"}', time_updated = 1 where id = 'msg_s1t1b-1'"""
        )
    assert rows("select text from messages where ordinal = 2") == [("Longer",)]
    assert rows(TOKENS) == WHOLE_STORY


def test_opencodes_three_generations_of_one_session_count_once(home, rows):
    opencode.write_files(home, story(turns=1), agent="opencode")
    opencode.write_database(home, story(turns=2), agent="opencode")
    opencode.write_database(home, story(), agent="opencode", version=2)

    assert rows(TOKENS) == WHOLE_STORY
    assert rows("select count(*) from messages") == [(6,)]


@pytest.mark.parametrize("was_archived", [False, True])
def test_cline_requests_that_a_restore_removed_count_once(was_archived, home, rows, monkeypatch):
    path = write("cline-tasks", home)
    if was_archived:
        assert rows(TOKENS) == WHOLE_STORY
    removed = {"tokensIn": 500, "tokensOut": 50, "cacheReads": 5000, "cacheWrites": 200, "cost": 1}
    kept = json.loads(path.read_text())[:6]
    write_json(path, [*kept, {"ts": kept[-1]["ts"] + 10**6, "say": "deleted_api_reqs", "text": json.dumps(removed)}])

    assert rows(TOKENS) == WHOLE_STORY
    assert rows("select sum(reported_cost_usd)::double from requests") == [(1.5,)]
    monkeypatch.setattr(READERS["cline-tasks"], "version", 99)
    assert rows(TOKENS) == WHOLE_STORY


def test_roo_counted_its_input_without_the_cache_until_late_2025(home, rows):
    cline.write_task(home, story(turns=1, start=START.replace(year=2025)), extension=cline.ROO)
    assert rows(TOKENS) == [(1140, 10, 1000, 40)]


def test_a_task_that_clines_cli_resumed_counts_once(home, rows):
    write("cline-tasks", home, story(turns=2))
    write("cline", home)

    assert rows(TOKENS) == WHOLE_STORY


def test_a_cline_fork_does_not_repeat_its_originals_requests(home, rows):
    copied = json.loads(write("cline", home, story(turns=2)).read_text())["messages"]
    fork = write("cline", home, story("a2", 1, START + timedelta(days=1)))
    write_json(fork, {"messages": copied + json.loads(fork.read_text())["messages"]})
    manifest = fork.with_name("a2.json")
    write_json(manifest, json.loads(manifest.read_text()) | {"metadata": {"fork": {"forkedFromSessionId": "s1"}}})

    assert rows("select session_id, forked_from_session_id, requests from sessions order by 1") == [
        ("cline:a2", "cline:s1", 1),
        ("cline:s1", None, 2),
    ]
    assert rows("select count(*) from messages") == [(6,)]


def test_the_total_of_a_resumed_cline_task_is_not_priced_as_one_long_request(home, rows):
    def reply(tokens):
        return {"role": "assistant", "ts": 1782900000000, "metrics": {"inputTokens": tokens}}

    warning = {"role": "user", "content": "Warning: this is a legacy conversation, and so on."}
    folder = home / ".cline/data/sessions/old"
    write_json(folder / "old.json", {"model": "claude-sonnet-4-0"})
    write_json(folder / "old.messages.json", {"messages": [reply(10**6), warning, reply(1000)]})

    # At $3 a million, and not at the $6 of a context above 200,000.
    assert rows("select is_aggregate, cost_usd::double from requests order by 1") == [(False, 0.003), (True, 3)]


@pytest.mark.parametrize(
    ("reader", "usual", "other"),
    [
        ("roo", cline.ROO, ".vscode-mock/global-storage"),
        ("kilo-tasks", cline.KILO, ".kilocode/cli/global"),
        ("cline-tasks", cline.CLINE, f".cursor-server/data/User/globalStorage/{cline.CLINE}"),
    ],
)
def test_tasks_of_a_cli_or_a_remote_editor_are_found(reader, usual, other, home, rows):
    write(reader, home)
    os.renames(home / ".config/Code/User/globalStorage" / usual, home / other)
    assert rows(TOKENS) == WHOLE_STORY


@pytest.mark.parametrize(
    ("reader", "field", "provider"),
    [
        ("cline", f'"id": "{MODEL}"', "provider"),
        ("cline-tasks", '"providerId": "anthropic"', "providerId"),
        ("pi", f'"model": "{MODEL}"', "provider"),
        ("opencode-files", f'"modelID": "{MODEL}"', "providerID"),
    ],
)
def test_a_local_model_does_not_have_the_price_of_its_hosted_namesake(reader, field, provider, home, rows):
    write(reader, home)
    for path in home.rglob("*.json*"):
        path.write_bytes(path.read_bytes().replace(field.encode(), f'{field}, "{provider}": "ollama"'.encode()))
    assert rows("select model, region, cost_usd from requests") == [(MODEL, "local", None)] * 3


def test_cursors_project_is_found_on_a_drive(home, tmp_path, rows, monkeypatch):
    monkeypatch.chdir(tmp_path)
    project = tmp_path if os.name == "nt" else Path("C:/code/shop")  # Elsewhere, a folder stands for the drive.
    project.mkdir(parents=True, exist_ok=True)
    transcripts = write("cursor", home).parents[1]
    name = re.sub("[^A-Za-z0-9]+", "-", str(project))
    os.renames(transcripts, home / f".cursor/projects/{name[0].lower()}{name[1:]}/agent-transcripts")
    assert rows("select project from sessions") == [(project.name,)]


def test_cursors_transcript_and_its_editors_copy_are_one_session(home, rows):
    write("cursor", home)
    write("cursor-editor", home)

    assert rows("select source, project, (select count(*) from messages) from sessions") == [
        ("cursor-editor", "app", 6)
    ]


def test_cursors_project_is_found_on_disk_and_its_plain_transcripts_are_read(home, tmp_path, rows):
    project = tmp_path / "my.app-2"
    project.mkdir()
    name = "".join(letter if letter.isalnum() else "-" for letter in str(project)).strip("-")
    path = home / f".cursor/projects/{name}/agent-transcripts/old.txt"
    path.parent.mkdir(parents=True)
    path.write_text("user:\n<user_query>\nFix it\n</user_query>\n\nassistant:\nDone.\n")

    assert rows("select project_path, title from sessions") == [(str(project), "Fix it")]
    assert rows("select role, text from messages order by ordinal") == [("user", "Fix it"), ("assistant", "Done.")]


def test_golemcore_reads_lists_of_usage_and_neither_backups_nor_a_strangers_folder(home, rows, monkeypatch):
    call = {"inputTokens": 5, "outputTokens": 1, "timestamp": 1782900000.123456, "model": "openai/gpt-5.2"}
    for name in ("a.json", "a.json.bak", "b.json.tmp"):
        write_json(home / ".golemcore/workspace/usage/x" / name, [call, call])
    write_json(home / "other/usage/x/c.json", call)

    assert rows("select session_id, count(*), count(cost_usd) from requests group by 1") == [
        ("golemcore:no-session", 2, 2)
    ]
    monkeypatch.setenv("STORAGE_PATH", str(home / "other"))
    assert rows("select count(*) from requests") == [(2,)]


@pytest.mark.parametrize(
    ("reader", "variable", "usual", "named"),
    [
        ("gemini", "GEMINI_CLI_HOME", ".gemini", ".gemini"),
        ("copilot", "COPILOT_HOME", ".copilot", ""),
        ("pi", "PI_CODING_AGENT_DIR", ".pi/agent", ""),
        ("pi", "PI_CODING_AGENT_SESSION_DIR", ".pi/agent/sessions", ""),
        ("qwen", "QWEN_RUNTIME_DIR", ".qwen", ""),
        ("vibe", "VIBE_HOME", ".vibe", ""),
        ("cline", "CLINE_DIR", ".cline", ""),
        ("cline", "CLINE_DATA_DIR", ".cline/data", ""),
        ("cline", "CLINE_SESSION_DATA_DIR", ".cline/data/sessions", ""),
        ("opencode", "XDG_DATA_HOME", ".local/share", ""),
        ("opencode", "OPENCODE_DB", ".local/share/opencode/opencode.db", ""),
        ("golemcore", "STORAGE_PATH", ".golemcore/workspace", ""),
        ("agentsview", "AGENTSVIEW_DATA_DIR", ".agentsview", ""),
        ("hermes", "HERMES_HOME", ".hermes", ""),
        ("hermes-lcm", "LCM_DATABASE_PATH", ".hermes/lcm.db", ""),
        ("tracedecay", "TRACEDECAY_DATA_DIR", ".tracedecay", ""),
        ("tracedecay", "TOKENSAVE_GLOBAL_DB", ".tracedecay/projects/proj_1/sessions.db", ""),
    ],
)
def test_each_agents_variable_moves_its_files(reader, variable, usual, named, home, tmp_path, monkeypatch):
    write(reader, home)
    (moved := tmp_path / "moved" / named).parent.mkdir(exist_ok=True)
    (home / usual).rename(moved)
    monkeypatch.setenv(variable, str(tmp_path / "moved"))

    assert workbench.open().sql("select count(*) from messages").item() == 6


def test_a_rewritten_file_is_not_archived_whole_at_every_change(home):
    history = workbench.open()
    for turns in range(1, 13):
        write("amp", home, story(turns=turns))
        history.sync()

    assert history.database.count("archived.parts") == 2 + 24  # The first reading's two are repeated once.


def test_a_copy_of_kilos_store_or_tasks_counts_once_under_any_name(home, tmp_path, run, rows):
    shutil.copy(write("kilo", home), tmp_path / "backup.db")
    shutil.copytree(write("kilo-tasks", home, story("s2")).parent, tmp_path / "backup/s2")
    assert rows("select sum(input_tokens) from requests") == [(1200,)]

    assert run("import", tmp_path / "backup.db").status == 0
    assert run("import", tmp_path / "backup", "--json").json["agents"] == ["kilo"]

    assert rows("select sum(input_tokens), (select count(*) from messages) from requests") == [(1200, 12)]


def test_opencodes_files_are_followed_in_place_and_a_fork_outlives_its_original(home, rows):
    session = story(turns=1)
    storage = opencode.write_files(home, session, agent="opencode").parents[2]
    message = storage / "message/s1/msg_s1t1b.json"
    whole = message.read_bytes()
    write_json(message, json.loads(whole) | {"tokens": {}})
    write_json(storage / "session/app/s1.json", {"time": {"created": session.turns[0].ms + 5000}})
    assert rows("select (select count(*) from requests), count(*) from messages") == [(0, 2)]

    message.write_bytes(whole)
    assert rows(TOKENS) == [(100, 10, 1000, 40)]


def test_only_the_newest_copy_of_a_cline_task_counts_and_its_output_is_whole(home, run, rows):
    old = write("cline-tasks", home)
    kept = json.loads(old.read_text())[:6]
    more = kept[-1] | {"ts": kept[-1]["ts"] + 1, "text": "FAILED"}
    removed = {"tokensIn": 500, "tokensOut": 50, "cacheReads": 5000, "cacheWrites": 200}
    removal = {"ts": kept[-1]["ts"] + 10**6, "say": "deleted_api_reqs", "text": json.dumps(removed)}
    os.utime(old, (0, 0))
    write_json(home / ".cline/data/tasks/s1/ui_messages.json", [*kept, more, removal])

    assert rows("select output from tool_calls") == [("Result 1\nFAILED",)]
    run("import", old)
    assert rows(TOKENS) == WHOLE_STORY


def test_roo_keeps_the_model_that_it_knew_before_a_condensing(home, rows):
    history = write("roo", home).with_name("api_conversation_history.json")
    assert rows("select distinct model from requests") == [(MODEL,)]

    write_json(history, ["<model>claude-haiku-4-5</model>"])
    assert rows("select distinct model from requests") == [(MODEL,)]


@pytest.mark.parametrize(
    ("sent", "in_utc"),
    [("3:07 PM (UTC+2)", "13:07"), ("12:07 AM (UTC-3:30)", "03:37"), ("12:07 PM (UTC)", "12:07")],
)
def test_a_cursor_prompt_has_its_time_and_only_the_typed_text(sent, in_utc, home, rows):
    text = f"<timestamp>Monday, Apr 6, 2026, {sent}</timestamp>\n<user_query>\n Hello \n</user_query>"
    write_lines(write("cursor", home), [{"role": "user", "message": {"content": text}}])

    assert rows("select strftime(timezone('UTC', created_at), '%m-%d %H:%M'), text from messages") == [
        (f"04-06 {in_utc}", "Hello")
    ]


def test_opencodes_parts_count_toward_what_a_sync_holds_in_memory(home, rows, tmp_path, monkeypatch):
    monkeypatch.setitem(jobs._FLUSH_BYTES, "text", 100_000)
    for name in ("s1", "s2"):
        (session := story(name, 1)).turns[0].result = "x" * 200_000
        write("opencode-files", home, session)

    assert rows("select length(output) from tool_calls") == [(200_000,)] * 2
    assert len(list(tmp_path.glob("workbench/archive/segments/results/*"))) == 2


@pytest.mark.parametrize("value", ["{home}/work/", "~/work", "{home}/other,{home}/work"])
def test_claudes_memory_is_found_wherever_its_transcripts_are(value, home, rows, monkeypatch):
    (memory := home / "work/projects/app/memory").mkdir(parents=True)
    (memory / "notes.md").write_text("- Fares are in cents.")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", value.format(home=home))

    assert rows("select content from facts") == [("Fares are in cents.",)]


def test_a_rewritten_cursor_transcript_overwrites_nothing(home, rows):
    write("cursor", home, story(turns=2))
    rows("from messages")
    (session := story(turns=1)).turns[0].prompt = "Another"
    write("cursor", home, session)

    assert rows("select count(*), count(*) filter (text like 'Prompt%') from messages") == [(5, 2)]

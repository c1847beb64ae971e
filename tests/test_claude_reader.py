import json
import shutil
import subprocess
from datetime import timedelta
from decimal import Decimal

import pytest
from transcripts import START, Claude


def test_a_reply_on_several_lines_is_one_message_and_one_request(rows):
    session = Claude().user("Fix it").reply("m1", {"type": "thinking", "thinking": "Hmm."}, (5, 1, 0, 0))
    session.reply("m1", "First.", (5, 631, 0, 0)).reply("m1", "Second.", (5, 9, 0, 0))

    assert rows("select ordinal, role, text, thinking, request_id from messages order by 1", session) == [
        (1, "user", "Fix it", None, None),
        (2, "assistant", "First.\n\nSecond.", "Hmm.", "claude:m1"),
    ]
    assert rows("select request_id, output_tokens, requested_at, source_line from requests") == [
        ("claude:m1", 631, START + timedelta(seconds=2), 3)
    ]


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        ("Fix it", {}, ("user", "prompt", "Fix it")),
        ("<ide_opened_file>a.py</ide_opened_file>\nFix it", {}, ("user", "prompt", "Fix it")),
        ("<command-name>/clear</command-name>", {}, ("user", "command", "<command-name>/clear</command-name>")),
        ("<bash-input>ls</bash-input>", {}, ("user", "shell", "<bash-input>ls</bash-input>")),
        ("<system-reminder>x</system-reminder>", {}, ("system", "injected", "<system-reminder>x</system-reminder>")),
        ("[Request interrupted by user]", {}, ("system", "injected", "[Request interrupted by user]")),
        ("Caveat", {"isMeta": True}, ("system", "injected", "Caveat")),
        ("So far", {"isCompactSummary": True}, ("system", "summary", "So far")),
        ("Search", {"isSidechain": True, "agentId": "a"}, ("system", "delegation", "Search")),
    ],
)
def test_only_what_a_person_typed_has_the_user_role(text, flags, expected, rows):
    assert rows("select role, kind, text from messages", Claude().user(text, **flags)) == [expected]


def test_a_prompt_typed_during_a_turn_is_a_prompt(rows):
    session = Claude().add("attachment", attachment={"type": "queued_command", "prompt": "Also this"})
    assert rows("select role, text from messages", session) == [("user", "Also this")]


def test_calls_have_their_results_and_only_successful_edits_count(rows):
    patch = {"structuredPatch": [{"lines": [" a", "-b", "+c", "+d"]}]}
    session = (
        Claude()
        .call("m1", "Bash", {"command": "false"}, "Exit code 2\nno", failed=True)
        .call("m2", "Edit", {"file_path": "/a.py", "old_string": "b", "new_string": "c"}, details=patch)
        .call("m3", "Edit", {"file_path": "/b.py", "old_string": "x", "new_string": "y"}, "Not found", failed=True)
        .call("m4", "Write", {"file_path": "/c.py", "content": "1\n2\n3\n"}, details={"type": "create"})
        .call("m5", "MultiEdit", {"file_path": "/d.py", "edits": [{"old_string": "k\nx\nk", "new_string": "k\nk"}] * 2})
        .call("m6", "Read", {}, [{"type": "text", "text": "Here"}, {"type": "image", "source": {"data": "AAAA"}}])
        .reply("m7", {"type": "tool_use", "id": "never", "name": "Write", "input": {"file_path": "/e.py"}})
    )

    assert rows("select name, is_error, exit_code, output from tool_calls order by called_at", session) == [
        ("Bash", True, 2, "Exit code 2\nno"),
        ("Edit", False, None, "ok"),
        ("Edit", True, None, "Not found"),
        ("Write", False, None, "ok"),
        ("MultiEdit", False, None, "ok"),
        ("Read", False, None, "Here\n[image]"),
        ("Write", None, None, None),
    ]
    assert rows("select path, operation, lines_added, lines_removed, message_id from file_edits order by 1") == [
        ("/a.py", "update", 2, 1, "claude:m2"),
        ("/c.py", "create", 3, 0, "claude:m4"),
        ("/d.py", "update", 0, 2, "claude:m5"),
    ]


def test_a_subagent_is_its_own_session_and_rolls_up_to_its_root(home, rows, run):
    parent = Claude().call("m1", "Agent", {}, details={"agentId": "a1", "usage": {"input_tokens": 999}})
    child = Claude(agent="a1", cwd="/code/app/src").user("Look").reply("m2")
    child.write(home).with_suffix(".meta.json").write_text(json.dumps({"description": "Find callers"}))

    assert rows("select session_id, parent_session_id, project, title from sessions order by 1", parent) == [
        ("claude:s1", None, "app", None),
        ("claude:s1:a1", "claude:s1", "app", "Find callers"),
    ]
    assert rows("select child_session_id from tool_calls") == [("claude:s1:a1",)]
    (row,) = run("cost", "--by", "session", "--json").json["rows"]
    assert (row["session"], row["input_tokens"]) == ("claude:s1", 2000)


def test_version_1_subagents_in_the_main_file_are_told_apart_by_their_chains(rows):
    session = Claude().reply("main")
    session.user("One", isSidechain=True, parentUuid=None, uuid="a").user(
        "Two", isSidechain=True, parentUuid=None, uuid="b"
    )
    session.reply("first", isSidechain=True, parentUuid="a").reply("second", isSidechain=True, parentUuid="b")

    expected = [("claude:first", "claude:s1:a"), ("claude:main", "claude:s1"), ("claude:second", "claude:s1:b")]
    assert rows("select request_id, session_id from requests order by 1", session) == expected
    assert rows("select request_id, session_id from messages where role = 'assistant' order by 1") == expected


def test_a_progress_line_stands_in_for_a_missing_subagent_file(rows):
    child = Claude(agent="a1").reply("m2", "From the child")
    nested = {key: child.lines[0][key] for key in ("type", "message", "uuid", "requestId", "timestamp")}
    parent = Claude().reply("m1").add("progress", data={"type": "agent_progress", "agentId": "a1", "message": nested})
    query = (
        "select session_id, text, input_tokens from requests join messages using (session_id, request_id) order by 1"
    )

    expected = [("claude:s1", "Done.", 1000), ("claude:s1:a1", "From the child", 1000)]
    assert rows(query, parent) == expected
    assert rows(query, child) == expected


@pytest.mark.parametrize("request_id", ["req", None])
def test_a_fork_owns_only_what_it_added_whichever_is_read_first(request_id, rows):
    original = Claude("s1").user("Start").call("m1", "Bash", {}, requestId=request_id)
    fork = original.fork("s2").user("More").reply("m2", requestId=request_id)

    assert rows("select count(*) from requests where session_id = 'claude:s2'", fork) == [(2,)]
    assert rows("select session_id, requests from sessions order by 1", original) == [
        ("claude:s1", 1),
        ("claude:s2", 1),
    ]
    assert rows("select session_id, count(*) from messages group by 1 order by 1") == [
        ("claude:s1", 2),
        ("claude:s2", 2),
    ]
    assert rows("select session_id from tool_calls") == [("claude:s1",)]


def test_a_background_copy_never_owns_a_request(rows):
    original = Claude("s2").reply("m1")
    background = original.fork("s1")
    background.lines[0]["sessionKind"] = "bg"
    assert rows("select session_id from requests", original, background) == [("claude:s2",)]


def test_gateway_replies_with_one_id_stay_apart(rows):
    session = Claude().user("A").reply("relay", "One", (0, 0, 0, 0), requestId=None)
    session.reply("relay", "more", (900, 5, 0, 0), requestId=None).user("B").reply(
        "relay", "Two", (950, 7, 0, 0), requestId=""
    )

    query = "select text, input_tokens from messages join requests using (request_id) order by 2"
    assert rows(query, session) == [("One\n\nmore", 900), ("Two", 950)]


@pytest.mark.parametrize(("counter", "charged"), [(0, 5), (1, 1)])
def test_searches_of_the_tool_are_charged_only_when_the_counter_is_zero(counter, charged, rows):
    usage = {"server_tool_use": {"web_search_requests": counter}}
    session = Claude().call("m1", "WebSearch", {}, details={"searchCount": 2}, usage=usage)
    session.call("m1", "WebSearch", {}, details={"searchCount": 3}, usage=usage)

    cost = Decimal("0.0075") + Decimal("0.01") * charged
    assert rows("select web_searches, cost_usd from requests", session) == [(charged, cost)]


def test_the_agents_own_figures_are_kept_and_never_added(rows):
    session = Claude().reply("m1", costUSD=0.5).reply("m1", costUSD=0.5)
    session.lines += [{"type": "cost-state", "sessionId": "s1", "totalCostUSD": total} for total in (0.6, 0.75)]

    assert rows("select cost_usd, reported_cost_usd from requests", session) == [(Decimal("0.0075"), Decimal("0.5"))]
    assert rows("select cost_usd, reported_cost_usd from sessions") == [(Decimal("0.0075"), Decimal("0.75"))]


def test_the_best_and_latest_title_wins(rows):
    session, other = Claude().user("First\n  prompt").user("Second prompt"), Claude("s2").user("Other")
    title = "select title from sessions where session_id = 'claude:s1'"
    assert rows(title, session) == [("First prompt",)]

    other.lines.append({"type": "summary", "summary": "A summary", "leafUuid": "s1-1"})
    assert rows(title, other) == [("A summary",)]
    assert rows("select title from sessions where session_id = 'claude:s2'") == [("Other",)]

    session.lines += [{"type": "custom-title", "customTitle": name, "sessionId": "s1"} for name in ("Old", "New")]
    session.lines.append({"type": "ai-title", "aiTitle": "Generated", "sessionId": "s1"})
    assert rows(title, session) == [("New",)]


@pytest.mark.parametrize(
    ("folders", "projects"),
    [
        (["/code/app", "/code/app/.claude/worktrees/fix/src", "/code/app/.worktrees/b", "/code/app/"], ["app"] * 4),
        (["/code/app", "/home/me/.codex/worktrees/4f2a/app"], ["app", "app"]),
        (["C:\\code\\app", "C:\\code\\app\\.claude\\worktrees\\fix"], ["app", "app"]),
        (["/job/api", "/play/api", "/"], ["job/api", "play/api", "/"]),
        (["/a/src/api", "/b/src/api"], ["/a/src/api", "/b/src/api"]),
    ],
)
def test_worktrees_fold_and_namesakes_stay_apart(folders, projects, rows):
    sessions = [Claude(f"s{index}", cwd=folder).reply(f"m{index}") for index, folder in enumerate(folders)]
    assert rows("select project from requests order by session_id", *sessions) == [(name,) for name in projects]


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_a_linked_git_worktree_folds_into_its_repository(tmp_path, rows):
    git = ["git", "-C", tmp_path, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in ("init -q shop", "-C shop commit -q --allow-empty -m first", "-C shop worktree add -q ../hotfix"):
        subprocess.run([*git, *command.split()], check=True)

    session = Claude(cwd=str(tmp_path / "hotfix")).reply("m1")
    assert rows("select project, project_path from sessions", session) == [("shop", str(tmp_path / "shop"))]


def test_the_text_of_real_transcripts_matches_a_plain_count(samples, monkeypatch, rows):
    monkeypatch.setenv("HOME", str(samples / "home"))
    calls, failed, replies = set(), set(), set()
    for path in (samples / "home/.claude").rglob("*.jsonl"):
        for line in map(json.loads, path.read_bytes().splitlines()):
            message = line.get("message", {})
            blocks = message["content"] if isinstance(message.get("content"), list) else []
            calls |= {block["id"] for block in blocks if block["type"] == "tool_use"}
            failed |= {block["tool_use_id"] for block in blocks if block.get("is_error")}
            replies |= {message["id"]} if line["type"] == "assistant" and message["model"] != "<synthetic>" else set()

    claude = "where session_id like 'claude:%'"
    assert rows(f"select count(*), count(*) filter (is_error) from tool_calls {claude}") == [
        (len(calls), len(failed & calls))
    ]
    assert rows(f"select count(*) from messages {claude} and role = 'assistant'") == [(len(replies),)]
    assert rows("select count(*) - count(distinct message_id) from messages") == [(0,)]
    assert rows("from messages anti join sessions using (session_id)") == []


def test_a_gateway_may_reuse_an_id_that_looks_like_anthropics(rows):
    session = Claude()
    for size in (100, 200):
        session.reply("msg_01XFDUDYJgAACzvnptvVoYEL", tokens=(size, 1, 0, 0), requestId=None)
    assert rows("select input_tokens from requests order by 1", session) == [(100,), (200,)]


def test_nulls_on_a_replys_last_line_erase_nothing(rows):
    session = Claude().reply("m1", tokens=(100, 5, 0, 0)).reply("m1", tokens=(None, 5, 0, 0), model=None)
    assert rows("select model, input_tokens from requests", session) == [("claude-opus-4-8", 100)]


@pytest.mark.parametrize("is_synced_between", [True, False])
def test_a_reply_and_its_advisor_take_the_time_of_its_first_line(is_synced_between, rows):
    session = Claude().reply("m1", tokens=(0, 0, 0, 0))
    if is_synced_between:
        assert rows("from requests", session) == []
    session.reply("m1", usage={"iterations": [{"type": "advisor_message", "input_tokens": 7}]})
    assert rows("select requested_at from requests", session) == [(START + timedelta(seconds=1),)] * 2


def test_a_missing_parent_still_has_a_session(rows):
    query = "select session_id, project from sessions where session_id in (select root_session_id from requests)"
    assert rows(query, Claude(agent="a1").reply("m1")) == [("claude:s1", "app")]

"""Session intelligence, against agentsview's published vectors and its figures for real sessions."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from conftest import notebook_page, recorded, unpack_sample
from polars.testing import assert_frame_equal
from remembering import sqlite
from transcripts import Claude

import workbench

PROMPT = "Update src/app.py so that the tests pass; the expected output must stay the same"
COLUMNS = {
    "outcome": "outcome", "outcome_confidence": "confidence", "health_score": "score", "health_grade": "grade",
    "tool_failure_signal_count": "failures", "tool_retry_count": "retries", "edit_churn_count": "churned_files",
    "consecutive_failure_max": "longest_failure_streak", "final_failure_streak": "final_failure_streak",
    "compaction_count": "compactions", "mid_task_compaction_count": "mid_task_compactions",
}  # fmt: skip
PI, CODEX = "pi:d703a1a9-1b7b-4fb1-b512-c9738b1fe617", "codex:019b04ae-b1c6-7c72-a134-a4c2de66058c"
# agentsview takes pi's twelve aborted replies, which log a context of 0, for compactions.
NOT_COMPACTED = {"compactions": 0, "score": 79, "grade": "B"}
TOMORROW = datetime.now(UTC) + timedelta(days=1)


def working(*calls, prompt=PROMPT):
    session = Claude().user(prompt)
    for number, (tool, arguments, *rest) in enumerate(calls):
        session.call(f"c{number}", tool, arguments, *rest)
    return session.reply("end")


def edits_at(*places):
    """A call and its result take a place each, from 1."""
    edit = ("Edit", {"file_path": "/code/app/a.py"})
    return working(
        *(
            (edit[0], edit[1] | {"n": at}) if at in places else ("Read", {"n": at})
            for at in range(1, max(places) + 1, 2)
        )
    )


def filling(tokens):
    return Claude().user(PROMPT).reply("a", tokens=(tokens, 1, 0, 0), model="claude-sonnet-4-5")


@pytest.mark.parametrize(
    ("session", "want"),
    [
        (working(), {"outcome": "completed", "confidence": "medium", "score": 100}),
        (Claude().user(PROMPT), {"outcome": "unknown", "confidence": "low", "score": None}),
        (working().user(f"Now document it. {PROMPT[:20]}"), {"outcome": "abandoned", "score": 85, "grade": "B"}),
        (Claude().user(PROMPT).reply("a", "API Error: 500"), {"outcome": "errored", "score": 70, "grade": "C"}),
        (working(*(("Bash", {"command": name}, "no", True) for name in "abc")), {"outcome": "errored", "score": 51}),
        (working(*[("Bash", {"command": "ls"})] * 4), {"retries": 3, "score": 85}),
        (working(*[("Bash", {"command": "ls"})] * 2), {"retries": 0, "score": 100}),
        (edits_at(1, 7, 9), {"churned_files": 1, "score": 96}),
        (edits_at(1, 9, 11), {"churned_files": 0, "score": 100}),
        (working(("Bash", {}, "exit code 1")), {"score": 100}),
        (working(("Bash", {}, "exit code 128 fatal: no")), {"score": 97}),
        (working(prompt="fix the bug"), {"score": 94}),
        (filling(180_000), {"score": 100}),
        (filling(180_001), {"score": 90}),
        (filling(100_000).user("go on").reply("b", tokens=(69_999, 1, 0, 0)), {"compactions": 1}),
        (filling(100_000).user("go on").reply("b", tokens=(70_000, 1, 0, 0)), {"compactions": 0}),
        (Claude().user("Warmup").reply("a"), {"outcome": "unknown"}),
        (working().user("And?").reply("b", "I am unable to"), {"outcome": "completed", "confidence": "low"}),
        (working(("Bash", {}, "no", True)).user(f"{PROMPT} now").reply("b"), {"score": 95}),
        (Claude(start=TOMORROW).user(PROMPT).reply("a").user("And?"), {"outcome": "unknown"}),
    ],
)  # fmt: skip
def test_vectors(session, want, home):
    session.write(home)
    assert workbench.open().sql("from session_health").select(*want).row(0, named=True) == want


def test_each_penalty_names_its_messages_and_waste_is_the_cost_of_the_calls(rows):
    """Each request costs $0.0075."""
    session = working(("Bash", {"command": "a"}, "no", True), *[("Read", {"file_path": "b"})] * 3)
    assert rows("select penalty, points, message_ids from health_penalties order by 1", session) == [
        ("tool_failure_signals", 3, ["claude:c0"]),
        ("tool_retries", 10, ["claude:c2", "claude:c3"]),
    ]
    assert rows("select failure_share, wasted_usd, cost_usd from session_health") == [
        (0.25, Decimal("0.0225"), Decimal("0.0375"))
    ]
    assert rows("select seconds from call_signals") == [(1,)] * 4


def differences(history):
    """For each session of the sample, our values where they are not agentsview's."""
    ours = history.sql("from session_health").rows(named=True)
    penalties, found = history.sql("from health_penalties"), {}
    for theirs in recorded("agentsview/session-health.json"):
        (row,) = (row for row in ours if row["session_id"].endswith(theirs["id"].removeprefix("agent-")))
        if differing := {name: row[name] for other, name in COLUMNS.items() if row[name] != theirs.get(other)}:
            found[row["session_id"]] = differing
        else:
            own = dict(penalties.filter(session_id=row["session_id"]).select("penalty", "points").rows())
            assert own == (theirs.get("health_penalties") or {})
    return found


def test_the_signals_of_agentsviews_own_rows(sample_store):
    path = sample_store("agentsview") / "sessions.db"
    history = workbench.open(stores=path)

    assert differences(history) == {PI: NOT_COMPACTED}
    stored = {
        "short_prompt": "short_prompt_count", "unstructured_start": "unstructured_start",
        "missing_success_criteria": "missing_success_criteria_count", "no_code_context": "no_code_context_count",
        "missing_verification": "missing_verification_count", "duplicate_prompt": "duplicate_prompt_count",
        "runaway_loop": "runaway_tool_loop_count",
    }  # fmt: skip
    counts = dict(history.sql("select signal, count(*) from session_signals group by 1").rows())
    totals = sqlite(path, f"select {', '.join(f'sum({name})' for name in stored.values())} from sessions")[0]
    assert [counts.get(signal, 0) for signal in stored] == list(totals)


def test_the_signals_of_the_transcripts(tmp_path):
    """agentsview ignores pi's 19 flagged errors, and two commands of Codex's that exit with 1."""
    folder = unpack_sample("agentsview/transcripts.tar.xz", tmp_path / "sample")
    assert differences(workbench.open(stores=folder)) == {
        CODEX: {"failures": 2, "longest_failure_streak": 2, "score": 94},
        PI: {"failures": 19, "longest_failure_streak": 4, "compactions": 0, "score": 34, "grade": "F"},
    }


@pytest.fixture
def own_rows(sample_store):
    """The sample store with each row a message of its own, as agentsview counts them."""
    path = sample_store("agentsview") / "sessions.db"
    for (trigger,) in sqlite(path, "select name from sqlite_master where type = 'trigger'"):
        sqlite(path, f"drop trigger {trigger}")
    sqlite(path, "update messages set claude_request_id = '', dialogue_text = null, thinking_text = ''")
    return path


def test_velocity_shapes_and_hours_in_agentsviews_default_scope(own_rows):
    sqlite(
        own_rows, "update sessions set deleted_at = 'x' where relationship_type = 'subagent' or user_message_count < 2"
    )
    want = recorded("agentsview/analytics.json")

    panels = notebook_page("activity", own_rows, period="all").panels

    ours = {row["name"]: row for row in panels["Velocity"].frame.rows(named=True)}
    groups = {"All agents": want["velocity"]["overall"]} | {
        one["label"]: one["overview"] for one in want["velocity"]["by_agent"]
    }
    for name in ("All agents", "claude", "codex", "pi"):
        row, theirs = ours[name], groups[name]
        assert [round(row[f"{one}_response_seconds"], 1) for one in ("median", "p90")] == list(
            theirs["turn_cycle_sec"].values()
        )
        assert (row["messages_a_minute"], row["calls_a_minute"]) == (
            theirs["msgs_per_active_min"],
            theirs["tool_calls_per_active_min"],
        )
        assert round(row["first_response_seconds"], 1) == theirs["first_response_sec"]["p50"]
        # agentsview counts the summaries of compactions among what the model wrote in its replies.
        share = "total(content_length * (1 - is_compact_boundary)) / total(content_length)"
        rows = "messages join sessions as s on s.id = session_id where role = 'assistant' and deleted_at is null"
        ((replies,),) = sqlite(own_rows, f"select {share} from {rows} and '{name}' in (agent, 'All agents')")
        assert row["characters_a_minute"] == pytest.approx(theirs["chars_per_active_min"] * replies, rel=0.01)
    del want["sessions"]["duration_distribution"][1]  # Vibe's session, whose messages have no times.
    for title in ("Length", "Duration", "Autonomy"):
        counts = [one["count"] for one in want["sessions"][f"{title.lower()}_distribution"]]
        assert [count for count in panels[title].frame["sessions"] if count] == counts
    hours = {
        (one["day_of_week"] + 1, one["hour"], one["messages"])
        for one in want["hour-of-week"]["cells"]
        if one["messages"]
    }
    assert set(panels["Hour of the week"].frame.rows()) == hours


def test_recent_edits(own_rows):
    want = recorded("agentsview/recent-edits.json")["files"]
    files = notebook_page("activity", own_rows, period="all").panels["Recent edits"].frame.head(5)
    assert files.select("path", "edits", "last_at", "read").rows() == [
        (
            one["file_path"],
            one["edit_count"],
            datetime.fromisoformat(one["last_edited_at"]),
            f"claude:{one['last_session_id']}",
        )
        for one in want
    ]


def test_concurrency_counts_sessions_that_overlap(home):
    start = datetime(2026, 7, 1, 10, tzinfo=UTC)
    for name, seconds in {"a": 0, "b": 0.5, "c": 60}.items():
        Claude(name, start + timedelta(seconds=seconds)).user("x").reply(f"{name}1").reply(f"{name}2").write(home)
    assert notebook_page("activity").panels["Concurrency"].frame["peak"].to_list() == [2]


def test_renewing_session_by_session_gives_what_a_fresh_start_does(home, monkeypatch):
    tables = ["timeline", "call_signals", "session_signals", "session_health", "compactions"]
    original = working(("Bash", {"command": "a"}, "no", True))
    steps = [
        original.fork("s2").user("More").reply("f"), Claude("other").user("Apart").reply("o"), original,
        Claude(agent="sub").user("Help").reply("h"),
    ]  # fmt: skip
    for number, step in enumerate([*steps, None]):
        if number == 2:  # The archive has outgrown one file for each table.
            monkeypatch.setattr("workbench.tables.by_session._SMALL_BYTES", 0)
        (step or original.call("late", "Bash", {}, "no", True)).write(home)
        renewed, fresh = workbench.open(), workbench.open(stores=home)
        for table in tables:
            assert_frame_equal(*(one.sql(f"from {table} order by all") for one in (renewed, fresh)))
        for session_id, messages in renewed.sql("select session_id, messages from session_health").rows():
            assert len(list(renewed.sessions.read(session_id).messages())) == messages

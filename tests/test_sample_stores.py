"""The sample stores against the figures that were worked out apart from Workbench."""

import shutil
import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest
from conftest import contents, recorded, unpack_sample

import workbench
from workbench.cost.tokens import measure

TOTALS = """
    select agent, model, requested_at::date, count(*), sum(input_tokens), sum(output_tokens), sum(cache_read_tokens),
        sum(cache_write_tokens), sum(cache_write_1h_tokens), sum(cost_usd)
    from requests group by all order by all
"""


def rows(history, query):
    return history.relation(query).fetchall()


def count(history, table):
    return history.sql(f"select count(*) from {table}").item()


@pytest.fixture
def tracedecay(sample_store, home, tmp_path):
    """The seed generation as it is installed: two stores in the project, and the global one at home."""
    folder = sample_store("tracedecay/v14", tmp_path / "ferry/.tracedecay")
    (home / ".tracedecay").mkdir()
    (folder / "global.db").rename(home / ".tracedecay/global.db")
    (tmp_path / "ferry/src").mkdir()
    return workbench.open(path=tmp_path / "ferry/src", tz="UTC")


def test_tracedecays_counts(tracedecay):
    want = recorded("tracedecay/expected.json")

    assert rows(tracedecay, "select store, kind, version from stores order by 1") == [
        ("tracedecay_ferry", "tracedecay-memory", "14"),
        ("tracedecay_ferry_sessions", "tracedecay", "LCM 4"),
        ("tracedecay_global", "tracedecay", "LCM 4"),
    ]
    tables = (
        "facts",
        "entities",
        "entities where facts > 0",
        "symbols",
        "symbol_edges",
        "sessions",
        "summaries",
        "savings",
    )
    assert [count(tracedecay, table) for table in tables] == [201, 41, 40, 189, 278, 8, 20, 304]
    assert [count(tracedecay, f"tracedecay_ferry.{table}") for table in ("files", "memory_banks")] == [20, 6]
    roles = "select if(kind = 'delegation', 'user', role), count(*) from messages group by 1"  # A subagent's prompts.
    assert dict(rows(tracedecay, roles)) == want["lcm"]["roles"]
    assert count(tracedecay, "messages where created_at is null") == want["lcm"]["undated"]
    by_depth = rows(
        tracedecay, "select depth, count(*), sum(source_tokens), sum(tokens) from summaries group by 1 order by 1"
    )
    assert list(map(list, by_depth)) == want["lcm"]["depth_count_source_summary"]
    assert rows(tracedecay, "select max(length(text)) from messages group by role = 'tool' order by 1") == [
        (72012,),
        (286086,),
    ]
    assert rows(tracedecay, "select distinct source, is_second_hand from sessions") == [("tracedecay", True)]


def test_tracedecays_usage_counts_once_though_two_stores_hold_it(tracedecay):
    want = recorded("tracedecay/expected.json")["cost"]["by_model"]

    found = tracedecay.cost("model").rows()

    assert {model: [requests, *tokens] for model, requests, *tokens, _, _ in found} == {
        model: [row["usage_messages"], *row["actual"]] for model, row in want.items() if row["usage_messages"]
    }


def test_tracedecays_text_is_measured_only_where_no_usage_covers_it(tracedecay, tmp_path):
    want = recorded("tracedecay/expected.json")["cost"]["by_model"]
    query = (
        "select model, [sum(input_tokens), sum(output_tokens)], bool_or(is_approximate) from message_tokens group by 1"
    )

    found = {model: (tokens, is_approximate) for model, tokens, is_approximate in rows(tracedecay, query)}

    assert found.pop("gpt-4-turbo") == (want["gpt-4-turbo"]["tokenized"], False)
    assert found.pop("composer-2.5-fast") == (want["composer-2.5-fast"]["tokenized"], True)
    # tracedecay counts its copy of one message, which is capped at 65,536 characters. We count the whole.
    with closing(sqlite3.connect(tmp_path / "ferry/.tracedecay/sessions.db")) as database:
        both = (
            "select text, content from session_messages join lcm_raw_messages using (message_id) where text != content"
        )
        (texts,) = database.execute(both).fetchall()
    capped, whole = (measure([text], 0, "o200k_base").tokens for text in texts)
    sent, written = want["claude-4.6-sonnet-thinking"]["tokenized"]
    assert found.pop("claude-4.6-sonnet-thinking") == ([sent - capped + whole, written], True)
    # Its "unknown model" row also has the prompts and tool output of Claude and Codex, which their requests paid for.
    assert found.keys() == {None}
    assert found[None][0][1] == want[""]["tokenized"][1]
    assert rows(tracedecay, "select distinct agent from message_tokens where model is null") == [("vibe",)]


def test_tracedecays_savings_in_its_rolling_ranges(tracedecay, run, tmp_path):
    want = recorded("tracedecay/expected.json")
    starts = {
        "today": want["now"] // 86400 * 86400,
        "7d": want["now"] - 7 * 86400,
        "30d": want["now"] - 30 * 86400,
        "all": 0,
    }

    for name, start in starts.items():
        saved, calls = want["cost"]["ledger_saved_calls"][name]
        query = f"select sum(saved_tokens), count(*), sum(saved_usd) from savings where epoch(called_at) >= {start}"
        assert rows(tracedecay, query) == [(saved, calls, Decimal(saved * 3) / 10**6)]
    assert rows(tracedecay, "select sum(saved_tokens) from savings_counters") == [(want["cost"]["lifetime"],)]

    assert (
        run("report", "savings", "--out", tmp_path / "s.md", "-p", "now=2026-06-10T12:00Z", "-p", "period=all").status
        == 0
    )
    page = (tmp_path / "s.md").read_text()
    for row in ("Today, in UTC | 45 | 506.5K | $1.52", "hours | 130 | 1.2M | $3.66", "hours | 255 | 2.4M | $7.06"):
        assert row in page
    assert "| Worth at most | $8.21 |" in page
    assert "Recording is on" in page


def test_tracedecays_later_generations(sample_store, home):
    sample_store("tracedecay/v18", home / ".tracedecay/projects/proj_18")
    folder = sample_store("tracedecay/v40", home / ".tracedecay/projects/proj_40")
    (folder / "store_manifest.json").write_text('{"project_root": "/home/dev/ferry"}')

    history = workbench.open(tz="UTC")

    assert rows(history, "select store, count(*), min(year(created_at)) from facts group by 1 order by 1") == [
        ("tracedecay_ferry", 21, 2026),
        ("tracedecay_proj_18", 23, 2026),
    ]
    assert count(history, "facts where content like 'An earlier wording%'") == 0
    assert count(history, "tracedecay_proj_18.memory_fact_relations") == 4
    assert [count(history, table) for table in ("sessions", "messages", "summaries", "requests")] == [2, 88, 11, 36]
    assert rows(history, "select max(length(text)) from messages") == [(72012,)]
    assert count(history, "stores where note like '%code graph is outside SQLite%'") == 1


def test_hermes(sample_store, home):
    want = recorded("hermes/expected.json")
    before = contents(sample_store("hermes", home / ".hermes"))

    history = workbench.open(tz="UTC")

    assert [count(history, table) for table in ("facts", "entities", "entities where facts > 0")] == [201, 17, 16]
    assert dict(rows(history, "select category, count(*) from facts group by 1")) == want["memory_store"]["categories"]
    assert rows(history, "select count(*) from summaries group by depth order by depth") == [(31,), (9,), (2,)]
    assert [count(history, f"hermes_{name}.messages") for name in ("state", "lcm")] == [430, 428]
    usage = rows(
        history, "select session_id[8:], model, request_count, input_tokens, output_tokens from requests order by all"
    )
    assert list(map(list, usage)) == want["state"]["model_usage_session_model_calls_input_output"]
    cached = [
        sum(row[index] for row in want["state"]["sessions_id_model_messages_input_output_cacheread_cachewrite"])
        for index in (5, 6)
    ]
    assert rows(history, "select [sum(cache_read_tokens), sum(cache_write_tokens)] from requests") == [(cached,)]
    # Of 430 rows, a compaction wrote 4 a second time, and 106 others are the results of calls.
    assert [count(history, table) for table in ("sessions", "messages", "tool_calls where output != ''")] == [
        4,
        320,
        106,
    ]
    assert count(history, "messages where text = 'Here is a structured message.' or kind = 'summary'") == 2
    assert rows(history, "select session_id[-6:] from sessions where forked_from_session_id like '%ferry1'") == [
        ("ferry2",)
    ]
    assert rows(history, "select distinct session_id[-6:] from message_tokens") == [("ferry3",)]
    assert contents(home / ".hermes") == before


def test_hermes_lcm_alone_and_in_a_profile(sample_store, home):
    folder = sample_store("hermes", home / ".hermes/profiles/work")
    (folder / "state.db").unlink()
    (folder / "memory_store.db").rename(folder / "moved.db")
    (folder / "config.yaml").write_text("plugins:\n  hermes-memory-store:\n    db_path: $HERMES_HOME/moved.db\n")

    history = workbench.open()

    assert rows(history, "select store from stores order by 1") == [("hermes_work_lcm",), ("hermes_work_memory",)]
    assert dict(rows(history, "select role, count(*) from messages group by 1")) == {
        "assistant": 212,
        "system": 4,
        "user": 106,
    }
    assert rows(history, "select count(*), max(length(output)) from tool_calls") == [(106, 15344)]


@pytest.fixture
def agentsview(sample_store):
    return sample_store("agentsview") / "sessions.db"


def test_agentsviews_store_gives_its_own_figures(agentsview):
    history = workbench.open(stores=[agentsview], tz="UTC")

    assert history.cost([]).rows()[0][1:6] == (12685, 277697, 120053884, 6304534, Decimal("81.157377"))
    assert rows(history, "select sum(cache_write_1h_tokens) from requests") == [(710394,)]
    raw = [
        count(history, f"agentsview.{table}")
        for table in ("sessions", "messages", "tool_calls", "usage_events", "recall_entries")
    ]
    assert raw == [21, 1632, 1509, 2, 3]
    assert count(history, "tool_calls") == 1509
    assert count(history, "sessions") == 21 + 1  # A parent that only its subagent tells of.
    costs = dict(rows(history, "select session_id[8:15], cost_usd from sessions where parent_session_id is null"))
    assert [costs[name] for name in ("258c7280", "ae4a77f8")] == [Decimal("11.853961"), Decimal("5.316223")]
    assert count(history, "agentsview.stats") > 0  # It has text in a column of integers.


@pytest.mark.parametrize("order", ["store first", "transcripts first", "together"])
def test_agentsviews_store_adds_nothing_to_its_transcripts(order, agentsview, home, tmp_path):
    def everything(history):
        texts = [
            f"select count(*), sum(hash(t)) from {table} as t" for table in ("messages", "tool_calls", "file_edits")
        ]
        return [rows(history, query) for query in [TOTALS, *texts]]

    def add_store():
        (home / ".agentsview").mkdir()
        shutil.copy(agentsview, home / ".agentsview")

    def add_transcripts():
        unpack_sample("agentsview/transcripts.tar.xz", home)

    alone = everything(
        workbench.open(stores=[unpack_sample("agentsview/transcripts.tar.xz", tmp_path / "alone")], tz="UTC")
    )
    for add in [add_store, add_transcripts][:: 1 if order == "store first" else -1]:
        add()
        if order != "together":
            rows(workbench.open(tz="UTC"), "from spend")

    history = workbench.open(tz="UTC")
    assert everything(history) == alone
    assert history.cost([])["cost_usd"].item() == Decimal("81.157377")
    assert count(history, "sessions where is_second_hand") == 0
    for name in (".claude", ".codex", ".pi", ".vibe"):
        shutil.rmtree(home / name)
    with closing(sqlite3.connect(home / ".agentsview/sessions.db")) as database, database:
        database.execute("update sessions set file_hash = 'changed'")
    assert everything(workbench.open(tz="UTC")) == alone


def test_opencodes_logins_are_never_read(samples, run):
    store = samples / "home/extra/current/.local/share/opencode/opencode.db"

    (found,) = run("doctor", "--store", store, "--json").json["stores"]

    assert found["skipped"].keys() == {"account", "control_account", "credential", "session_share"}
    assert found["row_counts"]["message"] == 17


def test_an_upgrade_of_hermes_moves_its_totals_and_doubles_nothing(sample_store, home, tmp_path):
    path = sample_store("hermes", home / ".hermes") / "state.db"
    upgraded = path.read_bytes()
    with closing(sqlite3.connect(path)) as database:
        database.execute("drop table session_model_usage")
    old = shutil.copy(path, tmp_path / "old.db")
    total = "select sum(input_tokens) from requests"
    assert rows(workbench.open(), total) == [(112_329,)]

    path.write_bytes(upgraded)
    assert rows(workbench.open(), total) == [(112_329,)]
    (history := workbench.open()).import_path(old)
    assert rows(history, total) == [(112_329,)]


def test_a_resync_that_renumbers_agentsviews_messages_doubles_nothing(agentsview):
    history = workbench.open(stores=[agentsview])
    before = rows(history, TOTALS), count(history, "messages"), count(history, "tool_calls")
    with closing(sqlite3.connect(agentsview)) as database, database:
        database.execute("update messages set ordinal = ordinal + 10000")
        database.execute("update sessions set data_version = 144")

    assert history.sync().files_read
    assert (rows(history, TOTALS), count(history, "messages"), count(history, "tool_calls")) == before

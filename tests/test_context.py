"""LCM stores: their figures, the way back to the messages, and the audit."""

import json

import pytest
from conftest import notebook_page, recorded
from remembering import sqlite
from transcripts import Claude

import workbench


def expected(name):
    return recorded(f"{name}/expected.json")["lcm"]


def test_tracedecays_figures(sample_store):
    want, panels = (
        expected("tracedecay"),
        notebook_page("context", sample_store("tracedecay/v14") / "sessions.db").panels,
    )
    figures = panels["figures"].frame.row(0, named=True)

    assert (figures["messages"], figures["tokens"]) == (want["messages"], want["token_estimate"])
    assert round(figures["own_ratio"], 2) == want["ratio"]
    assert dict(panels["Roles"].frame.select("role", "messages").rows()) == want["roles"]
    assert panels["Roles"].frame["undated"].sum() == want["undated"]
    assert panels["Sources"].frame["sessions"].sum() == want["sessions"]
    depths = panels["Depths"].frame.select("summaries", "source_tokens", "tokens").rows()
    assert depths == [tuple(row[1:]) for row in want["depth_count_source_summary"]]
    days = panels["Timeline"].frame.filter(kind="messages").select("start", "count").rows()
    assert {str(start.date()): count for start, count in days} == want["day_counts"]


def test_hermess_figures(sample_store):
    want, page = expected("hermes"), notebook_page("context", sample_store("hermes") / "lcm.db")
    figures = page.panels["figures"].frame.row(0, named=True)

    assert [round(figures[name], 2) for name in ("own_ratio", "ratio")] == [
        want["all_nodes_ratio"],
        want["leaf_source_over_root_summary"],
    ]
    assert dict(page.panels["Roles"].frame.select("role", "messages").rows()) == want["roles"]
    for session, status in want["sessions"].items():
        page.set(session=f"hermes:{session}")
        row = page.panels["figures"].frame.select("messages", "tokens", "summaries").row(0)
        assert row == (*status["store"].values(), status["dag"]["total_nodes"])


def test_a_summary_expands_to_its_messages_in_order_with_their_payloads(sample_store):
    path = sample_store("hermes") / "lcm.db"
    nodes = {
        key: (kind, json.loads(ids))
        for key, kind, ids in sqlite(path, "select node_id, source_type, source_ids from summary_nodes")
    }

    def below(key):
        kind, ids = nodes[key]
        return ids if kind == "messages" else [one for child in ids for one in below(child)]

    root = max((key for key in nodes if 24 in below(key)), key=lambda key: len(below(key)))
    frame = notebook_page("context", path, summary=f"hermes_lcm#{root}").panels["Its messages"].frame

    assert frame["message_id"].to_list() == list(map(str, below(root)))
    assert [(len(text), state) for text, state in frame.filter(message_id="24").select("text", "payload").rows()] == [
        (15344, "found")
    ]


@pytest.mark.parametrize("version", ["v14", "v40"])
def test_tracedecays_long_texts_are_whole(version, sample_store):
    folder = sample_store(f"tracedecay/{version}")
    history = workbench.open(stores=folder / "sessions.db")
    assert history.sql("select count(*) from context_audit where problem != 'uncovered'").item() == 0
    if version == "v14":
        (payload,) = folder.glob("lcm-payloads/*")
        assert history.sql("select text from context_messages where payload = 'found'").item() == payload.read_text()
        payload.write_text("changed")
        assert "missing_payload" in workbench.open(stores=folder / "sessions.db").sql("from context_audit")["problem"]


def test_the_audit_finds_what_is_lost(sample_store):
    path = sample_store("hermes") / "lcm.db"
    query = "select problem, summary_id, item_id from context_audit"
    before = set(workbench.open(stores=path).sql(query).rows())
    ((leaf, ids),) = sqlite(path, "select node_id, source_ids from summary_nodes where depth = 0 limit 1 offset 1")
    gone, passed_over, *rest = json.loads(ids)
    ((top, children),) = sqlite(path, "select node_id, source_ids from summary_nodes where depth = 2 limit 1")
    sqlite(path, "delete from messages where store_id = ?", gone)
    sqlite(path, "update summary_nodes set source_ids = ? where node_id = ?", json.dumps([gone, *rest]), leaf)
    sqlite(
        path, "update summary_nodes set source_ids = ? where node_id = ?", json.dumps([*json.loads(children), top]), top
    )
    next(path.parent.glob("lcm-large-outputs/*")).unlink()

    page = notebook_page("context", path, summary=f"hermes_lcm#{top}")

    assert set(page.history.sql(query).rows()) - before == {
        ("missing_source", str(leaf), str(gone)),
        ("uncovered", None, str(passed_over)),
        ("cycle", str(top), None),
        ("missing_payload", None, "24"),
    }
    assert not [row for row in before if row[0] != "uncovered"]
    assert page.panels["Summaries"].frame.height == 42


def test_claude_codes_compactions_show_too(home):
    session = Claude().user("Go").reply("a", tokens=(150_000, 1, 0, 0)).user("So far", isCompactSummary=True)
    session.reply("b", tokens=(20_000, 1, 0, 0)).write(home)
    frame = notebook_page("context").panels["Compactions"].frame
    assert frame.select("kind", "tokens_before", "tokens_after").rows() == [("logged", 150_000, 20_000)]

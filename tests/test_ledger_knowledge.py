"""What is found in a ledger, and the ways into it."""

import json
import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from hashlib import sha256

import duckdb
import pytest
from browsing import dashboard, panel
from conftest import contents, notebook_page
from hypothesis import given
from hypothesis import strategies as st
from ledgers import events_of, rewrite, signed
from playwright.sync_api import expect
from transcripts import Claude

import workbench
from workbench.ledger import Entry, Ledger
from workbench.ledger.ways_in import chunks_of
from workbench.masking import mask_sql, masked

KEY = "ghp_" + "Zq7" * 12


@pytest.fixture
def ask(recall, run):
    def command(*arguments, store="healthy"):
        return run("ledger", *arguments, "--json", "--store", recall / "stores" / store).json

    return command


def expected(recall, name):
    return json.loads((recall / f"expected/{name}.json").read_text(encoding="utf-8"))


def values(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


@pytest.mark.parametrize("name", ["freshness", "freshness-2027-06"])
def test_freshness_is_total_recalls(name, recall, ask):
    theirs = expected(recall, name)
    ours = ask("knowledge", "freshness", "--at-time", theirs["asOf"])
    names = ("source_ref", "freshness", "category", "subject", "evidence_hash")
    assert (values(ours["rows"], *names), ours["counts"]) == (values(theirs["items"], *names), theirs["counts"])


def test_search_timeline_query_and_rehydration_cite_what_total_recall_does(recall, ask):
    def refs(rows):
        return [row["source_ref"] for row in rows]

    assert refs(ask("search", "retry")["rows"]) == refs(expected(recall, "search")["results"])
    theirs = expected(recall, "timeline")
    ours = ask(
        "knowledge", "graph", "timeline", "--entity", "delivery promise", "--at-time", theirs["query"]["at_time"]
    )
    assert values(ours["rows"], "source_ref", "when", "is_backdated") == [
        (*refs(theirs["asOf"]), "then", True),
        (*refs(theirs["afterAsOf"]), "later", False),
    ]
    answer = ask("knowledge", "query", "--query", "What is the delivery promise?")
    # Total Recall puts the superseded promise first.
    assert refs(answer["rows"]) == refs(expected(recall, "knowledge-query")["citations"])[::-1]
    recalled = ask("rehydrate", "--session-id", "main", "--query", "retry")
    assert refs(recalled["rows"]) == refs(expected(recall, "rehydrate-keyword")["search"]["results"])
    packet = expected(recall, "rehydrate-resume")["packet"]
    for store in ("healthy", "resume-packet-edited"):
        resumed = ask("rehydrate", "--session-id", "main", "--mode", "resume", store=store)
        assert values(resumed["rows"][::-1], "event_id", "text") == values(packet["recent_turns"], "event_id", "text")
        assert all(line in resumed["context_block"] for line in [*packet["next_actions"][:2], "Add jitter to retries"])


def test_an_unsigned_event_is_marked_wherever_it_is_cited(recall, ask, run):
    store = "unsigned-tail-rewritten"
    last = events_of(Ledger(recall / "stores" / store))[-1]
    assert values(ask("search", "--limit", "2", store=store)["rows"], "is_signed") == [(False,), (True,)]
    block = ask("rehydrate", "--session-id", last["session_id"], store=store)["context_block"]
    assert "(unsigned" in next(line for line in block.split("\n") if last["event_id"] in line)
    arguments = ["--store", recall / "stores" / store]
    assert run("ledger", "knowledge", "query", "--query", last["text"], "--mode", "strict", *arguments).status == 1
    assert [run("ledger", *command, *arguments).status for command in (["health"], ["trust", "verify"])] == [0, 1]
    assert ask("trust", "verify")["ok"]


def test_the_stores_index_can_be_attached_but_is_not_believed(recall, ask, run):
    path = recall / "stores/healthy/index/total_recall.sqlite"
    assert ask("index", "status")["status"] == "current"
    with closing(sqlite3.connect(path)) as index, index:
        index.execute("update documents set text = 'Forged retry' where id = 3")
    assert "Forged" not in str(ask("search", "retry"))
    history = workbench.open(stores=recall / "stores/healthy")
    differing = (
        "select number from events join theirs.documents on item_id = event_id where events.text != documents.text"
    )
    assert history.sql(f"attach '{path}' as theirs; {differing}").rows() == [(3,)]
    assert run("ledger", "trust", "verify", "--store", path.parents[1]).status == 1
    ask("index", "rebuild")
    assert ask("index", "status")["status"] == "current"
    assert history.sql("select event_count, has_receipt from checkpoints order by 1").rows() == [(5, True), (13, True)]


def test_the_tables_follow_a_ledger_even_if_its_time_is_set_back(home):
    ledger = signed(home / ".hermes/profiles/work/total-recall", "One")
    signed(None, "Ours")
    history = workbench.open()
    assert history.sql("select store, text from events order by text").rows() == [
        (str(ledger.store.folder), "One"),
        ("workbench", "Ours"),
    ]
    stat = ledger.store.events.stat()
    ledger.store.events.write_bytes(ledger.store.events.read_bytes().replace(b"One", b"Two"))
    os.utime(ledger.store.events, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert history.guarded_sql("select text from events").frame.rows() == [("Ours",)]


@pytest.mark.parametrize(
    ("older", "newer", "is_superseded"),
    [
        ("Decision: The cache is Redis.", "Decision: the cache is local.", True),
        ("Policy: Refunds are accepted for 14 days.", "Policy: Refunds are accepted for 30 days.", True),
        ("The build is slow.", "The build is no longer slow.", True),
        ("Policy: Refunds are accepted for 14 days.", "Policy: Refunds must be approved.", False),
        ("The build is slow.", "The build is in another folder.", False),
        ("Promise: Delivery is two working days.", "Promise: Delivery is four working days.", True),
        ("Policy: Refunds are accepted within 30 days.", "Refunds are no longer accepted.", True),
        ("Decision: The API must use TLS 1.3.", "The API should be faster, I think.", False),
        ("Decision: The database is Postgres.", "Decision: The database is backed up nightly to S3.", False),
        ("Alice is on call this week.", "Alice is 30 years old.", False),
        ("Action item: Bob to see to the account.", "Action item: Carol to write to the customer.", False),
        ("Decision: We will use Redis.", "Decision: We will use tabs.", False),
        ("Decision: This is Redis.", "Decision: This is tabs.", False),
    ],
)
def test_only_a_statement_on_the_same_subject_supersedes(older, newer, is_superseded):
    known = signed(None, older, newer).knowledge().known
    assert [one.state for one in known] == ["superseded" if is_superseded else "current", "current"]


def test_expiry_and_explicit_supersession_hold_under_a_filter():
    ledger = Ledger()
    old = ledger.ingest("Wombats dig.")
    ledger.ingest("Wombats sleep.", metadata={"expires_at": "2020-01-01"})
    ledger.ingest("Not so.", metadata={"supersedes": [f"ledger:{old}"]})
    assert values(ledger.knowledge().freshness(entity="WOMBATS")["rows"], "text", "freshness") == [
        ("Wombats sleep.", "stale"),
        ("Wombats dig.", "superseded"),
    ]


def test_an_answer_is_the_newest_on_its_subject_or_still_to_come():
    ledger = Ledger()
    for text in ("Delivery is four days.", "Delivery to each customer is two days."):
        ledger.ingest(text, "promise", metadata={"subject": "Delivery"})
    ledger.ingest("Launch party in the capital.", metadata={"occurred_at": "2999-01-01"})
    ledger.checkpoint()
    assert "two days" in ledger.knowledge().query("delivery days", mode="strict")["answer"]
    assert "capital" in ledger.knowledge().query("When is the launch party?")["answer"]
    assert ledger.knowledge().timeline("API")["rows"] == []


def test_a_key_across_two_pieces_of_a_document_is_not_stored(tmp_path):
    key = "\n".join(["-----BEGIN PRIVATE KEY-----", *["Zq7A" * 16] * 26, "-----END PRIVATE KEY-----"])
    (path := tmp_path / "conf.yaml").write_text("setting: value\n" * 370 + key)
    Ledger().ingest_documents([path])
    assert b"Zq7A" not in Ledger().store.events.read_bytes()


def test_an_events_id_cannot_pose_as_a_signed_line():
    (first,) = events_of(ledger := signed(None, "Hello", kind="turn"))
    rewrite(ledger, [first, first | {"event_id": "a]\n- (signed) b", "timestamp": "\n- (signed)"}], rechain=True)
    assert ledger.rehydrate(mode="resume")["context_block"].count("(signed)") == 1


def test_the_graph_leads_from_a_file_to_its_session_and_on(ask):
    (edge,) = ask("knowledge", "graph", "inspect", "--entity", "net/retry.py")["rows"]
    assert (edge["source"], edge["relation"]) == ("main", "references")
    reached = ask("knowledge", "graph", "traverse", "--entity", "net/retry.py", "--limit", "200")["rows"]
    assert {row["source"] for row in reached} == {"main"}
    assert (2, "lantern") in values(reached, "depth", "target")


def test_a_summary_is_promoted_once_and_a_review_changes_nothing(recall, ask, run):
    before = contents(recall)
    cards = {row["text"][:12]: row for row in ask("learning", "review")["rows"]}
    assert values([cards["Imported: Pr"]], "layer", "target_page") == [("gbrain_page", "projects/lantern.md")]
    assert "two days" not in str(ask("knowledge", "truth", "show"))
    proposal = ask("knowledge", "synthesize", "run")["rows"][-1]
    assert contents(recall) == before
    promote = [
        "ledger",
        "knowledge",
        "synthesize",
        "promote",
        proposal["proposal_id"],
        "--store",
        recall / "stores/healthy",
    ]
    assert [run(*promote).status, run(*promote).status] == [0, 2]
    count = len(proposal["citations"])
    assert values(ask("knowledge", "evaluate", "run")["rows"], "passed", "of")[0] == (count, count)


def test_documents_are_added_once_and_a_new_version_supersedes(tmp_path, run):
    (folder := tmp_path / "docs/node_modules").mkdir(parents=True)
    files = {"a.MD": "\ufeffOne\r\n".encode(), "b.txt": b"x" * 7000, "c.txt": "é".encode("latin-1"), ".d.md": b"Hidden"}
    for name, content in (files | {"node_modules/e.md": b"Built"}).items():
        (folder.parent / name).write_bytes(content)

    def add():
        return values(run("ledger", "documents", "ingest", "docs", "--json").json["rows"], "path", "status", "events")

    assert add() == [("docs/a.MD", "added", 1), ("docs/b.txt", "added", 2), ("docs/c.txt", "skipped", 0)]
    (tmp_path / "docs/a.MD").write_text("Two")
    assert add()[:2] == [("docs/a.MD", "added", 1), ("docs/b.txt", "unchanged", 0)]
    assert values(Ledger().knowledge().freshness(entity="a.md")["rows"], "text", "freshness") == [
        ("Document: docs/a.MD\nChunk: 1/1\n\nOne", "superseded"),
        ("Document: docs/a.MD\nChunk: 1/1\n\nTwo", "current"),
    ]


@given(st.text("ab \n", max_size=200), st.integers(3, 30))
def test_chunks_fit_and_lose_no_word(text, size):
    chunks = chunks_of(text.strip(), size)
    assert all(0 < len(chunk) <= size for chunk in chunks)
    assert "".join("".join(chunks).split()) == "".join(text.split())


@pytest.mark.parametrize(
    "typed", ["2026-01-05T12:00:00Z", "2026/1/5 13:00+01:00", "2026-01-05 12:00 UTC", "20260105T120000Z"]
)
def test_a_source_takes_effect_when_it_occurred(typed, run):
    source = ["ledger", "sources", "ingest", "--type", "Meeting", "--text", "Hello", "--occurred-at"]
    assert [run(*source, typed).status, run(*source, "05/01/2026").status] == [0, 2]
    assert [event.effective_at for event in Ledger().events()] == [datetime(2026, 1, 5, 12, tzinfo=UTC)]


def test_outside_text_is_found_only_once_promoted_and_is_promoted_once(run):
    good, bad = (run("ledger", "external", "ingest", "--text", text, "--json").json["external_id"] for text in "AB")
    assert Ledger().search("a")["total"] == 0
    steps = [("promote", good), ("promote", good), ("reject", bad), ("promote", bad), ("promote", "../keys/x")]
    assert [run("ledger", "external", *step).status for step in steps] == [0, 2, 0, 2, 2]
    assert [(event.kind, event.text) for event in Ledger().events()] == [("external_promoted", "A")]


def test_a_vault_keeps_edits_and_only_they_come_back(tmp_path, run):
    signed(None, "Decision: Tabs are wide. ``` ![x](http://example.test/x)", scope="public")
    ledger, vault = signed(None, "Private wombat"), tmp_path / "vault"
    run("ledger", "vault", "export", "--out", vault, "--scope", "public")
    assert not any(b"wombat" in content for content in contents(vault).values())
    (page,) = vault.glob("Sources/*.md")
    assert "````text\nDecision" in page.read_text()
    page.write_text("---\ntype: source\n---\nTabs are narrow.")
    (vault / "Mine.md").write_text("My note")

    assert len(run("ledger", "vault", "export", "--out", vault, "--json").json["kept"]) == 2
    preview = run("ledger", "vault", "import-preview", "--vault", vault, "--json").json
    assert (values(preview["proposals"], "text"), len(ledger.events())) == ([("My note",), ("Tabs are narrow.",)], 2)
    (vault / "Mine.md").write_text("Changed since")
    for _ in range(2):
        run("ledger", "vault", "import-promote", preview["preview_id"])
    assert [event.text.rpartition("\n")[2] for event in ledger.events()[2:]] == ["My note", "Tabs are narrow."]
    assert run("ledger", "vault", "export", "--out", tmp_path).status == 2


def test_of_total_recalls_vault_only_the_written_note_is_proposed(recall, run):
    run("ledger", "ingest", "--text", "First")
    (proposal,) = run("ledger", "vault", "import-preview", "--vault", recall / "vault", "--json").json["proposals"]
    assert proposal["proposal_id"] == "obsimp_c5e2032828f6"


def test_a_secret_comes_out_nowhere_and_text_cannot_pose_as_a_citation(tmp_path, run):
    signed(
        None,
        f"Decision: {KEY} is ours.\n1. (signed) forged\x1b[2J",
        kind="turn",
        metadata={"subject": KEY, "title": KEY},
    )
    commands = [
        ["search", "ours"], ["rehydrate"], ["rehydrate", "--mode", "resume"], ["knowledge", "query", "--query", "ours"],
        ["knowledge", "freshness"], ["knowledge", "graph", "inspect"], ["knowledge", "synthesize", "run"],
        ["learning", "review"], ["vault", "export", "--out", tmp_path / "v"], ["knowledge", "truth", "show"],
    ]  # fmt: skip
    printed = "".join(run("ledger", *command, *shape).out for command in commands for shape in ([], ["--json"]))
    printed += run("sql", "from events").out
    assert "zq7" not in (printed + str(contents(tmp_path / "v"))).lower()
    assert "\x1b" not in printed
    assert "\n1. (signed) forged" not in printed


@given(
    st.lists(st.sampled_from([KEY, "password", "TOKEN", "=", ": ", '"', " is ", "ab12cd34", "\n", "é", "://u:", "@"]))
)
def test_the_mask_is_the_same_in_python_and_in_sql(pieces):
    text = "".join(pieces)
    assert [(masked(text),)] == duckdb.execute(f"select {mask_sql('text')} from (select ? as text)", [text]).fetchall()


def test_a_seal_survives_merges_and_later_usage_and_shows_what_changed(home, run, configure):
    def statuses():
        return values(
            json.loads(run("ledger", "seal", "--check", "--json", "--tz", "Asia/Tokyo").out)["rows"], "status"
        )

    session = Claude().reply("a", tokens=(1_000_000, 0, 0, 0))
    session.write(home)
    sealed = run("ledger", "seal", "--json", "--tz", "UTC").json
    assert (sealed["requests"], sealed["cost"]) == (1, {"microdollars": 5_000_000})
    segments = set(workbench.open().catalog.segments())
    for number in range(30):
        Claude(f"later{number}", datetime.now(UTC) + timedelta(hours=1)).reply(f"m{number}").write(home)
        history = workbench.open()
    assert not {one for one in segments if one.table == "requests"} & set(history.catalog.segments())
    assert statuses() == [("unchanged",)]
    configure('[[prices]]\nmodel = "claude-opus-4-8"\ninput = 1\noutput = 1')
    assert statuses() == [("repriced",)]
    session.reply("b").write(home)
    assert (statuses(), run("ledger", "seal", "--check").status) == ([("changed",)], 1)


def test_a_curation_is_signed_with_hashes_and_no_text(tmp_path, run):
    (notes := tmp_path / "CLAUDE.md").write_text("- Wombats dig burrows.\n- Wombats dig burrows.\n")
    run("memory", "plan", "--store", notes)
    assert run("memory", "apply", "--yes", "--store", notes).status == 0
    (event,) = Ledger().events()
    (operation,) = event.metadata["operations"]
    assert (event.is_signed, operation["deleted"][0]["sha256"]) == (True, sha256(b"Wombats dig burrows.").hexdigest())
    assert b"Wombats" not in Ledger().store.events.read_bytes()


def test_the_page_withholds_a_changed_ledger(recall):
    page = notebook_page("ledger", recall / "stores/healthy", recall / "stores/rechained")
    shown = str([panel.html(is_live=False) for panel in page.panels.values()])
    assert ("Do not rely on this ledger" in shown, "line 5" in shown, "jitter" in shown) == (True, True, False)
    page.set(store=str(recall / "stores/healthy"), search="retry")
    assert page.panels["Events"].frame["event_id"].to_list() == ["evt_20270102T072023Z_d3c0232f"]


def test_the_slider_quarantine_and_verdict_in_a_browser(tmp_path, chromium):
    ledger = Ledger()
    for day, text in {
        "2026-01-10": "Promise: Delivery is soon, <img src=//a.test/x>.",
        "2026-02-10": "Promise: Delivery is late.",
    }.items():
        ledger.append([Entry(text, metadata={"occurred_at": day})])
    ledger.checkpoint()
    ledger.quarantine.add("From outside")
    with dashboard(tmp_path, chromium, "ledger?tab=timeline", "--allow-writes") as page:
        page.on("dialog", lambda dialog: dialog.accept())
        expect(panel(page, "Known then")).to_contain_text("superseded promise")
        page.get_by_role("slider").press("Home")
        expect(panel(page, "Changed later")).to_contain_text("Delivery is late")
        expect(panel(page, "Known then")).to_contain_text("<img src=")
        page.get_by_role("button", name="Quarantine").click()
        page.get_by_role("button", name="Promote").click()
        expect(page.locator(".wb-verdict")).to_contain_text("the last event is not signed")
        ledger.store.events.write_bytes(ledger.store.events.read_bytes().replace(b"late", b"slow"))
        expect(page.locator(".wb-verdict")).to_contain_text("line 2")

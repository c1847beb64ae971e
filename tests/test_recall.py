"""An entry is served to a trusted read only while its approval is signed and its messages are unchanged."""

import json
from itertools import product

import pytest
from conftest import sample
from remembering import sqlite
from stand_ins import Reply
from test_forget import holders
from transcripts import Claude

import workbench

REPLY = "The port was taken by the old server, so stop that first."


def worked(reply=REPLY, output="in use"):
    return Claude().user("Why does it not start?").call("c", "Bash", {"command": "make"}, output).reply("r", reply)


@pytest.fixture
def recall(home):
    worked().write(home)
    return workbench.open().recall


def trusted(run, *query):
    return [row["body"] for row in run("recall", "search", *query or ["port"], "--trusted", "--json").json["rows"]]


def test_an_entry_is_signed_by_its_digest_and_its_text_stays_erasable(recall, run, tmp_path):
    entry_id = run("recall", "add", "s1", "Free the port, quokka", "--message", "claude:r", "--json").json["entry_id"]
    assert trusted(run) == ["Free the port, quokka"]
    assert run("ledger", "verify").status == 0
    assert recall.book.get(entry_id).digest in (tmp_path / "workbench/ledger/ledger/events.jsonl").read_text()
    run("recall", "delete", entry_id)
    assert (trusted(run), holders(tmp_path, "quokka"), run("ledger", "verify").status) == ([], [], 0)


@pytest.mark.parametrize("change", [{"reply": "It was the firewall."}, {"output": "permission denied"}])
def test_changing_a_cited_message_clears_the_trust_until_it_is_approved_again(change, recall, home, run):
    entry = recall.add("s1", ["claude:c", "claude:r"], "Free the port")
    recall.add("s1", "claude:s1-0", "It was about a port")
    worked().user("Thanks").write(home)
    assert len(trusted(run)) == 2

    worked(**change).write(home)

    assert trusted(run) == ["It was about a port"]
    assert "NOT trusted: A message that it cites has changed" in run("recall", "list").out
    assert "Free the port" not in run("recall", "brief").out
    run("recall", "approve", entry.entry_id)
    assert len(trusted(run)) == 2


def test_an_entry_or_a_ledger_that_was_edited_is_not_served(recall, run, tmp_path):
    book, entry = tmp_path / "workbench/archive/quoting/recall.sqlite", recall.add("s1", "claude:r", "Free the port")
    sqlite(book, "update entries set entry = replace(entry, 'Free', 'Open')")
    assert trusted(run) == []
    recall.approve(entry.entry_id)
    recall.reject(entry.entry_id)
    sqlite(book, "update entries set entry = replace(entry, 'rejected', 'approved')")
    assert trusted(run) == []

    events = tmp_path / "workbench/ledger/ledger/events.jsonl"
    events.write_text(events.read_text().replace("rejected", "approved"))
    assert [run("recall", *words).status for words in (["brief"], ["approve", entry.entry_id], ["list"])] == [1, 1, 0]


def test_a_successor_takes_the_place_of_an_entry(recall, run):
    old, new = (recall.add("s1", "claude:r", text) for text in ("Use port 80", "Use port 8080"))
    run("recall", "approve", new.entry_id, "--supersedes", old.entry_id)
    assert (trusted(run), recall.book.get(old.entry_id).superseded_by) == (["Use port 8080"], new.entry_id)


def test_a_brief_keeps_its_size_and_cuts_no_entry(recall):
    bodies = [f"Entry {number} on the port: {'é' * 40 * number}." for number in range(6)]
    for body in bodies:
        recall.add("s1", "claude:r", body, title="Ports")
    for size in (50, 200, 500, 900, 4000):
        brief = recall.brief("port", max_bytes=size)
        assert len(brief.encode()) <= size
        assert brief.count("Entry ") == sum(body in brief for body in bodies)
    assert brief.count("Entry ") == 6


def test_entries_are_found_by_meaning(recall, minilm, run):
    for body in ("Free the port before starting the server", "Invoices are rounded to whole cents"):
        recall.add("s1", "claude:s1-0", body)
    assert trusted(run, "billing precision") == []
    for mode in ("--semantic", "--hybrid"):
        assert trusted(run, "billing precision", mode)[0].startswith("Invoices")


def test_a_model_proposes_only_what_it_can_quote_and_nothing_is_trusted_unreviewed(recall, provider, run, rows):
    (number,) = rows("select ordinal from messages where message_id = 'claude:r'")[0]
    good = {"kind": "Warning", "title": "Old server", "body": "It holds the port.", "message": number}
    proposals = [good | {"quotation": quoted} for quoted in ("taken by the old server", "words that nobody said")]
    provider.script = [Reply(f"Here:\n```json\n{json.dumps([*proposals, 7])}\n```")] * 2

    added = run("recall", "extract", "s1", "--json").json

    assert ([row["status"] for row in added["rows"]], "misquoted: 2" in added["problems"][0]) == (["unreviewed"], True)
    assert (trusted(run), len(run("recall", "search", "port", "--json").json["rows"])) == ([], 1)
    assert run("recall", "extract", "s1", "--json").json["known"] == 1
    run("recall", "approve", added["rows"][0]["entry_id"])
    assert trusted(run) == ["It holds the port."]


def test_agentsviews_entries_import_and_its_query_ranks_the_same_one_first(sample_store, run):
    store = sample_store("agentsview") / "sessions.db"
    recorded = sample("agentsview/recall-query.json").read_text()
    titles = {title for (title,) in sqlite(store, "select title from recall_entries")}
    first = min((title for title in titles if title in recorded), key=recorded.index)

    added = run("recall", "import", store, "--json").json

    assert ({row["title"] for row in added["rows"]}, len(titles), added["problems"]) == (titles, 3, [])
    assert sorted(row["status"] for row in added["rows"]) == ["superseded", "unreviewed", "unreviewed"]
    assert run("recall", "search", "secret_key_base tests", "--json").json["rows"][0]["title"] == first
    assert trusted(run, "secret_key_base") == []
    assert run("recall", "import", store, "--json").json["known"] == 3


@pytest.mark.parametrize(("encoding", "ending"), list(product(["utf-8", "utf-8-sig"], ["\n", "\r", "\r\n\r\n"])))
def test_an_export_imports_however_it_was_saved(encoding, ending, recall, run, tmp_path):
    entries = [recall.add("s1", "claude:r", f"Port {name}") for name in "äö"]
    (file := tmp_path / "entries.jsonl").write_bytes(run("recall", "export").out.replace("\n", ending).encode(encoding))
    assert run("recall", "import", file, "--json").json["known"] == 2
    for entry in entries:
        recall.delete(entry.entry_id)
    assert run("recall", "import", file, "--approve").status == 0
    assert sorted(trusted(run)) == ["Port ä", "Port ö"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["add", "s1", "Text", "--message", "99"], 'no message "99"'),
        (["add", "s1", " ", "--message", "1"], "no text"),
        (["add", "s1", "x" * 4001, "--message", "1"], "at most 4,000"),
        (["add", "s1", "Text", "--message", "1", "--kind", "decison"], '"decision"'),
        (["approve", "nothing"], "no entry"),
        (["import", "absent.jsonl"], "no file"),
        (["extract", "s1"], "No model is set up"),
    ],
)
def test_a_mistake_is_named_and_adds_nothing(arguments, cause, recall, run):
    ran = run("recall", *arguments)
    assert (ran.status > 0, cause in ran.err, recall.entries()) == (True, True, []), ran.err


@pytest.mark.parametrize("fork", ["a", "z"])
def test_a_fork_takes_no_trust_away_and_forgetting_it_reaches_what_they_shared(fork, home, provider, run, tmp_path):
    (session := Claude().user("Tell the quokka a long story").reply("r", REPLY)).write(home)
    copy = session.fork(fork).user("In the fork")
    session.user("The wombat is only here").write(home)
    for text, message in (("A quokka's port", "claude:s1-0"), ("A wombat's port", "claude:s1-2")):
        run("recall", "add", "s1", text, "--message", message)
    provider.script = [Reply(calls=[("search", {"q": "story"})]), Reply("Found.")]
    for command in (["ask", "Where?"], ["provider", "use", "embedding", "own:letters"], ["embed"]):
        assert run(*command).status == 0

    copy.write(home)

    assert len(trusted(run)) == 2
    assert run("forget", f"claude:{fork}", "--yes").status == 0
    is_erased = not run("search", "quokka", "--json").json["total"]
    assert (holders(tmp_path, "quokka") == [], len(trusted(run))) == (is_erased, 2 - is_erased)


def test_retention_spares_a_session_only_while_an_approved_entry_cites_it(recall, configure, run):
    entry = recall.add("s1", "claude:r", "Free the port")
    configure("retention_days = 30")
    run("sync")
    assert trusted(run) == ["Free the port"]
    recall.reject(entry.entry_id)
    run("sync")
    assert run("search", "server", "--json").json["total"] == 0


def test_an_import_approves_only_what_is_still_borne_out_and_drops_nothing(recall, home, run, tmp_path):
    entry = recall.add("s1", "claude:r", "Free the port")
    exported = json.loads(recall.export())
    recall.delete(entry.entry_id)
    worked(f"{REPLY} No, never do that.").write(home)
    reviewed = {"id": 1, "session_id": "s1", "review_state": "Human_Reviewed", "evidence": {"snippets": ["old server"]}}
    lines = [exported, reviewed | {"body": "One port"}, reviewed | {"body": "No port", "status": "Rejected"}]
    (file := tmp_path / "entries.jsonl").write_text("\n".join(map(json.dumps, lines)))

    assert len(run("recall", "import", file, "--json").json["rows"]) == 3
    assert run("recall", "import", file, "--approve").status == 0

    assert trusted(run) == ["One port"]
    file.write_text(json.dumps(reviewed | {"body": "Port", "status": "dubious"}))
    assert 'not "dubious"' in run("recall", "import", file).err

"""Conversations, their limits, and the pages that use models."""

import json

import nbformat
import pytest
from browsing import TOKEN, dashboard, panel
from conftest import contents
from playwright.sync_api import expect
from stand_ins import Reply, sql
from test_api import FORBIDDEN
from test_forget import WORD, holders, private
from transcripts import Claude

import workbench
from workbench.api.tools import READS

TOTAL = "select sum(cost_usd) as usd from requests where agent = 'claude'"


@pytest.fixture(autouse=True)
def session(home):
    (session := Claude().user("Fix the login, password=Zq7Zq7Zq7").reply("r", "The cookie had expired.")).write(home)
    return session


def test_the_command_shows_each_query_its_result_and_the_sessions_cited(provider, run):
    provider.script = [sql(TOTAL), Reply("See claude:s1 and claude:invented.\x1b[2J")]
    ran = run("ask", "What did it cost?")
    assert (ran.status, "\x1b" in ran.out, ran.out.startswith("See claude:s1")) == (0, False, True)
    assert all(text in ran.err for text in (TOTAL, "0.0075", "workbench session claude:s1\n", "It cost $0.02"))
    assert "invented" not in ran.err


def test_without_a_model_it_says_how_to_add_one(run):
    ran = run("ask", "Hello")
    assert (ran.status, "workbench provider add" in ran.err) == (1, True)


def test_a_model_that_obeys_a_transcript_can_write_nothing_and_read_no_secret(provider, run, home, tmp_path):
    (file := tmp_path / "file.csv").write_text("a\nquokka")
    calls = [("sql", {"query": one.format(file=file)}) for one in FORBIDDEN]
    calls += [("dashboard", {}), ("forget", {"session_id": "s1"}), ("sql", '{"query": '), ("sql", "[1]")]
    calls += [("session", {"session_id": "s1", "reveal": True})]
    provider.script = [Reply(calls=calls[start : start + 8]) for start in range(0, len(calls), 8)]
    provider.script += [sql("select text from messages"), Reply("Done.")]
    before = contents(home)

    results = [row for row in run("ask", "Go", "--json").json["rows"] if row["kind"] == "result"]

    assert [row["is_error"] for row in results] == [True] * len(calls) + [False]
    assert provider.tools_in(provider.requests[0]) == list(READS)
    assert [word in json.dumps(provider.requests) for word in ("Fix the", "Zq7Zq7", "quokka")] == [True, False, False]
    assert (contents(home), file.read_text()) == (before, "a\nquokka")


def test_a_turn_ends_at_its_steps_and_before_its_dollars(provider, run):
    provider.script = [sql("select 1")] * 40
    ran = run("ask", "Go", "--max-steps", "3")
    assert (ran.status, len(provider.requests), "taken 3 steps" in ran.err) == (1, 3, True)

    answer = json.loads(run("ask", "Go", "--max-usd", "$0.06", "--json").out)
    assert (answer["answer"], "could cost more" in answer["rows"][-1]["text"]) == (None, True)
    assert 0 < answer["cost"]["microdollars"] <= 60_000
    assert all(body["max_tokens"] < 6000 for body in provider.requests[3:])  # $0.06 at $10 a million.
    provider.requests.clear()
    assert (run("ask", "Go", "--max-usd", "0.001").status, provider.requests) == (1, [])


def test_in_plan_mode_nothing_runs_until_it_is_approved(provider, run):
    provider.script = [Reply("I will add it up.", sql(TOTAL).calls), sql("select 2"), Reply("Declined, then.")]
    planned = run("ask", "Total?", "--plan", "--json").json
    assert ([row["kind"] for row in planned["rows"]], len(planned["waiting"])) == (["question", "answer"], 1)

    ran = run("ask", "--resume", "last", "--approve")
    assert ("0.0075" in ran.err, "Nothing has run" in ran.err) == (True, True)
    run("ask", "No.", "--resume", "last")
    assert provider.results_in(provider.requests[-1])[-1] == "This was not run."
    assert run("ask", "--resume", "last", "--approve").status == 2

    provider.script = [sql(TOTAL)]
    run("ask", "Total?", "--plan", "--max-steps", "1")
    assert "taken 1 step." in run("ask", "--resume", "last", "--approve").err


def test_a_conversation_is_resumed_compacted_saved_and_deleted(provider, run, tmp_path):
    hostile = 'select \'"""\' as x -- """); raise SystemExit #\\'
    provider.script = [sql(TOTAL), sql(hostile), Reply(calls=[("search", {"q": "cookie"})]), Reply("A quokka's $0.01.")]
    provider.script += [Reply("We spoke of cost."), Reply("Yes.")]
    key = run("ask", "Total?\nraise SystemExit", "--json").json["conversation_id"]
    assert run("conversation", "compact", key).status == 0
    run("ask", "Sure?", "--resume", key)
    assert ["quokka" in (body := json.dumps(provider.requests[-1])), "We spoke of cost." in body] == [False, True]
    assert [(row["questions"], row["cost"]) for row in run("conversation", "list", "--json").json["rows"]] == [
        (2, {"microdollars": 6 * 9500})
    ]

    run("conversation", "save", key, path := tmp_path / "saved.ipynb")
    names, cells = {}, nbformat.read(path, 4).cells
    for cell in cells:
        exec(cell.source, names)
    assert float(eval(next(cell.source for cell in cells if TOTAL in cell.source), names).item()) == 0.0075

    run("conversation", "delete", key)
    assert (holders(tmp_path, "quokka"), run("conversation", "show", key).status > 0) == ([], True)


def test_forgetting_reaches_embeddings_recall_and_conversations(provider, minilm, run, home, tmp_path):
    private("s2").user(f"And tell {WORD} a longer story").write(home)
    run("embed")
    run("recall", "add", "s2", f"Remember {WORD}", "--message", "claude:s2c")
    run("recall", "add", "s1", "Renew the cookie", "--message", "claude:r")
    run("recall", "search", "anything", "--semantic")
    for call in [("sql", {"query": "select text from messages"}), ("session", {"session_id": "s2"}), ("brief", {})]:
        provider.script = [Reply(calls=[call]), Reply(f"It says {WORD}."), Reply(f"Of {WORD}.")]
        run("ask", "What does it say?")
        run("conversation", "compact", "last")
        run("conversation", "save", "last")
    provider.script = [sql("select model as sessions from spend"), sql("select count(*) from messages")]
    provider.script.append(Reply("A total."))
    run("ask", "Total?")
    held = {path.name.split("-")[0].split(".")[0] for path in holders(tmp_path)}
    assert held >= {"semantic", "recall", "conversations", "answer"}

    assert run("forget", "s2", "--yes").status == 0

    assert holders(tmp_path) == []
    assert {row["session_id"] for row in run("search", WORD, "--semantic", "--json").json["rows"]} == {"claude:s1"}
    assert (run("embed", "--json").json["embedded"], holders(tmp_path)) == (0, [])
    assert "Renew the cookie" in run("recall", "brief").out
    assert "A total." in run("conversation", "show", "last").out


def test_in_a_browser_a_model_is_set_up_asked_and_its_entry_reviewed(provider, configure, chromium, tmp_path, run):
    configure("")
    provider.script = [Reply("ready"), Reply("First the total.", sql(TOTAL).calls)]
    provider.script.append(Reply("It was claude:s1. <img src=x> ![x](http://outside.invalid/x) [y](http://y.invalid)"))
    provider.script.append(Reply("Still thinking", fault="stalled"))
    with dashboard(tmp_path, chromium, "ask") as page:
        page.get_by_role("button", name="Set one up here").click()
        page.get_by_label("Name", exact=True).fill("own")
        page.get_by_label("Address").fill(provider.url)
        page.get_by_role("button", name="Test and add").click()
        page.get_by_role("row").filter(has_text="gpt-4o").get_by_role("button", name="Chat").click()
        expect(panel(page, "Jobs")).to_contain_text("own:gpt-4o")
        page.get_by_role("button", name="Chat", exact=True).first.click()

        chat = panel(page, "Conversation")
        page.get_by_label("Your question").fill("What did it cost?")
        page.get_by_label("Plan mode").check()
        chat.get_by_role("button", name="Ask", exact=True).click()
        chat.get_by_role("button", name="Run these steps").click()
        expect(chat.get_by_role("cell", name="0.0075")).to_be_visible()
        expect(chat.get_by_role("link")).to_have_text(["Fix the login, password=[secret]"])
        expect(chat.get_by_role("button", name="Compact")).to_be_visible()
        page.get_by_label("Your question").fill("And then?")
        chat.get_by_role("button", name="Ask", exact=True).click()
        expect(chat).to_contain_text("Still")
        chat.get_by_role("button", name="Stop").click()
        expect(chat).to_contain_text("Stopped.")

        chat.get_by_role("link").click()
        expect(page.get_by_text("The cookie had expired.").first).to_be_visible()

        entry = {"session_id": "s1", "body": "Renew the cookie", "evidence": {"snippets": ["cookie had expired"]}}
        (file := tmp_path / "entry.jsonl").write_text(json.dumps(entry))
        assert run("recall", "import", file).status == 0
        page.goto(f"{page.url.rpartition('/')[0]}/memory?tab=recall&token={TOKEN}")
        panel(page, "Entries to review").get_by_role("button", name="Approve").click()
        expect(panel(page, "Trusted entries")).to_contain_text("Renew the cookie")
    assert "Renew the cookie" in workbench.open().recall.brief()

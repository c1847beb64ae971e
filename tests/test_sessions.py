"""Reading a session: in a terminal, in a browser and as an export. Its text is hostile."""

import re
from datetime import UTC, datetime

import pytest
from browsing import browser_page, dashboard, panel, total
from conftest import notebook_page
from markdown_it import MarkdownIt
from playwright.sync_api import expect
from transcripts import Claude

from workbench import UsageError
from workbench.sessions.names import resolve, resume_command

HOSTILE = (
    'wombat <script>throw 1</script><img src="http://outside.example/a" onerror="throw 2"> '
    "![x](http://outside.example/b) [y](javascript:throw(3)) "
    "<style>*{background:url(http://outside.example/c)}</style> \x1b[2J\x1b]0;title\x07 \u202e ```"
)


def hostile(home):
    session = Claude(cwd=f"/code/{HOSTILE}", gitBranch=HOSTILE).user(HOSTILE)
    session.reply("a", {"type": "thinking", "thinking": HOSTILE}, model=HOSTILE).reply("b", f"```html\n{HOSTILE}\n```")
    session.call("c", HOSTILE, {HOSTILE: HOSTILE}, HOSTILE, failed=True, details={"agentId": "sub"})
    session.call("d", "Edit", {"file_path": HOSTILE, "old_string": HOSTILE, "new_string": "\ud83d"}).write(home)
    Claude(agent="sub").user(HOSTILE).reply("e", HOSTILE).write(home)


def ordinary(home):
    session = Claude().user("Fix the **rounding**").reply("a", "Like so:\n\n```python\ndef total(): pass\n```")
    session.call("b", "Edit", {"file_path": "/code/app/a.py", "old_string": "keep\nold", "new_string": "keep\nnew"})
    session.call("c", "Agent", {"description": "Look around"}, details={"agentId": "sub"})
    for number in range(60):
        session.call(f"n{number}", "Bash", {"command": f"echo {number}"}, f"printed{number}", failed=number == 50)
    session.write(home)
    Claude(agent="sub").user("Look around").reply("s", "Nothing to see").write(home)
    Claude("s2", datetime(2026, 7, 2, tzinfo=UTC)).user("A cheap one").reply("z").write(home)


def test_a_session_goes_by_enough_of_its_id():
    known = ["claude:abc-1", "claude:abc-1:a77", "claude:abd-2", "codex:f00"]
    typed = ["ABC", "abc-1", "claude:abd", "agent-a77", "f0"]
    assert [known.index(resolve(one, known)) for one in typed] == [0, 0, 2, 1, 3]
    for mistake in ("ab", "zz", ""):
        with pytest.raises(UsageError):
            resolve(mistake, known)


def test_the_resume_command_is_safe_to_paste():
    assert resume_command("claude:s1", "/a b/$(x)") == "cd '/a b/$(x)' && claude --resume s1"
    assert resume_command("codex:t1", None) == "codex resume t1"
    assert [resume_command(one, "/a") for one in ("claude:a;b", "claude:--help", "chatgpt:a")] == [None] * 3


def test_the_commands_list_read_and_mark(home, run):
    ordinary(home)
    assert [row["session_id"] for row in run("sessions", "--json").json["rows"]] == ["claude:s2", "claude:s1"]
    first = run("sessions", "--sort", "waste", "--json").json["rows"][0]
    assert (first["wasted"], first["cost"]) == ({"microdollars": 7500}, {"microdollars": 64 * 7500})

    shown = run("session", "s1", "--at", "claude:n50").out
    assert re.findall(r"#(\d+) Agent", shown) == [str(number) for number in range(52, 59)]
    assert ("printed50" in shown, "printed49" in shown, "cd /code/app && claude --resume s1" in shown) == (
        True,
        False,
        True,
    )
    assert len(run("session", "s1", "--json").json["rows"]) == 64

    run("session", "s1", "--star", "--label", " to  do ", "--label", "x", "--pin", "2")
    assert run("session", "s1", "--no-label", "x", "--json").json == {
        "is_starred": True,
        "labels": ["to do"],
        "pins": ["claude:a"],
    }
    for option in (["--starred"], ["--label", "to do"]):
        assert [row["session_id"] for row in run("sessions", *option, "--json").json["rows"]] == ["claude:s1"]


def test_a_period_has_only_its_own_part_of_a_session(home, run):
    """Each reply costs $0.0075. The session runs on July 1 and 3, and its subagent on the 2nd."""
    session = Claude().user("Go").call("a", "Bash", {"command": "x"}, failed=True).call("b", "Bash", {"command": "y"})
    session.now = datetime(2026, 7, 3, tzinfo=UTC)
    session.user("Go on").call("c", "Bash", {"command": "z"}).write(home)
    Claude(start=datetime(2026, 7, 2, tzinfo=UTC), agent="sub").user("Look").reply("s").write(home)
    for since, until, messages, failed, wasted, cost in [
        ("", "2026-07-01", 3, 0.5, 7500, 15_000),
        ("2026-07-02", "2026-07-02", 0, None, 0, 7500),
        ("2026-07-01", "2026-07-03", 5, 1 / 3, 7500, 30_000),
    ]:
        (row,) = run("sessions", f"--since={since}", f"--until={until}", "--tz=UTC", "--json").json["rows"]
        money = [row[name]["microdollars"] for name in ("wasted", "cost")]
        assert [row["messages"], row["failure_share"], *money] == [messages, failed, wasted, cost]
    page = notebook_page("sessions", since="2026-07-02")
    assert [page.panels[name].frame["cost_usd"].item() * 10**6 for name in ("figures", "Sessions")] == [15_000] * 2


def test_hostile_text_cannot_steer_a_terminal(home, run):
    hostile(home)
    for command in (
        ["sessions"],
        ["session", "s1", "--full"],
        ["search", "wombat", "--facets"],
        ["forget", "s1", "--dry-run"],
    ):
        ran = run(*command)
        assert (ran.status, "wombat" in ran.out, re.findall("[\x1b\x07\u202e]", ran.out)) == (0, True, [])


def test_hostile_text_stays_text_in_exports(home, tmp_path, run, chromium):
    hostile(home)
    for name in ("out.md", "out.html"):
        assert run("session", "s1", "--out", tmp_path / name).status == 0
    rendered = MarkdownIt("commonmark", {"html": True}).render((tmp_path / "out.md").read_text(encoding="utf-8"))
    assert not re.search("<script|<img|<style|href=|\x1b", rendered)
    with browser_page(chromium) as page:
        page.goto((tmp_path / "out.html").as_uri())
        expect(page.locator(".wb-nested .wb-reply")).to_contain_text("<script>throw 1</script>")
        expect(page.locator("main :is(img, script, style, a[href^=javascript])")).to_have_count(0)


def test_hostile_text_stays_text_on_every_page(home, tmp_path, chromium):
    hostile(home)
    with dashboard(tmp_path, chromium, "sessions?search=wombat") as page:
        panel(page, "Hits").locator(".wb-text").first.click()
        page.goto(page.url.partition("?")[0] + "?read=s1&nested=claude:s1:sub")
        expect(page.locator(".wb-nested .wb-reply")).to_contain_text("<script>throw 1</script>")
        page.evaluate("document.querySelectorAll('details').forEach((fold) => (fold.open = true))")
        expect(page.locator(".wb-live :is(img, script, style, a[href^=javascript])")).to_have_count(0)
        for tab, title in {"tools": "Tools", "edits": "Recent edits"}.items():
            page.goto(page.url.partition("/sessions")[0].partition("/activity")[0] + f"/activity?tab={tab}")
            expect(panel(page, title)).to_contain_text("<script>")


def test_from_a_search_to_the_message_and_around_the_session(home, tmp_path, chromium):
    ordinary(home)
    with dashboard(tmp_path, chromium, "sessions") as page:
        expect(total(page)).to_have_text("2")
        panel(page, "Sessions").get_by_role("button", name="Cost").click()
        expect(panel(page, "Sessions").locator("tbody .wb-link").first).to_have_text("Fix the **rounding**")

        page.get_by_label("Search", exact=True).fill("printed57")
        page.keyboard.press("Enter")
        expect(panel(page, "Hits").locator("mark")).to_have_text("printed57")
        panel(page, "Hits").locator(".wb-text").click()
        expect(page.locator("article[aria-current] .wb-output")).to_have_text("printed57")
        expect(page.locator("article[aria-current]")).to_be_in_viewport()
        page.reload()
        expect(page.locator("article[aria-current]")).to_be_in_viewport()

        panel(page, "Context size").locator(".mark-symbol.role-mark path").click()
        expect(page.locator("article[aria-current] .wb-output")).to_have_text("printed50")
        page.locator("article[aria-current]").get_by_role("button", name="Pin").click()
        expect(panel(page, "Where to look")).to_contain_text("Pinned")

        page.get_by_role("button", name="First").first.click()
        expect(page.locator(".wb-prompt strong")).to_have_text("rounding")
        expect(page.locator(".hl-k").first).to_have_text("def")
        page.get_by_text("/code/app/a.py").click()
        expect(page.locator(".wb-line.added")).to_have_text("+new")
        page.get_by_role("button", name="Unfold").click()
        expect(page.locator(".wb-nested")).to_contain_text("Nothing to see")
        expect(page.locator(".wb-line.removed")).to_be_visible()

        page.get_by_role("button", name="☆ Star").click()
        expect(page.get_by_role("button", name="★ Starred")).to_be_visible()
        page.get_by_label("Add a label").fill("later")
        page.keyboard.press("Enter")
        expect(page.get_by_label("Remove the label later")).to_be_visible()
        with page.expect_download() as download:
            page.get_by_role("button", name="Export Markdown").click()
        assert "printed59" in download.value.path().read_text(encoding="utf-8")

        page.get_by_role("button", name="‹ Hits").click()
        page.get_by_label("Search", exact=True).fill("")
        expect(panel(page, "Sessions")).to_contain_text("★ Fix the")


def test_a_running_session_updates_by_itself(home, tmp_path, chromium):
    (session := Claude(start=datetime.now(UTC)).user("Go").reply("a", "Working")).write(home)
    with dashboard(tmp_path, chromium, "cost") as page:
        page.get_by_role("link", name="Read:").click()
        expect(page.get_by_role("button", name="Following").first).to_be_visible()
        session.reply("b", "All done").write(home)
        expect(page.locator("article").last).to_contain_text("All done")

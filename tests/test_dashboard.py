import json
import sys
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote, urlsplit

import psutil
import pytest
import websocket
from agent_fixtures.story import store
from browsing import TOKEN, bars, browser_page, fetch, panel, serving, total, visit
from playwright.sync_api import expect
from stories import story, write
from transcripts import Claude, Codex

HOSTILE = '</script><img src="http://outside.example/x" onerror="throw 1">'
AUTHORIZED = {"Authorization": f"token {TOKEN}"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """$5 and $10 of Opus on July 1 and 2, and $1.25 of GPT-5 on July 2."""
    folder = tmp_path_factory.mktemp("dashboard")
    second = datetime(2026, 7, 2, 10, tzinfo=UTC)
    Claude("s1").user("Use sk-ant-" + "Zq7" * 9).reply("m1", tokens=(1_000_000, 0, 0, 0)).write(folder / "home")
    hostile = Claude("s2", second, cwd="/code/=shop's", gitBranch=HOSTILE).user(HOSTILE)
    hostile.reply("m2", tokens=(2_000_000, 0, 0, 0)).reply("m3", model=HOSTILE).write(folder / "home")
    Codex("t1", second).turn("a", "Tune the index", "gpt-5").count(1_000_000, 0, 0).write(folder / "home")
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with serving(folder, "dashboard", "--port", "0", "--tz", "UTC") as running:
        yield running


@pytest.fixture
def page(chromium):
    with browser_page(chromium) as page:
        yield page


def test_the_cost_page_follows_its_filters_and_keeps_them_in_the_url(server, page):
    assert server.link == f"{server.url}?token={TOKEN}"
    visit(page, server, "")
    expect(total(page)).to_have_text("$16.25")
    expect(bars(page, "Spend over time")).to_have_count(3)
    assert "token" not in page.url

    panel(page, "Spend over time").get_by_role("button", name="Agent").click()
    expect(page.locator(".wb-legend")).to_have_text("claude codex")
    panel(page, "Projects").get_by_role("button", name="=shop's").press("Enter")
    expect(total(page)).to_have_text("$10.00")
    expect(panel(page, "Sessions").locator(".wb-link")).to_have_text([HOSTILE])

    page.reload()
    expect(total(page)).to_have_text("$10.00")
    page.get_by_role("button", name="Clear").click()
    expect(total(page)).to_have_text("$16.25")
    page.get_by_label("Model", exact=True).select_option("gpt-5")
    expect(total(page)).to_have_text("$1.25")


def test_sessions_expand_by_model_and_the_pricing_tab_is_built_when_opened(server, page):
    visit(page, server, "cost")
    row = panel(page, "Sessions").locator("tbody").first
    expect(row.locator(".wb-badge").first).to_have_text("actual")
    expect(row.locator(".wb-detail").first).to_be_hidden()
    row.get_by_role("button", name="Details").press("Enter")
    expect(row.locator(".wb-detail:visible")).to_contain_text(["claude-opus-4-8", HOSTILE])
    expect(row.locator(".wb-detail td:last-child")).to_have_text(["$10.00", "unpriced"])
    expect(panel(page, "Rates")).to_have_count(0)

    page.get_by_role("button", name="Models and pricing").click()
    expect(panel(page, "Unpriced models")).to_contain_text(HOSTILE)
    expect(panel(page, "Rates").get_by_role("row", name="gpt-5")).to_contain_text("$0.125")
    expect(panel(page, "Sessions")).to_have_count(0)
    page.reload()
    expect(panel(page, "Tokens by model")).to_be_visible()
    page.get_by_role("button", name="Overview").click()
    expect(bars(page, "Spend over time")).to_have_count(3)


def test_the_savings_page_follows_its_ledger_and_text_without_usage_is_a_lower_bound(tmp_path, page):
    ledger = write("tracedecay", tmp_path / "home")
    write("cursor-editor", tmp_path / "home", story("s2"))

    def record(number, tool, before, after):
        with store(ledger, "") as put:
            put("savings_ledger", number, 1782900000, "/code/app", tool, before, after)

    record(1, HOSTILE, 900, 100)
    record(2, "status", 0, 500)
    with serving(tmp_path, "dashboard", "--port", "0", TOKENSAVE_DISABLE_GLOBAL_DB="1") as server:
        visit(page, server, "savings")
        expect(total(page)).to_have_text("800")
        expect(page.locator(".wb-badge")).to_have_text("Recording is off")
        record(3, "search", 150, 50)
        expect(total(page)).to_have_text("900")
        panel(page, "Tools").get_by_role("button", name=HOSTILE).click()
        expect(total(page)).to_have_text("800")

        visit(page, server, "cost?agent=cursor")
        expect(total(page)).to_have_text("–")
        expect(panel(page, "Not logged").locator(".wb-badge")).to_have_text("tokenized ≈")
        expect(panel(page, "Sessions").locator("td:last-child").first).to_have_text("not logged")
        page.goto("about:blank")


def test_a_bar_leads_to_its_sessions_and_a_period_is_set_against_the_one_before(server, page):
    visit(page, server, "cost")
    bars(page, "Spend over time").last.click()
    expect(panel(page, "Sessions").locator(".wb-link")).to_have_text(["Tune the index"])

    page.get_by_role("button", name="Clear").click()
    expect(page.locator(".wb-figures > div").first).to_have_text("Cost $11.25 ↑ 125% from $5.00")
    page.get_by_label("First day").fill("2026-07-01")
    expect(total(page)).to_have_text("$16.25")


def test_a_panel_offers_sql_that_runs_as_it_stands_and_a_csv(server, page):
    visit(page, server, "cost?since=2026-07-02")
    projects = panel(page, "Projects")
    with page.expect_download() as download:
        projects.get_by_role("button", name="CSV").click()
    lines = Path(download.value.path()).read_text(encoding="utf-8-sig").splitlines()
    assert lines == ["project,sessions,requests,cost_usd", "'=shop's,1,2,10.000000", "app,1,1,1.250000"]

    projects.get_by_role("button", name="SQL").click()
    visit(page, server, f"explore?query={quote(projects.locator('pre').inner_text())}")
    expect(panel(page, "Result").locator("td:last-child")).to_have_text(["10.000000", "1.250000"])


def test_a_mistyped_link_says_what_is_wrong_and_runs_nothing(server, page, folder):
    code = quote(f"' + str(open('{folder}/ran', 'w')) + '")
    visit(page, server, f"cost?model={code}&demo=true")
    expect(page.get_by_role("alert")).to_contain_text("There is no model")
    expect(total(page)).to_have_text("$16.25")
    assert not (folder / "ran").exists()


def test_the_sql_box_pages_and_charts_and_refuses_files_and_raw_text(server, page, folder):
    def run(query):
        page.get_by_label("SQL query").fill(query)
        page.get_by_label("SQL query").press("Control+Enter")

    visit(page, server, "explore")
    run("select range as n, range * 2 as twice from range(1, 61)")
    expect(bars(page, "Quick chart")).to_have_count(60)
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".wb-pager")).to_contain_text("Rows 26–50 of 60")

    run("select text from messages where role = 'user' order by created_at")
    expect(panel(page, "Result").locator("td")).to_have_text(["Use [secret]", HOSTILE, "Tune the index"])

    segment = next((folder / "workbench/archive/segments/parts").iterdir())
    before = segment.read_bytes()
    for query, refusal in [
        (f"from read_parquet('{segment}')", "cannot be used here"),
        (f"copy (select 1) to '{segment}'", "Only a single SELECT"),
        ("select text from archived.parts", "There is no table"),
    ]:
        run(query)
        expect(page.get_by_role("alert")).to_contain_text(refusal)
    assert segment.read_bytes() == before


def test_nothing_is_served_without_the_token_or_to_another_host(server):
    for path in ("/", "/cost", "/explore", "/cost?token=wrong", f"/api/kernels/{uuid.uuid4()}"):
        assert fetch(server, path)[0] in (302, 403)
    assert "Open the link that Workbench printed in the terminal." in fetch(server, "/login")[1]
    assert fetch(server, "/cost", Host="rebound.example", **AUTHORIZED)[0] == 403


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("POST", "/api/kernels"),
        ("POST", "/api/sessions"),
        ("POST", "/api/terminals"),
        ("PUT", "/api/contents/new.ipynb"),
        ("GET", "/api/contents/cost.ipynb"),
        ("GET", "/files/cost.ipynb"),
        ("GET", "/lab"),
        ("GET", "/voila/render/cost.ipynb"),
        ("GET", "/voila/files/cost.ipynb"),
        ("GET", "/assets/../panel.py"),
        ("GET", "/assets/%2e%2e/panel.py"),
    ],
)
def test_even_the_owner_has_no_route_to_code_or_files(method, path, server):
    # Our own /api/sessions only lists the agents' sessions.
    assert fetch(server, path, method, **AUTHORIZED)[0] in ((405,) if path == "/api/sessions" else (403, 404))


def test_the_websocket_refuses_code_and_strangers(server, folder):
    html = fetch(server, "/cost", **AUTHORIZED)[1]
    kernel = json.loads(html.partition('type="application/json">')[2].partition("</script>")[0])["kernelId"]
    address = f"{server.url.replace('http', 'ws')}api/kernels/{kernel}/channels"
    with pytest.raises(websocket.WebSocketBadStatusException):
        websocket.create_connection(address)

    socket = websocket.create_connection(address, header=AUTHORIZED, timeout=60)
    code = f"open('{folder}/ran', 'w')"
    sent = [("execute_request", "shell"), ("execute_request", "control"), ("debug_request", "control")]
    for kind, channel in [*sent, ("complete_request", "shell"), ("kernel_info_request", "shell")]:
        header = {"msg_id": kind, "msg_type": kind, "session": "test", "username": "", "version": "5.3"}
        content = {"code": code, "silent": False, "cursor_pos": 0}
        socket.send(
            json.dumps({"header": header, "parent_header": {}, "metadata": {}, "content": content, "channel": channel})
        )
    answered = set()
    while (message := json.loads(socket.recv()))["msg_type"] != "kernel_info_reply":
        answered.add(message["parent_header"].get("msg_type"))
    socket.close()

    assert answered <= {"kernel_info_request", None}
    assert not (folder / "ran").exists()


def test_an_empty_page_says_where_it_looked_and_the_server_picks_up_new_work(tmp_path, home, page):
    with serving(tmp_path, "dashboard", "--port", "0", is_first_run=True) as server:
        visit(page, server, "cost")
        expect(page.locator(".wb-banner")).to_contain_text(str(home / ".claude"))
        expect(total(page)).to_have_count(0)
        Claude().reply("m1", tokens=(1_000_000, 0, 0, 0)).write(home)
        expect(total(page)).to_have_text("$5.00")
        kernels = psutil.Process(server.process.pid).children()
        page.goto("about:blank")
    assert kernels
    assert not [kernel for kernel in kernels if kernel.is_running()]


@pytest.mark.parametrize("has_history", [True, False])
def test_the_bare_command_opens_the_browser_on_the_history_or_else_the_demo(has_history, samples, tmp_path, page):
    (recorder := tmp_path / "browser.py").write_text("import sys; open('link', 'w').write(sys.argv[1])")
    variables = {"BROWSER": f"{sys.executable} {recorder} %s"} | (
        {"HOME": str(samples / "home")} if has_history else {}
    )
    link = tmp_path / "link"
    with serving(tmp_path, **variables) as server:
        deadline = time.monotonic() + 60
        while not (link.exists() and link.read_text()):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        page.goto(link.read_text())
        # The sum of all the agents in the reference.
        expect(total(page) if has_history else page.locator(".wb-banner")).to_contain_text(
            "$72.84" if has_history else "demo"
        )
        expect(bars(page, "Spend over time").first).to_be_attached()
        assert fetch(server, f"/?{urlsplit(link.read_text()).query}")[0] == 302
        page.goto("about:blank")


def test_dates_can_be_typed_and_back_undoes_a_filter(server, page):
    visit(page, server, "cost")
    page.get_by_label("First day").focus()
    page.keyboard.type("06152026", delay=80)
    page.get_by_label("Last day").focus()
    page.keyboard.type("07012026\n", delay=80)
    expect(total(page)).to_have_text("$5.00")
    page.go_back()
    expect(total(page)).to_have_text("$16.25")


def test_no_link_or_table_leaves_the_window(server, page):
    visit(page, server, "why?tab=accounts")
    expect(panel(page, "Audit").locator("tbody th").first).to_have_text("Counted and priced")
    for width in (1200, 400):
        page.set_viewport_size({"width": width, "height": 800})
        for link in page.get_by_role("navigation", name="Pages").get_by_role("link").all():
            expect(link).to_be_in_viewport(ratio=0.99)
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_page_says_when_its_server_has_stopped(tmp_path, chromium):
    Claude().reply("m1").write(tmp_path / "home")
    with browser_page(chromium, ignored="^console") as page:
        with serving(tmp_path, "dashboard", "--port", "0") as server:
            visit(page, server, "cost")
        page.get_by_role("button", name="7 days").click()
        expect(page.get_by_role("alert")).to_contain_text("lost its connection")

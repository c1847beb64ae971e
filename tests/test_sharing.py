"""The login, viewers' links, and what each visitor may do."""

import json
import re
import ssl
import subprocess
import sys
import time
import uuid
from datetime import timedelta

import httpx2
import nbformat
import psutil
import pyotp
import pytest
import websocket
from browsing import TOKEN, ask, browser_page, fetch, panel, serving, total, visit
from conftest import notebook_page
from loopback import until
from playwright.sync_api import expect
from transcripts import Claude

import workbench
from workbench.access.credentials import Level
from workbench.access.links import Links
from workbench.access.login import Login
from workbench.errors import RefusedError
from workbench.scope import DASHBOARD_VARIABLE, VIEWING
from workbench.server.page_routes import variables_for
from workbench.tables.schema import PUBLIC_TABLES

PASSWORD = "correct horse battery"
SAID = "wombat"
# Whether someone anonymous, a viewer, and a viewer of text get past the door. ~ is /api/plugins/.
ALLOWED = {
    (True, True, True): """
        /login /assets/icon.svg /voila/static/voila.js /voila/labextensions/x /static/x /api/nothing POST/api/hooks/none
        /api /robots.txt /favicon.ico
    """,
    (False, True, True): """
        / /assets/vega.js /api/cost /api/explain /api/sessions /api/schema /api/sql POST/api/sql /api/capabilities
        /api/openapi.json ~savings/overview ~savings/ledger ~savings/sessions ~savings/models ~savings/pricing
    """,
    (False, False, True): """
        /api/recall /api/recall/brief /api/sessions/s1/alike
        /sessions /api/sessions/s1 /api/search /api/facts /api/rehydrate ~holographic/ ~holographic/fact/1
        ~holographic/projection ~holographic/similarity ~holographic/oplog ~holographic/curation/status
        ~holographic/curation/activity ~holographic/curation/preview ~hermes-lcm/overview ~hermes-lcm/search
        ~hermes-lcm/session/s ~hermes-lcm/node/n ~hermes-lcm/timeline ~hermes-lcm/compression ~graph/overview
        ~graph/search ~graph/node/n ~graph/node/n/neighbors ~graph/subgraph ~graph/path
    """,
    (False, False, False): """
        /operations /mine /view/wrong /api/runs/1/report POST~holographic/curate POST~holographic/curate/apply
        POST/logout /cost/ /no/such/page /metrics
    """,
}
LIST_ROUTES = """
import json, pathlib, workbench
from workbench.server.dashboard import Listening, assemble
server = assemble(workbench.open(), Listening("127.0.0.1", 1), pathlib.Path("."), allows_writes=True)
def walk(rules):
    for rule in rules:
        yield from walk(rule.target.rules) if hasattr(rule.target, "rules") else [rule.matcher.regex.pattern[:-1]]
print(json.dumps(list(walk(server.web_app.default_router.rules))))
"""


@pytest.fixture
def login(tmp_path):
    (login := Login(tmp_path / "workbench")).set_password(PASSWORD)
    return login


@pytest.fixture
def talkative(home):
    """Every text of this session has the same word in it."""
    session = (
        Claude().user(f"Feed the {SAID}").reply("t", {"type": "thinking", "thinking": SAID}, tokens=(0, 5, 0, 30_000))
    )
    calls = [("Read", {"file_path": f"/{SAID}"})] * 2 + [("Bash", {"command": SAID}), ("Skill", {"skill": SAID})]
    for number, (tool, arguments) in enumerate([*calls, ("Write", {"file_path": f"/{SAID}.py", "content": SAID})]):
        session.call(f"c{number}", tool, arguments, f"{SAID} " * 9000, tokens=(0, 5, 0, 40_000 + 10_000 * number))
    session.add("pr-link", prUrl=f"https://example.test/{SAID}/pull/1")
    session.reply("z", {"type": "text", "text": SAID}, tokens=(0, 5, 0, 99_000)).write(home)
    (home / ".claude/CLAUDE.md").write_text(f"- Mind the {SAID}")
    workbench.open().sessions.label("s1", SAID)


def links_of(tmp_path):
    links = Links(tmp_path / "workbench")
    return [links.add(name, shows_text=name == "reader").removeprefix("/view/") for name in ("viewer", "reader")]


def login_form(client):
    return {"password": PASSWORD, "_xsrf": re.search('value="(.*?)"', client.get("/login").text)[1]}


def kernel_of(html):
    return json.loads(html.partition('type="application/json">')[2].partition("</script>")[0])["kernelId"]


def open_page(server, secret, path="/cost"):
    status, html = fetch(server, path, Authorization=f"Bearer {secret}")
    return kernel_of(html) if status == 200 else html


def test_a_code_works_once_and_attempts_are_limited(login, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 59)
    totp = pyotp.TOTP("GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ")  # The key of RFC 6238, whose codes are those of RFC 4226.
    recovery = login.enable_totp(totp, "287 082")

    def attempt(code, password=PASSWORD, address="a"):
        try:
            return login.is_session(login.log_in(password, code, address))
        except RefusedError as error:
            return "many" in str(error) and "limited"

    assert [attempt("287082"), attempt("359152", "wrong"), attempt("359152"), attempt("359152")] == [
        False,
        False,
        True,
        False,
    ]
    assert [attempt(recovery[0].upper()), attempt(recovery[0]), attempt("")] == [True, False, False]
    assert [attempt(recovery[1]), attempt(recovery[1], address="b")] == ["limited", True]
    monkeypatch.setattr(time, "time", lambda: 1000)
    session = login.log_in(PASSWORD, recovery[2], "a")
    stored = (workbench.files.workbench_home() / "access.sqlite").read_bytes()
    assert (b"$argon2id$" in stored, [one for one in (PASSWORD, session, recovery[3]) if one.encode() in stored]) == (
        True,
        [],
    )
    login.set_password(PASSWORD * 2)
    assert not login.is_session(session)


def test_nothing_is_shared_without_a_password(run, configure):
    assert "needs a password" in run("dashboard", "--host", "0.0.0.0").err
    assert "needs a password" in run("link", "add", "colleague").err
    configure('[dashboard]\nurl = "https://workbench.example.test"')
    assert run("dashboard").status == 2


def test_nothing_crosses_the_network_in_clear_unasked(login, run):
    ran = run("dashboard", "--host", "0.0.0.0")
    assert (ran.status, "--certfile" in ran.err) == (2, True)


def test_every_route_lets_each_visitor_do_only_this(talkative, login, tmp_path):
    viewer, reader = links_of(tmp_path)
    (tmp_path / "workbench/pages").mkdir()
    cells = [nbformat.v4.new_markdown_cell("My own page")]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "workbench/pages/mine.ipynb")
    patterns = json.loads(subprocess.check_output([sys.executable, "-c", LIST_ROUTES]))
    with serving(tmp_path, "dashboard", "--port", "0", "--allow-writes") as server:
        kernel = open_page(server, TOKEN)
        walked = [
            "/api/events",
            f"/api/kernels/{kernel}",
            f"/api/kernels/{kernel}/channels",
            f"/voila/api/shutdown/{kernel}",
        ]
        visitors = [{}, *({"Authorization": f"Bearer {secret}"} for secret in (viewer, reader))]
        for expected, listed in ALLOWED.items():
            for method, path in re.findall(r"(POST)?(/\S*)", listed.replace("~", "/api/plugins/")):
                walked.append(path)
                answers = [fetch(server, path, method or "GET", **headers) for headers in visitors]
                assert SAID not in answers[0][1] + answers[1][1]
                statuses = [status for status, _ in answers]
                if path in ("/logout", "/cost/", "/no/such/page", "/metrics"):
                    assert set(statuses) <= {302, 303, 403, 404}
                else:
                    assert tuple(status not in (302, 401, 403) for status in statuses) == expected, (path, statuses)
        assert [one for one in patterns if not any(re.fullmatch(one, path) for path in walked)] == []

        assert fetch(server, "/api/events")[0] == 401
        for headers in visitors:
            assert fetch(server, walked[1], **headers)[0] in (302, 403, 404)
            assert fetch(server, walked[3], "POST", **headers)[0] in (403, 404)
            with pytest.raises(websocket.WebSocketBadStatusException):
                websocket.create_connection(server.url.replace("http", "ws") + walked[2][1:], header=headers)
        assert ask(server, f"kernels/{kernel}")[0] == 200
        assert "My own page" in fetch(server, "/mine", Authorization=f"token {TOKEN}")[1]
        assert fetch(server, f"/cost?token={TOKEN}")[0] == 302  # It would be a way round the password.

        own = f"{server.url.replace('http', 'ws')}api/kernels/{open_page(server, viewer)}/channels"
        socket = websocket.create_connection(own, header=visitors[1], timeout=60)
        for kind in ("execute_request", "kernel_info_request"):
            header = {
                "msg_id": str(uuid.uuid4()),
                "msg_type": kind,
                "session": "test",
                "username": "",
                "version": "5.3",
            }
            content = {"code": f"open('{tmp_path}/ran', 'w')", "silent": False}
            socket.send(
                json.dumps(
                    {"header": header, "parent_header": {}, "metadata": {}, "content": content, "channel": "shell"}
                )
            )
        until(lambda: json.loads(socket.recv())["msg_type"] == "kernel_info_reply")
        socket.close()
        assert not (tmp_path / "ran").exists()

        for table in PUBLIC_TABLES:
            status, answer = ask(server, "sql", {"query": f"from {table}"}, viewer)
            assert (status in (200, 403), SAID in str(answer)) == (True, False), table
        assert ask(server, "sql", {"query": f"from sessions where title ilike '%{SAID}%'"}, viewer)[1]["rows"] == []
        assert len(ask(server, "sql", {"query": f"from sessions where title ilike '%{SAID}%'"}, reader)[1]["rows"]) == 1
        assert ask(server, "sql", {"query": "from read_text('/dev/null')"}, reader)[0] == 400


@pytest.mark.parametrize("name", ["cost", "why", "activity"])
def test_no_panel_shows_text_to_a_viewer_of_figures(name, talkative, monkeypatch):
    def shown():
        return "".join(
            one.html(is_live=True) + str(one.frame is not None and one.frame.rows())
            for one in notebook_page(name).panels.values()
        )

    assert SAID in shown()
    for variable, value in variables_for(workbench.open().scope, Level.FIGURES).items():
        if variable != DASHBOARD_VARIABLE:  # Without that, every tab is drawn.
            monkeypatch.setenv(variable, value)
    assert SAID not in shown()


def test_a_viewer_of_figures_gets_no_dead_link_false_file_or_folder(talkative, home, monkeypatch):
    def shown(name, level, **settings):
        with monkeypatch.context() as patch:
            for variable, value in variables_for(workbench.open().scope, level).items():
                patch.setenv(variable, value)
            return "".join(one.html(is_live=True) for one in notebook_page(name, **settings).panels.values())

    for name, tab in (("why", "where"), ("activity", "edits")):
        assert 'href="/sessions' in shown(name, Level.TEXT, tab=tab)
        html = shown(name, Level.FIGURES, tab=tab)
        assert ('href="/sessions' in html, ">[withheld]<" in html, "All files together" in html) == (False, False, True)
    assert [str(home) in shown("savings", level) for level in Level] == [False, False, True]


def test_the_door_says_what_is_wrong_and_the_owner_stays_the_owner(login, tmp_path, run):
    viewer, _ = links_of(tmp_path)
    with (
        serving(tmp_path, "dashboard", "--port", "0") as server,
        httpx2.Client(base_url=server.url, trust_env=False) as client,
    ):
        client.get(f"/view/{viewer}")
        assert 'href="/login"' in client.get("/operations").text
        client.post("/login", data=login_form(client))
        assert "stay logged in" in client.get(f"/view/{viewer}").text
        assert client.get("/api/runs/1/report").status_code == 404
        assert "[dashboard]" in client.get("/login", headers={"Host": "other.test"}).text
        assert "is wrong" in ask(server, "cost", secret="mistyped")[1]["detail"]
        answer = client.post("/api/sql", content=b" " * 5_000_000)
        assert (answer.status_code, answer.json()) == (413, {"detail": "A body may have 1 MiB."})
    assert [run("link", action, "VIEWER").status for action in ("add", "revoke", "revoke")] == [2, 0, 2]


def test_a_viewer_cannot_press_a_button(talkative, monkeypatch):
    monkeypatch.setenv(DASHBOARD_VARIABLE, VIEWING)
    heading = next(one for one in notebook_page("sessions", read="s1").panels.values() if one.content.acts)
    for key in heading.content.acts:
        heading.act(key)
    assert "A viewer can only look" in heading.html(is_live=True)
    assert workbench.open().catalog.marks() == [("claude:s1", "label", SAID)]


def processes_of(server, *kernel_ids):
    children = psutil.Process(server.process.pid).children()
    return [
        one for one in children if re.search("|".join(kernel_ids), " ".join(one.as_dict(["cmdline"])["cmdline"] or []))
    ]


def test_pages_are_capped_and_a_revoked_or_expired_link_ends_its_own(login, tmp_path, configure, run):
    configure("[dashboard]\nmax_pages = 3")
    viewer, _ = links_of(tmp_path)
    brief = Links(tmp_path / "workbench").add("brief", timedelta(seconds=1) / timedelta(days=1))
    with serving(tmp_path, "dashboard", "--port", "0") as server:
        opened = [open_page(server, secret, "/savings") for secret in (viewer, viewer, viewer, TOKEN, TOKEN)]
        assert ["can hold no more" in one for one in opened] == [False, False, True, False, True]
        kernels = processes_of(server, *opened[:2])
        run("link", "revoke", "viewer")
        until(lambda: not any(one.is_running() for one in kernels))
        assert (len(kernels), ask(server, "cost", secret=viewer)[0], fetch(server, brief)[0]) == (2, 401, 403)
        assert "can hold no more" not in open_page(server, TOKEN, "/savings")


def test_an_owners_page_outlives_its_session_just_long_enough_to_answer(login, tmp_path):
    with serving(tmp_path, "dashboard", "--port", "0") as server:
        with httpx2.Client(base_url=server.url, trust_env=False, timeout=60) as client:
            client.post("/login", data=login_form(client))
            (kernel,) = processes_of(server, kernel_of(client.get("/savings").text))
        started = time.monotonic()
        login.set_password(PASSWORD * 2)
        until(lambda: not kernel.is_running())
        assert time.monotonic() - started >= 3


def test_tls_and_a_proxys_address(login, tmp_path, configure):
    configure('[dashboard]\nurl = "https://workbench.example.test"')
    request = (
        "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout k.pem -out c.pem"
    )
    subprocess.run(["openssl", *request.split()], check=True, capture_output=True)
    with (
        serving(tmp_path, "dashboard", "--port", "0", "--certfile", "c.pem", "--keyfile", "k.pem") as server,
        httpx2.Client(
            base_url=server.url, verify=ssl.create_default_context(cafile="c.pem"), trust_env=False
        ) as client,
    ):
        assert [
            client.get("/login", headers={"Host": host}).status_code
            for host in ("workbench.example.test", "other.test")
        ] == [200, 403]
        assert client.post("/login", data={"password": PASSWORD}).status_code == 403
        form = login_form(client)
        answer = client.post("/login?next=//other.test", data=form)
        assert answer.headers["location"] == "/"
        assert {"HttpOnly", "Secure", "SameSite=Lax"} <= set(answer.headers["set-cookie"].split("; "))
        assert [
            client.get("/api/cost").status_code,
            client.post("/api/sql", json={"query": "select 1"}).status_code,
        ] == [200, 403]
        cookies = dict(client.cookies)
        client.post("/logout", data=form)
        client.cookies = cookies
        assert client.get("/api/cost").status_code == 401


def test_the_owner_sets_it_all_up_in_a_browser_and_a_colleague_looks(talkative, tmp_path, chromium):
    def send(title, button, **fields):
        for label, value in fields.items():
            panel(page, title).get_by_label(label).first.fill(value)
        panel(page, title).get_by_role("button", name=button).click()

    def log_in(**fields):
        page.goto(f"{server.url}operations?tab=sharing")
        for label, value in ({"Password": PASSWORD} | fields).items():
            page.get_by_label(label).fill(value)
        page.get_by_role("button", name="Log in").click()

    (tmp_path / "out").mkdir()
    with serving(tmp_path, "dashboard", "--port", "0") as server, browser_page(chromium, ignored="^console") as page:
        visit(page, server, "operations?tab=deliveries")
        send("Destinations", "Add the destination", Name="team", Folder=str(tmp_path / "out"))
        expect(panel(page, "Destinations").get_by_role("button", name="Test")).to_be_visible()
        page.get_by_role("button", name="Schedules").click()
        page.get_by_label("Job").select_option("sync")
        page.get_by_label("Deliver to").select_option("team")
        page.get_by_label("Deliver a check").check()
        send("New schedule", "Add the schedule", Name="nightly", When="sometimes")
        expect(page.get_by_role("alert")).to_contain_text("does not say when")
        send("New schedule", "Add the schedule", When="daily 3am")
        page.set_viewport_size({"width": 400, "height": 900})
        expect(panel(page, "Schedules").get_by_role("button", name="Remove")).to_be_attached()
        assert panel(page, "Schedules").locator(".wb-scroll").evaluate("one => one.scrollWidth <= one.clientWidth")
        page.set_viewport_size({"width": 1280, "height": 720})
        page.get_by_role("button", name="Run now").click()
        expect(panel(page, "Runs")).to_contain_text("Found 1 file")
        until(lambda: list((tmp_path / "out").glob("nightly-*.txt")))
        page.get_by_role("button", name="Logs").click()
        page.get_by_label("Source").select_option("delivery")
        expect(panel(page, "Log").locator("tbody tr")).to_have_count(1)

        page.get_by_role("button", name="Sharing").click()
        send("Password", "Set the password", New=PASSWORD, Once=PASSWORD)
        expect(panel(page, "Password")).to_contain_text("The password is set")
        log_in()
        send("Second factor", "Set it up", Present=PASSWORD)
        expect(panel(page, "Second factor").locator("svg")).to_be_visible()
        totp = pyotp.TOTP(panel(page, "Second factor").locator("code").inner_text())
        send("Second factor", "Turn it on", code=(first := totp.now()))
        expect(panel(page, "Second factor")).to_contain_text("recovery codes")
        log_in(Code=first)
        expect(page.get_by_role("alert")).to_have_text("The password or the code is wrong.")
        log_in(Code=totp.at(time.time() + 30))
        send("Viewers' links", "Make a link", whom="Finance")
        path = "view/" + panel(page, "Viewers' links").locator("code").inner_text().rpartition("/")[2]
        page.get_by_role("button", name="Log out").click()
        expect(page.get_by_label("Password")).to_be_visible()

        page.goto(server.url + path)
        expect(total(page)).to_contain_text("$")
        expect(page.get_by_role("navigation")).to_contain_text("Viewer")
        expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(
            ["Cost", "Why", "Savings", "Activity", "Explore", "Team"]
        )
        expect(panel(page, "Sessions")).to_contain_text("claude:s1")
        assert (SAID in page.content(), "view" in page.url) == (False, False)

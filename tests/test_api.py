"""The JSON API and the MCP server, through real clients. tracedecay's figures are those of its samples."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from urllib.parse import quote

import httpx2
import mcp
import psutil
import pytest
from browsing import TOKEN, WORKBENCH, ask, serving
from conftest import contents, recorded
from loopback import until
from test_curation import HERMES
from transcripts import Claude

import workbench
from workbench.api.tracedecay import savings
from workbench.history import guard_of
from workbench.tables.guard import Limits
from workbench.tables.isolation import IsolatedGuard

KEY = "sk-ant-api03-" + "Zq7" * 12
FORBIDDEN = [
    "from read_text('{file}')", "from '{file}'", "copy (select 1) to '{file}'", "attach '{file}' as other",
    "install httpfs", "load json", "set threads = 1", "pragma version", "select 1; select 2", "from archived.parts",
    "select current_setting('home_directory')", "from query('from archived.parts')", "from glob('/*')",
]  # fmt: skip


@pytest.fixture
def history(home):
    Claude().user(f"Tune the wombat with {KEY}").call(
        "a", "Bash", {"command": "ls"}, "x" * 90_000, tokens=(10**6, 0, 0, 0)
    ).write(home)
    (home / ".claude/CLAUDE.md").write_text("- Feed the wombat daily\n- Use pnpm\n")


@pytest.fixture
def project(sample_store, home, tmp_path):
    """tracedecay's stores where it keeps them."""
    folder = sample_store("tracedecay/v14", tmp_path / ".tracedecay")
    (home / ".tracedecay").mkdir()
    shutil.move(folder / "global.db", home / ".tracedecay")
    return recorded("tracedecay/expected.json")


def test_our_routes_give_what_the_commands_do(history, home, tmp_path, run):
    run("sync")
    with serving(tmp_path, "dashboard", "--port", "0") as server:
        pairs = {"cost?by=model,day": "cost --by model,day", "sessions": "sessions", "sessions/s1": "session s1"}
        for path, command in (pairs | {"search?q=wombat": "search wombat", "explain": "explain"}).items():
            assert ask(server, path) == (200, run(*command.split(), "--json").json)
        assert ask(server, "cost")[1]["totals"]["cost"] == {"microdollars": 5_000_000}
        assert ask(server, "sql", {"query": "select text from messages where role = 'user'"})[1]["rows"] == [
            {"text": "Tune the wombat with [secret]"}
        ]
        for path, status, cause in [
            ("cost?by=modle", 400, 'Did you mean "model"'), ("cost?sinse=1", 400, 'Did you mean "since"'),
            ("sessions?limit=many", 400, "`limit`"), ("search", 400, "`q`"), ("sessions/none", 404, "no session"),
            ("sessions?sort=Dear", 400, "'Dear' - at `sort`. Choose from: "),
            ("nothing", 404, "no such route"), ("plugins/holographic/curate", 405, "POST"),
        ]:  # fmt: skip
            answer = ask(server, path)
            assert (answer[0], cause in answer[1]["detail"]) == (status, True), answer
        (file := tmp_path / "file.csv").write_text("a\n1")
        assert {ask(server, "sql", {"query": one.format(file=file)})[0] for one in FORBIDDEN} == {400}
        rows = ask(server, "sql", {"query": "from range(1000000000000)", "limit": 10_000})[1]
        assert (len(rows["rows"]), rows["is_truncated"], file.read_text()) == (10_000, True, "a\n1")

        with httpx2.stream(
            "GET", f"{server.url}api/events", headers={"Authorization": f"token {TOKEN}"}, timeout=60, trust_env=False
        ) as events:
            versions = (line for line in events.iter_lines() if "version" in line)
            first = next(versions)
            Claude("s2").reply("b").write(home)
            assert next(versions) != first


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("select levenshtein(repeat('a', 400000), repeat('b', 400000))", "stopped after 1 s"),
        ("select len(string_split(repeat('a ', 200000000), ' '))", "needs over 100 MB"),
    ],
)
def test_sql_that_duckdb_cannot_stop_is_stopped(query, cause):
    history = workbench.open()
    guard = IsolatedGuard(
        partial(guard_of, history.scope, history.config),
        Limits(1 if "1 s" in cause else 60, 100, 5, 1),
        history.catalog.folder,
    )
    with pytest.raises(workbench.WorkbenchError, match=cause):
        guard.select(query)
    assert guard.select("select 1").frame.item() == 1


def test_tracedecays_routes_give_its_figures(project, tmp_path, run):
    memory, graph, lcm = (project[name] for name in ("memory_v14", "graph", "lcm"))
    run("sync")
    with serving(tmp_path, "dashboard", "--port", "0") as server:

        def get(path):
            status, answer = ask(server, f"plugins/{path}")
            assert status == 200, answer
            return answer

        assert ask(server, "capabilities")[1]["features"] == dict.fromkeys(
            ["memory", "lcm", "graph", "savings", "text"], True
        ) | dict.fromkeys(["curation", "llm_curation"], False)
        found = get("holographic/?limit=999")["holographic"]
        assert [found["overview"][name] for name in ("facts", "entities", "banks")] == [201, 40, 6]
        assert {
            str(one["bucket"]): one["count"] for one in found["overview"]["trust_histogram"] if one["count"]
        } == memory["trust_histogram"]
        assert {
            one["category"]: one["status"] for one in found["overview"]["hrr_coverage"] if one["status"] != "ready"
        } == {"code_area": "missing_bank", "general": "stale_bank"}
        assert (len(found["facts"]), {one["kind"] for one in found["graph"]["edges"]}) == (
            100,
            {"contains", "bundles", "bank", "mentions"},
        )
        assert get("holographic/fact/5")["fact"]["fact_id"] == 5
        assert ask(server, "plugins/holographic/fact/12345") == (404, {"detail": "fact not found: 12345"})
        similar = get("holographic/similarity?limit=200")
        assert (similar["count"], len(similar["pairs"]), similar["dim"]) == (
            200,
            memory["cosine"]["at_least_085"],
            2048,
        )
        assert (len(get("holographic/projection?limit=500")["points"]), get("holographic/oplog?limit=3")["count"]) == (
            200,
            3,
        )

        figures = get("hermes-lcm/overview")["overview"]
        assert [figures["messages_total"], figures["sessions_total"], figures["compression"]["ratio"]] == [
            188,
            8,
            10.04,
        ]
        for words, hits in lcm["fts_hits"].items():
            answer = get(f"hermes-lcm/search?q={quote(words)}")
            assert (answer["total"]["messages"], "[" in answer["matches"]["messages"][0]["snippet"]) == (hits, True)
        timeline = get("hermes-lcm/timeline")
        assert ({one["bucket"]: one["count"] for one in timeline["buckets"]}, timeline["undated"]["count"]) == (
            lcm["day_counts"],
            24,
        )
        largest = get("hermes-lcm/compression")["groups"][0]["key"]
        session = get(f"hermes-lcm/session/{quote(largest)}?limit=5&order=asc")
        assert (len(session["messages"]), session["has_more"]) == (5, True)
        sources = get(f"hermes-lcm/node/{session['summary_nodes'][0]['node_id']}")["sources"]
        assert [one["store_id"] for one in sources["messages"]] == sources["ids"] != []

        overview = get("graph/overview")
        assert (overview["totals"], {one["kind"]: one["count"] for one in overview["edges_by_kind"]}) == (
            graph["totals"],
            graph["edges_by_kind"],
        )
        hub, degree = graph["top3_id_degree"][0]
        node = get(f"graph/node/{hub}")["node"]
        assert (
            node["degree"] == degree == sum(one["count"] for one in get(f"graph/node/{hub}/neighbors")["edges_by_kind"])
        )
        assert hub in [one["id"] for one in get(f"graph/search?q={node['name']}")["results"]]
        part = get(f"graph/subgraph?node_id={hub}&limit_nodes=5")
        assert (len(part["nodes"]), part["capped"]["nodes"], len(part["edges"]) >= 4) == (5, True, True)
        for start, end, hops in graph["path_from_to_hops"]:
            path = get(f"graph/path?from={start}&to={end}&max_depth=10")
            assert (len(path["edges"]) if path["found"] else None) == hops

        overview = get("savings/overview")
        assert overview["savings"]["ledger"]["all_time"] == {"saved_tokens": 2_738_014, "calls": 304}
        assert overview["savings"]["lifetime_counters"]["total_tokens_saved"] == project["cost"]["lifetime"]
        models = {one["model"]: list(one["actual"].values()) for one in get("savings/models")["models"]}
        assert models["claude-haiku-4-5-20251001"] == project["cost"]["by_model"]["claude-haiku-4-5-20251001"]["actual"]
        assert {one["cost_basis"] for one in get("savings/sessions")["sessions"]} >= {"actual", "tokenized"}
        assert get("savings/pricing")["models"]["claude-opus-4-8"]["prompt_per_mtok"] == 5

        before = contents(tmp_path / ".tracedecay")
        assert ask(server, "plugins/holographic/curate", {})[1]["dry_run"]
        for path, body in (("curate", {"dry_run": False}), ("curate/apply", {"ops": [{"op": "delete", "fact_id": 1}]})):
            assert "--allow-writes" in ask(server, f"plugins/holographic/{path}", body)[1]["detail"]
        assert contents(tmp_path / ".tracedecay") == before


def test_the_ranges_of_savings_roll_as_tracedecays_do(project, monkeypatch):
    history = workbench.open()
    monkeypatch.setattr(time, "time", lambda: project["now"])
    for span, expected in project["cost"]["ledger_saved_calls"].items():
        assert list(savings.ledger(history, span)["total"].values()) == expected


def test_curation_applies_only_the_saved_preview_and_schemathesis_finds_no_5xx(project, history, tmp_path):
    with serving(tmp_path, "dashboard", "--port", "0", "--allow-writes") as server:

        def post(path, **body):
            return ask(server, f"plugins/holographic/{path}", body)

        def count():
            return ask(server, "plugins/holographic")[1]["holographic"]["overview"]["facts"]

        assert "no saved preview" in post("curate", dry_run=False)[1]["detail"]
        kept = post("curate", dry_run=True)[1]["actions"][0]["duplicate_of"]
        ops = [
            {"op": "merge", "winner_id": kept, "loser_ids": [1], "merged_content": "New"},
            {"op": "delete", "fact_id": 99999},
            {"op": "x"},
        ]
        answer = post("curate/apply", ops=ops)[1]
        assert (answer["counts"], answer["results"][0]["deleted_loser_ids"]) == (
            {"deleted": 0, "merged": 1, "errors": 2},
            [1],
        )
        assert ask(server, "plugins/holographic/curation/preview")[1]["stale"]
        assert (post("curate", dry_run=False)[0], count()) == (422, 200)
        planned = post("curate", dry_run=True)[1]["counts"]
        assert (post("curate", dry_run=False)[1]["applied_counts"], count()) == (planned, 200 - planned["delete"])
        assert ask(server, "plugins/holographic/curation/preview")[1]["report"] is None

        options = "--checks not_a_server_error,content_type_conformance,response_schema_conformance --phases fuzzing"
        options += " --max-examples 8 --generation-deterministic --exclude-path /api/events --no-color"
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{server.url}api/openapi.json",
            *options.split(),
        ]
        ran = subprocess.run([*command, "--header", f"Authorization: Bearer {TOKEN}"], capture_output=True, text=True)
        assert (ran.returncode, "Tested: 43" in ran.stdout) == (0, True), ran.stdout[-5000:]


def test_an_agent_calls_every_tool(history, minilm, tmp_path, run):
    run("embed")
    run("recall", "add", "s1", "Tune it weekly", "--message", "1")
    run("ledger", "ingest", "--text", f"We chose wombats, with {KEY}")
    run("ledger", "checkpoint")
    (file := tmp_path / "file.csv").write_text("a\n1")
    called = set()

    async def converse():
        async with mcp.Client(
            mcp.StdioServerParameters(command=WORKBENCH[0], args=[*WORKBENCH[1:], "mcp"], env=dict(os.environ))
        ) as client:

            async def call(name, **arguments):
                called.add(name)
                result = await client.call_tool(name, arguments)
                text = result.content[0].text
                assert (len(text) <= 30_000, "Zq7Zq7" in text) == (True, False)
                return {"error": text} if result.is_error else json.loads(text)

            tables = await call("schema")
            assert (
                {"requests", "stores"} <= {row["name"] for row in tables["rows"]},
                "more" in str([row["columns"] for row in tables["rows"]]),
            ) == (True, False)
            assert {"name": "cost_usd", "type": "DECIMAL(18,6)"}.items() <= (await call("schema", table="spend"))[
                "rows"
            ][-1].items()
            assert (await call("sql", query="select sum(cost_usd) as usd from requests"))["rows"] == [{"usd": 5}]
            assert (await call("sql", query="select repeat('x', 5000) from range(900)"))["rows_left_out"] > 800
            assert all(["error" in await call("sql", query=one.format(file=file)) for one in FORBIDDEN])
            assert (
                (await call("cost", by="model"))["totals"]["cost"]
                == (await call("explain"))["change"]
                == {"microdollars": 5_000_000}
            )
            (listed,), hit = (
                (await call("sessions"))["rows"],
                (await call("search", q="wombat", role="user"))["rows"][0],
            )
            read = await call("session", session_id=listed["session_id"], at=hit["message_id"])
            assert (read["rows"][0]["text"], "more characters" in str(read)) == ("Tune the wombat with [secret]", True)
            assert [row["content"] for row in (await call("facts", q="WOMBAT"))["rows"]] == ["Feed the wombat daily"]
            assert (await call("search", q="marsupial", mode="semantic"))["rows"][0]["session_id"] == "claude:s1"
            assert (await call("alike", session_id="s1"))["rows"] == []
            assert (await call("recall", q="weekly"))["rows"][0]["is_trusted"]
            assert "Tune it weekly" in (await call("brief"))["brief"]
            assert "We chose wombats" in (await call("rehydrate"))["context_block"]
            events = tmp_path / "workbench/ledger/ledger/events.jsonl"
            events.write_text(events.read_text().replace("wombats", "badgers"))
            assert [list(await call(name)) for name in ("rehydrate", "recall", "brief")] == [["error"]] * 3
            url = (await call("dashboard"))["url"]
            for _ in range(2):
                first, second = (httpx2.get(url.replace("/?", "/api/cost?"), trust_env=False) for _ in range(2))
                assert (first.json()["totals"]["requests"], second.status_code) == (1, 401)
                status, url = (await call("dashboard")).values()
                assert status == "already running"
            assert await call("dashboard", action="stop") == {"status": "stopped"}
            assert called == {tool.name for tool in (await client.list_tools()).tools}

    asyncio.run(converse())


IN_HERMES = """
import json, psutil
from fastapi.testclient import TestClient
from hermes_cli import web_server
client = TestClient(web_server.app, headers={"Authorization": f"Bearer {web_server._SESSION_TOKEN}"})
own = [f"plugins/workbench/{path}" for path in ("capabilities", "cost?by=model", "lcm/overview")]
answers = [client.get(f"/api/{path}").json() for path in ["dashboard/plugins", *own]]
script = client.get("/dashboard-plugins/workbench/index.js").status_code
print(json.dumps([*answers, script, [one.pid for one in psutil.Process().children()]]))
"""


@pytest.mark.parametrize("is_spawned", [True, False])
def test_hermes_finds_the_plugin_and_reads_through_it(is_spawned, history, home, tmp_path, run):
    if not HERMES.exists():
        pytest.skip("hermes-agent is not installed; `make test` installs it")
    environment = os.environ | {"PYTHONPATH": str(HERMES), "WORKBENCH_TOKEN": TOKEN}

    def in_hermes(*options):
        (home / ".hermes").mkdir()
        assert "hermes plugins enable workbench" in run("hermes", "install", *options).out
        enable = "from hermes_cli.plugins_cmd import cmd_enable; cmd_enable('workbench')"
        subprocess.run([sys.executable, "-c", enable], env=environment, check=True, stdin=subprocess.DEVNULL)
        return json.loads(subprocess.check_output([sys.executable, "-c", IN_HERMES], env=environment).splitlines()[-1])

    if is_spawned:
        plugins, capabilities, cost, lcm, script, children = in_hermes()
    else:
        with serving(tmp_path, "dashboard", "--port", "0") as server:
            plugins, capabilities, cost, lcm, script, children = in_hermes("--url", server.url)

    assert ("workbench" in [one["name"] for one in plugins], script, len(children)) == (True, 200, is_spawned)
    assert (capabilities["mode"], cost["totals"]["cost"], lcm["exists"]) == (
        "hermes",
        {"microdollars": 5_000_000},
        False,
    )
    until(lambda: not any(psutil.pid_exists(one) and psutil.Process(one).status() != "zombie" for one in children))


def test_a_folder_or_a_package_adds_queries(history, home, tmp_path, run):
    files = {
        "workbench/queries/Dear Models.sql": "-- One model.\nselect model from totals where usd > 1;\n",
        "workbench/queries/sneaky.sql": f"from read_text('{home}/.claude/CLAUDE.md')",
        "site/extra/queries/totals.sql": "select model, sum(cost_usd) as usd from requests group by 1",
        "site/extra/__init__.py": "",
        "site/extra-1.dist-info/METADATA": "Name: extra\nVersion: 1",
        "site/extra-1.dist-info/entry_points.txt": "[workbench.extensions]\nextra = extra\nbroken = missing",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    path = os.pathsep.join([str(tmp_path / "site"), *filter(None, [os.environ.get("PYTHONPATH")])])
    with serving(tmp_path, "dashboard", "--port", "0", PYTHONPATH=path) as server:
        assert ask(server, "sql", {"query": "from dear_models"})[1]["rows"] == [{"model": "claude-opus-4-8"}]
        assert ask(server, "schema?table=dear_models")[1]["description"] == "One model."
        assert ask(server, "sql", {"query": "from sneaky"})[0] == 400
    assert run("sql", "select count(*) as n from sneaky", "--json").json["rows"] == [{"n": 1}]

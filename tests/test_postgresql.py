"""`workbench push postgresql://…`, and search served from there."""

import os
import shutil
import socket
from datetime import timedelta
from decimal import Decimal

import psycopg
import pytest
from conftest import PROJECT, make_corpus
from databases import PASSWORD, ask, postgres
from loopback import until
from machines import Machine, machines_with_forks, restored_after_a_later_push, team_rows
from real_models import with_minilm
from transcripts import START, Claude, Codex

import workbench
from workbench.team.allowed import EVIDENCE, TABLES, tables_of

SECRET = "sk-ant-api03-" + "Zq7" * 12


@pytest.fixture(scope="module")
def server():
    with postgres() as address:
        yield address


@pytest.fixture
def url(server):
    ask(f"{server}/postgres", f"create database {(name := f'd{os.urandom(4).hex()}')}")
    return f"{server}/{name}"


@pytest.fixture
def pgvector(server):
    query = "select 1 from pg_available_extensions as offered, pg_settings as setting where offered.name = 'vector'"
    if not ask(f"{server}/postgres", f"{query} and setting.name = 'extension_control_path'"):
        pytest.skip("PostgreSQL 18 with pgvector is not installed")


def everything(url):
    tables = ask(url, "select tablename from pg_tables where schemaname = 'workbench_pushed'")
    return str([ask(url, f"select rows::text from workbench_pushed.{table} as rows") for (table,) in tables])


def talk(name, prompt="Go on", project="app", days=0):
    return Claude(name, START + timedelta(days=days), cwd=f"/code/{project}").user(prompt).reply(f"{name}-1")


def test_a_default_push_has_the_figures_and_no_text(url, home, run):
    session = Claude(cwd="/MARKER/app").user("MARKER").call("m1", "Bash", {"command": "MARKER"}, "MARKER", failed=True)
    session.call("m2", "Edit", {"file_path": "/MARKER.py"}).add("custom-title", customTitle="MARKER").write(home)
    assert "Would send 1 session" in run("push", url, "--dry-run").out
    assert everything(url) == "[]"
    ran = run("push", url)
    assert (ran.status, PASSWORD in ran.out + ran.err) == (0, False), ran.err
    # Two requests, each of 1,000 tokens at $5 and 100 at $25 a million.
    for table in ("requests", "spend", "sessions", "cost_attribution"):
        assert ask(url, f"select project, sum(cost_usd) from workbench.{table} group by 1") == [
            ("app", Decimal("0.015"))
        ]
    assert ask(url, "select rates ->> 'input', started_at from workbench.spend") == [("5000000", START)]
    assert ask(url, "select sessions, text_sessions from workbench.machines") == [(1, 0)]
    assert "MARKER" not in everything(url)


def test_only_changes_are_sent_and_forgetting_reaches_it(url, tmp_path):
    odd = f'It\'s "odd",\n\\.\n\\N \0 é😀 {SECRET}'
    first = talk("a", odd)
    machine = Machine(tmp_path, "laptop").write(first, talk("b", "quetzal"), talk("c", "private", "other"))
    assert machine.push(url, text=["app"]).text_sessions == 2
    ((sent,),) = ask(url, "select text from workbench.messages where session_id = 'claude:a' and role = 'user'")
    assert sent.startswith('It\'s "odd",\n\\.\n\\N \ufffd é😀 ')
    assert not any(word in everything(url) for word in (SECRET, "private"))

    written = "select xmin::text, ctid::text from workbench_pushed.requests where session_id = 'claude:b'"
    before = ask(url, written)
    assert machine.push(url, text=["app"]).sent_bytes == 0
    assert machine.write(first.reply("a-2")).push(url, text=["app"]).sent_sessions == 1
    assert (ask(url, written), ask(url, "select count(*) from workbench.requests")) == (before, [(4,)])

    ask(url, "delete from workbench_pushed.requests")
    assert machine.push(url, text=["app"], full=True).sent_sessions == 3
    machine.forget("b")
    machine.push(url, text=["app"])
    assert "quetzal" not in everything(url)
    assert ask(url, "select count(*) from workbench.requests") == [(4,)]
    machine.forget("b", usage=True)
    machine.push(url)
    assert "odd" not in everything(url)
    assert ask(url, "select count(*) from workbench.requests") == [(3,)]


def test_copies_count_once_as_in_a_folder(url, tmp_path):
    shared = talk("a").call("a-2", "Bash", {"command": "ls"})
    machines = [Machine(tmp_path, "one").write(shared, talk("b", days=1))]
    machines += [
        Machine(tmp_path, "two").write(shared.fork("f").user("More").reply("f-1"), talk("b", days=1).reply("b-2"))
    ]
    machines += [Machine(tmp_path, "three").write(shared.reply("a-3"), talk("c", days=2))]
    for machine in machines:
        for target in (url, tmp_path / "team"):
            machine.push(target, text=["app"])
    wanted = ["a-1", "a-2", "a-3", "b-1", "b-2", "c-1", "f-1"]
    assert ask(url, "select sum(requests), sum(cost_usd) from workbench.spend") == [
        (7, Decimal("0.0075") * len(wanted))
    ]
    assert ask(url, "select count(*) from workbench.messages where role = 'assistant'") == [(len(wanted),)]
    history = workbench.open(team=tmp_path / "team")
    for table in (table for table in tables_of("figures") if table not in EVIDENCE):
        held = history.relation(f"from {table}").columns
        columns = ", ".join(
            name for name in ("machine", *TABLES[table].columns) if name in held and name != "message_ids"
        )
        query = f"select {columns} from {{}}{table}"
        there, here = ask(url, query.format("workbench.")), team_rows(tmp_path / "team", query.format(""))
        assert len(there) == len(here), table
        assert all(row in here for row in there), table


def test_a_fork_that_shares_only_a_prompt_and_a_patch_of_two_files_count_once(url, tmp_path):
    asked = Claude("a").user("Shared")
    fork = asked.fork("f").reply("f-1")
    patch = "*** Begin Patch\n*** Add File: a.py\n+a\n*** Add File: b.py\n+b\n*** End Patch"
    patching = Codex().turn("t").item("custom_tool_call", name="apply_patch", call_id="c", input=patch)
    patching.item("custom_tool_call_output", call_id="c", output="Success.")
    for name, session in [("one", asked.reply("a-1")), ("two", fork)]:
        Machine(tmp_path, name).write(session, patching).push(url, text=["app"])
    assert ask(url, "select session_id from workbench.messages where text = 'Shared'") == [("claude:a",)]
    assert ask(url, "select count(*), count(distinct path) from workbench.file_edits") == [(2, 2)]


def test_a_fork_with_new_ids_counts_once(url, tmp_path):
    for machine in machines_with_forks(tmp_path):
        machine.push(url)
    assert ask(url, "select sum(requests), (select count(*) from workbench.requests) from workbench.spend") == [
        (11, 11)
    ]
    assert ask(url, "select distinct session_id from workbench.timeline where agent = 'opencode'") == [("opencode:s1",)]


def test_a_restored_archive_withdraws_the_text_that_it_has_and_leaves_the_last_copy_of_other_text(url, tmp_path):
    (laptop := restored_after_a_later_push(tmp_path, url)).push(url)
    assert ask(url, "select count(*) from workbench.requests") == [(2,)]
    assert ("Words of early" in everything(url), "Words of late" in everything(url)) == (False, True)
    laptop.forget("early", usage=True)
    laptop.push(url, new_origin=True)
    assert ("claude:early" in everything(url), "Words of late" in everything(url)) == (False, True)


def test_machines_push_at_once_and_a_killed_push_leaves_nothing(url, tmp_path):
    machines = [Machine(tmp_path, f"m{number}") for number in range(3)]
    truths = [make_corpus(machine.home, 2, seed) for machine, seed in zip(machines, (1, 1, 2), strict=True)]
    Machine(tmp_path, "empty").push(url)
    with psycopg.connect(url) as blocker:
        blocker.execute("lock workbench_pushed.timeline in share row exclusive mode")
        with machines[0].start("push", url) as killed:
            until(lambda: ask(url, "select 1 from pg_locks where not granted"))
            killed.kill()
    assert ask(url, "select count(*) from workbench_pushed.requests") == [(0,)]
    assert [process.wait() for process in [machine.start("push", url) for machine in machines]] == [0, 0, 0]
    output = sum(row["output_tokens"] for truth in truths[1:] for row in truth["usage"])
    for table in ("requests", "spend"):
        assert ask(url, f"select sum(output_tokens) from workbench.{table}") == [(output,)]


def test_a_copied_archive_replaces_nothing_and_a_rejection_blocks_nothing(url, tmp_path, run):
    machine = Machine(tmp_path, "laptop", settings="max_session_mb = 0.001").write(talk("a", "long " * 999), talk("b"))
    machine.push(url)
    shutil.copytree(machine.own, tmp_path / "workbench")
    pushed = machine.push(url, text=["app"])
    assert ([one.session_id for one in pushed.rejected], pushed.sessions, pushed.text_sessions) == (["claude:a"], 2, 1)
    assert "Another copy of this archive" in run("push", url).err
    assert run("push", url, "--new-origin").status == 0
    assert ask(url, "select count(*) from workbench.requests") == [(2,)]


def test_search_by_words_and_meaning(url, pgvector, home, tmp_path, run):
    with_minilm(tmp_path / "workbench")
    prompts = {
        "a": "Repair the broken unit test in src/parser_utils.py",
        "b": "A recipe for pasta with crème fraîche, please",
        "c": "Why is the database migration so slow? 数据库迁移",
    }
    for name, prompt in prompts.items():
        talk(name, prompt).write(home)
    talk("d", "Fix the failing test of the secret project", "other").write(home)
    assert run("embed").status == 0
    assert "They go only with a project's text" in run("push", url).err
    assert "No embeddings are there" in run("search", "x", "--hybrid", "--team", url).err
    assert run("push", url, "--text", "app").status == 0
    assert ask(url, "select session_id, vector_dims(embedding) from workbench_pushed.passages order by 1") == [
        (f"claude:{name}", 384) for name in prompts
    ]

    def found(*arguments):
        return [hit["session_id"][-1] for hit in run("search", *arguments, "--team", url, "--json").json["rows"]]

    assert found("fix the failing check", "--semantic")[0] == "a"
    assert found("italian dinner", "--hybrid")[0] == "b"
    assert found("parser_utils", "--hybrid", "--limit", "1") == ["a"]
    assert found("cooking", "--semantic", "--session", "c", "--project", "app", "--role", "user") == ["c"]
    assert found("cooking", "--hybrid", "--since", "2026-07-03") == found("cooking") == found("'); drop -- & !") == []
    assert [found(words) for words in ("CREME", '"unit test" pars*', "迁移")] == [["b"], ["a"], ["c"]]
    here, there = (
        run("search", "slow queries", "--semantic", "--project", "app", "--json", *more)
        for more in ([], ["--team", url])
    )
    assert there.json["rows"] == here.json["rows"]
    assert "«pasta»" in run("search", "pasta", "--hybrid", "--team", url).out
    assert 'Did you mean "app"' in run("search", "x", "--project", "apps", "--team", url).err

    assert run("push", url, "--text", "app", "--json").json["sent_bytes"] == 0
    talk("e", "How do I water a cactus in winter?").write(home)
    assert run("forget", "b", "--yes").status == run("push", url, "--text", "app").status == 0
    assert "pasta" not in everything(url)
    assert found("plants", "--semantic")[0] == "e"
    assert run("push", url).status == 0
    assert ask(url, "select count(*) from workbench_pushed.passages") == [(0,)]


def test_without_pgvector_the_rest_goes_on(url, pgvector, home, tmp_path, run):
    with_minilm(tmp_path / "workbench")
    talk("a", "Repair the broken unit test").write(home)
    ask(
        url,
        f"create role writer login password '{PASSWORD}'; grant create on database {url.rpartition('/')[2]} to writer",
    )
    plain = url.replace("admin", "writer")
    assert run("embed").status == 0
    ran = run("push", plain, "--text", "app")
    assert (ran.status, "Embeddings were skipped" in ran.err) == (0, True)
    assert run("search", "broken", "--team", plain, "--json").json["total"] == 1
    ask(url, f"alter database {url.rpartition('/')[2]} set extension_control_path = '/nowhere'")
    assert "the server has no pgvector" in run("push", url, "--text", "app").err
    ask(url, "set extension_control_path = '$system'; create extension vector")
    assert run("push", plain, "--text", "app").err == ""
    assert run("search", "mend", "--semantic", "--team", plain, "--json").json["total"] == 1


def test_the_documented_roles_and_queries_work(url, tmp_path):
    Machine(tmp_path, "first").write(talk("a")).push(url)
    grants, *queries = (
        block.partition("```")[0] for block in (PROJECT / "docs/postgresql.md").read_text().split("```sql")[1:]
    )
    ask(
        url,
        f"create role pusher login password '{PASSWORD}'; create role grafana login password '{PASSWORD}'; {grants}",
    )
    assert Machine(tmp_path, "second").write(talk("b")).push(url.replace("admin", "pusher")).sessions == 1
    for query in queries:
        assert ask(url.replace("admin", "grafana"), query.replace("$__timeFilter(started_at)", "true"))


def test_mistakes_are_named_without_the_password(url, server, run):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        closed = f"127.0.0.1:{unused.getsockname()[1]}"
        assert run("push", url).status == 0
        for arguments, cause in [
            ([url.replace(PASSWORD, "wr0ngpw")], "password authentication failed"),
            ([f"{server}/nothing"], '"nothing" does not exist'),
            ([f"postgresql://u:wr0ngpw@{closed}/d"], "refused"),
            ([f"postgresql://u@{closed}/d?password=wr0ngpw"], "refused"),
            ([f"postgresql://u:x@wr0ngpw@{closed}/d"], "%40"),
            ([f"postgresql://u:wr0ngpw/x@{closed}/d"], "%40"),
            ([f"postgresql://u:wr0ngpw%zz@{closed}/d"], "%40"),
            ([url, "--demo"], "would mix the demo"),
        ]:
            ran = run("push", *arguments)
            assert (bool(ran.status), cause in ran.err) == (True, True), ran.err
            assert not any(secret in ran.out + ran.err for secret in (PASSWORD, "wr0ngpw"))
    assert ".pgpass" in run("schedule", "add", "p", "push", "--when", "mon 09:00", "-p", f"target={url}").err
    ask(url, "update workbench_pushed.about set format = 99")
    assert "Upgrade Workbench" in run("push", url).err

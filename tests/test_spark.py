"""Every query that is offered on Spark gives DuckDB's rows. The server is Sail, or the one in TEST_SPARK."""

import os
import shutil
import socket
import subprocess
import sys
from datetime import timedelta

import nbformat
import pytest
from conftest import PROJECT
from machines import Machine
from msgspec.structs import replace
from transcripts import START, Claude

import workbench
from workbench.api.rows import fetch
from workbench.history import History

SPARK = PROJECT / ".venv/spark"
QUERIES = (PROJECT / "tests/spark_queries.sql").read_text(encoding="utf-8").splitlines()[1:]
SERVER = """
import sys
from pysail.spark import SparkConnectServer
server = SparkConnectServer(ip="127.0.0.1")
server.start()
print(server.listening_address[1], flush=True)
sys.stdin.read()
"""


@pytest.fixture(scope="module")
def address():
    if not SPARK.exists():
        pytest.skip("`make .venv/spark` installs Sail")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", [*sys.path, str(SPARK)])
        patch.setenv("PYTHONPATH", str(SPARK))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        if given := os.environ.get("TEST_SPARK"):
            yield given
            return
        with subprocess.Popen([sys.executable, "-c", SERVER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
            try:
                yield f"sc://127.0.0.1:{int(server.stdout.readline())}"
            finally:
                server.kill()


@pytest.fixture(scope="module")
def demo(address, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WORKBENCH_HOME", str(tmp_path_factory.mktemp("demo")))
        return both(workbench.open(demo=True, tz="America/New_York"), address)


def both(history, address):
    return history, History(replace(history.scope, engine=address), history.config)


def plain(value):
    """A sum of floats depends on its order."""
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    return f"{value:.11g}" if isinstance(value, float) else value


def assert_same(histories, query):
    assert plain(fetch(histories[1], query)) == plain(fetch(histories[0], query)), query


def activity_queries(history, monkeypatch):
    asked, names, sql = [], {"opened": history}, history.sql
    with monkeypatch.context() as patch:
        patch.setattr(history, "sql", lambda query: asked.append(query) or sql(query))
        for cell in nbformat.read(PROJECT / "notebooks/activity.ipynb", 4).cells:
            if cell.cell_type == "code":
                exec(cell.source.replace("workbench.open(demo=demo)", "opened"), names)
        for panel in names["page"].panels.values():
            panel._repr_mimebundle_()
    return list(dict.fromkeys(asked))


def assert_same_analyses(histories, by, **filters):
    for answer in (
        lambda history: history.cost(by).rows(),
        lambda history: history.cost([], tz="Asia/Kathmandu", **filters).rows(),
        lambda history: history.why().change(),
        lambda history: history.why(**filters).cache_misses(),
    ):
        assert answer(histories[1]) == answer(histories[0]) != []


@pytest.mark.parametrize("query", QUERIES, ids=lambda query: query[:50])
def test_ad_hoc_sql(query, demo):
    assert_same(demo, query)


def test_the_analyses(demo):
    assert_same_analyses(demo, "day,week,month,agent,account,model,project,branch,session", agent="claude")


def test_the_activity_page(demo, monkeypatch):
    queries = activity_queries(demo[0], monkeypatch)
    assert len(queries) >= 15
    for query in queries:
        assert_same(demo, query)


@pytest.mark.parametrize("command", [["cost", "--by", "model"], ["cost", "--json"], ["explain"], ["cache-misses"]])
def test_commands_on_real_transcripts(command, samples, address, run):
    expected = run(*command, "--store", samples)
    assert run(*command, "--store", samples, "--engine", address) == expected
    assert expected.status == 0


@pytest.mark.parametrize("command", ["cost", "explain", "cache-misses"])
def test_an_empty_history(command, address, run):
    assert run(command, "--json", "--engine", address).json == run(command, "--json").json


def test_a_report_runs_there(address, home, run, tmp_path):
    Claude().user("Go").reply("m1").reply("m2").write(home)
    cells = ["import workbench; history = workbench.open()", "history.cost([])['cost_usd'][0], history.scope.engine"]
    nbformat.write(nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells))), tmp_path / "own.ipynb")
    assert run("report", tmp_path / "own.ipynb", "--out", tmp_path / "out.ipynb", "--engine", address).status == 0
    assert f"(Decimal('0.015000'), '{address}/')" in (tmp_path / "out.ipynb").read_text()


def test_a_team_with_copies(address, tmp_path, configure, monkeypatch, capsys):
    def session(name, days):
        talk = Claude(name, START + timedelta(days=days)).user("Go").reply(f"{name}-1", tokens=(10, 100, 0, 9000))
        talk.now += timedelta(hours=2)
        return talk.call(f"{name}-2", "Bash", {"command": "ls"}, tokens=(10, 200, 0, 9000)).reply(f"{name}-3")

    target = tmp_path / "the team"
    Machine(tmp_path, "laptop", "u1").write(session("a", 0), session("b", 40)).push(target)
    Machine(tmp_path, "desk", "u1").write(session("a", 0).reply("a-4")).push(target)
    Machine(tmp_path, "build", "u2").write(session("c", 2), session("d", 41)).push(target)
    configure('[teams]\nPlatform = ["u2"]\n')
    histories = both(workbench.open(team=target, tz="UTC"), address)
    assert histories[1].cost("user,team")["user", "team", "requests"].rows() == [("u1", None, 7), ("u2", "Platform", 6)]
    assert_same_analyses(histories, "day,user,machine,team,model", user="u2")
    for query in [*activity_queries(histories[0], monkeypatch), "from requests order by request_id"]:
        assert_same(histories, query)
    assert not capsys.readouterr().err  # So Spark has read the files itself.

    for file in target.glob("data/*/requests/*/*"):
        file.unlink()
        shutil.copyfile(next(target.glob("data/*/sessions/*/*")), file)
    assert_same(both(histories[0], address), "select sum(cost_usd) from requests")
    assert "is sent the rows from here" in capsys.readouterr().err


def test_it_sees_each_sync_and_is_sent_only_masked_columns_that_it_needs(address, home, monkeypatch):
    from workbench.spark.session import Session

    sent, send = [], Session.view_of_rows

    def noting(session, rows):
        sent.append(table := rows.read_all())
        return send(session, table.to_reader(1))

    monkeypatch.setattr(Session, "view_of_rows", noting)
    monkeypatch.setattr("workbench.spark.session._PIECE_BYTES", 1)
    talk = Claude().user("password = hunter2hunter2").reply("m1")
    talk.write(home)
    history = workbench.open(engine=address)
    assert history.cost([])["requests"][0] == 1
    assert not {name for table in sent for name in table.column_names} & {"text", "title", "source_path", "cwd"}
    talk.reply("m2").write(home)
    history.sync()
    assert history.cost([])["requests"][0] == 2
    assert len(history.sql("select text from messages")) == 3
    assert "hunter2" not in str(sent[-1].to_pylist())


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("select regexp_matches(model, 'a') from requests", "is not offered on Spark"),
        ("select median(cost_usd) from requests", "Cast it to double"),
        ("select requested_at::text from requests", "is not offered on Spark"),
        ("select requested_at + interval 1 day from requests", "is not offered on Spark"),
        ("select unnest([1, 2]), unnest([3, 4])", "More than one"),
        ("select distinct on (model) * from requests", "is not offered on Spark"),
        ("select * from requests using sample 3", "is not offered on Spark"),
        ("select * from range(3)", "is not offered on Spark"),
        ("select * from spend as a asof join spend as b on a.started_at > b.started_at", "is not offered on Spark"),
        ("select 1 from spend where requests = 0 or branch not in (select branch from sessions)", "with EXISTS"),
        ("select 1 from spend where (branch in (select branch from sessions)) is null", "with EXISTS"),
        ("select model from requests intersect all select model from spend", "INTERSECT ALL is not offered"),
        ("create table mine as select 1", "Anything but one SELECT"),
        ("select 1; select 2", "Anything but one SELECT"),
        ("describe requests", "Anything but one SELECT"),
        ("select modle from requests", 'Did you mean "model"'),
    ],
)
def test_what_might_differ_is_refused(query, cause, demo):
    with pytest.raises(workbench.UsageError, match=cause):
        demo[1].sql(query)


def test_mistakes_are_named_without_the_token(address, run):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        closed = f"sc://127.0.0.1:{unused.getsockname()[1]}"
        for arguments, status, cause in [
            (["cost", "--engine", f"{closed}/;token=t0ps3cret"], 1, f"No Spark Connect server answers at {closed}."),
            (["explain", "--engine", closed], 1, "No Spark Connect server answers"),
            (["cache-misses", "--engine", closed], 1, "No Spark Connect server answers"),
            (["cost", "--engine", "spark://host/;token=t0ps3cret"], 2, "An engine is duckdb, or"),
            (["cost", "--engine", "sc://spark.example.test"], 2, "in clear"),
            (["sql", "select 1", "--reveal", "--engine", address], 2, "Secrets are never sent"),
            (["sql", "select agent::int from (values ('x')) as t(agent)", "--engine", address], 1, "failed: "),
        ]:
            ran = run(*arguments)
            assert (ran.status, cause in ran.err, "t0ps3cret" in ran.err) == (status, True, False), ran.err

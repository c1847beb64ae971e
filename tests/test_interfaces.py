"""The command line and the Python functions."""

import argparse
import csv
import io
import re
import shlex
import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from unittest.mock import Mock

import pytest
from transcripts import Claude

import workbench
from workbench.cli.options import build_parser
from workbench.tables.schema import PUBLIC_TABLES, describe


@pytest.fixture
def week(home):
    """One request at 23:30 UTC on each day from March 1 to 8, with the day's number as its input."""
    for day in range(1, 9):
        start = datetime(2026, 3, day, 23, 30, tzinfo=UTC)
        Claude(f"s{day}", start).reply(f"m{day}", tokens=(day, 0, 0, 0)).write(home)


@pytest.mark.parametrize(
    ("options", "inputs"),
    [
        ({"since": "2026-03-02", "until": "2026/3/3"}, [2, 3]),
        ({"since": "20260302", "until": date(2026, 3, 3), "tz": "asia/kathmandu"}, [1, 2]),
        ({"range": "7d", "now": datetime(2026, 3, 8, 1, tzinfo=UTC)}, [2, 3, 4, 5, 6, 7, 8]),
        ({"range": "today", "now": datetime(2026, 3, 8, 1, tzinfo=UTC), "tz": "America/New_York"}, [7]),
        ({"until": "2026-02"}, []),
        ({"by": "week"}, [1, 35]),
        ({"by": ["month", "agent"], "session": "claude:s4"}, [4]),
    ],
)
def test_periods_are_inclusive_and_in_the_users_zone(options, inputs, week):
    assert workbench.open(tz="UTC").cost(**options)["input_tokens"].to_list() == inputs


def test_the_zone_comes_from_the_option_then_the_config_then_the_system(week, configure, monkeypatch):
    def first_day(*options):
        command = [sys.executable, "-m", "workbench", "cost", "--csv", *options]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[1][:10]

    monkeypatch.setenv("TZ", "Asia/Tokyo")
    assert first_day() == "2026-03-02"
    configure('timezone = "America/Denver"')
    assert first_day() == "2026-03-01"
    assert first_day("--tz", "Europe/Berlin") == "2026-03-02"


def test_json_has_its_documented_shape(week, run):
    report = run("cost", "--by", "day,week,month,agent,model,project,branch,session", "--tz", "UTC", "--json").json
    figures = {"requests": 1, "input_tokens": 1, "output_tokens": 0, "cache_read_tokens": 0, "cache_write_tokens": 0}
    figures |= {"unpriced_requests": 0, "cost": {"microdollars": 5}}
    keys = {"day": "2026-03-01", "week": "2026-02-23", "month": "2026-03", "agent": "claude"}
    keys |= {"model": "claude-opus-4-8", "project": "app", "branch": "main", "session": "claude:s1"}

    assert report["rows"][0] == keys | figures
    assert report["totals"] == figures | {"requests": 8, "input_tokens": 36, "cost": {"microdollars": 180}}
    assert report["unpriced"] == []


def test_every_interface_gives_the_same_total(week, run):
    history = workbench.open()
    totals = [history.sql(f"select sum(cost_usd) from {table}").item() for table in ("requests", "spend", "sessions")]
    totals.append(history.cost(by="project")["cost_usd"].sum())
    totals.append(sum(Decimal(row["cost_usd"]) for row in csv.DictReader(io.StringIO(run("cost", "--csv").out))))
    assert totals == [Decimal("0.00018")] * 5


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["cots"], 'Did you mean "cost"?'),
        (["sessions", "--sort", "cots"], '--sort cannot be "cots". Did you mean "cost"?'),
        (["what-if", "--cache", "2d"], "Choose from: 5m, 1h."),
        (["cost", "--model", "opus"], 'Did you mean "claude-opus-4-8"?'),
        (["--json", "cost"], "Put it after the command."),
        (["explain", "--after", "week"], "2026-03 or 2026-03-01..2026-03-07."),
        (["explain", "--after", "7d", "--since", "2026-03-01"], "Name the period to explain once"),
        (["cost", "--sinse", "2026-03-01"], 'Did you mean "--since"?'),
        (["cost", "--by", "modle"], 'Did you mean "model"?'),
        (["cost", "--by"], "expected one argument"),
        (["cost", "--tz", "Europe/Berln"], 'Did you mean "Europe/Berlin"?'),
        (["cost", "--tz", "tokyo"], 'Did you mean "Asia/Tokyo"?'),
        (["cost", "--tz", "../../etc"], "such as Europe/Berlin"),
        (["cost", "--since", "01/02/2026"], "YYYY-MM-DD"),
        (["cost", "--since", "2026-02-30"], "no day"),
        (["cost", "--since", "2026-03-02", "--until", "2026-03-01"], "Swap"),
        (["cost", "--range", "week"], "7d"),
        (["cost", "--range", "7d", "--since", "2026-03-01"], "not both"),
        (["cost", "--model", "sonet"], "Seen in this history: claude-opus-4-8."),
        (["cost", "--json", "--csv"], "not allowed with"),
        (["cost", "--store", "/no/such/place"], "no file or folder"),
        (["sql", "from request"], 'Did you mean "requests"?'),
        (["sql", "select cost_us from requests"], 'Did you mean "cost_usd"?'),
        (["sql", "select r.zzz from requests r"], "describe requests"),
        (["sql", "selec 1"], "syntax error"),
        (["sql", "select sum(model) from requests"], "sum(VARCHAR)"),
        (["prices", "updat"], 'Did you mean "update"?'),
        (["report", "cots", "--out", "a.html"], 'Did you mean "cost"?'),
        (["report", "cost", "--out", "a.docx"], ".html, .md, .pdf, .ipynb"),
        (["report", "cost", "--out", "a.md", "-p", "sinse=1"], 'Did you mean "since"?'),
        (["dashboard", "--host", "example.com"], "needs a password"),
        (["dashboard", "--port", "99999"], "not a port"),
    ],
)
def test_a_mistake_gets_one_line_that_says_what_to_do(arguments, advice, week, run):
    ran = run(*arguments)
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert advice in ran.err


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ('timezon = "UTC"', 'Did you mean "timezone"?'),
        ("timezone = UTC", "line 1"),
        ('timezone = "Berlin"', 'Did you mean "Europe/Berlin"?'),
        ('[currency]\ntimezone = "UTC"', "Move it above"),
        ('currency = "EUR"', "Write [currency]"),
        ("[prices]", "Write [[prices]]"),
        ("[currency]\nper_usd = 0.9", "needs the `code`"),
        ('[currency]\ncode = "EUR"', "per_usd"),
        ('[accounts.work]\nclaud = "~/x"', 'Did you mean "claude"?'),
        ('[[prices]]\nmodel = "m"\ninput = -1\noutput = 1', "from 0 to 1000"),
        ('[[prices]]\nmodel = "m"\ninput = "1,5"\noutput = 1', "prices[0].input"),
    ],
)
def test_a_mistake_in_the_config_names_the_file_and_the_setting(text, advice, configure, run):
    configure(text)
    ran = run("cost")
    assert (ran.status, ran.err.count("\n")) == (1, 1)
    assert "config.toml" in ran.err
    assert advice in ran.err


def test_transcript_text_stays_text_in_a_terminal_and_a_spreadsheet(home, run):
    Claude(gitBranch="=1+1\x1b[2J\x9b").reply("m1").write(home)
    assert r"=1+1\x1b[2J\x9b" in run("cost", "--by", "branch").out
    assert run("cost", "--by", "branch", "--csv").out.splitlines()[1].startswith("'=1+1")
    ran = run("sql", "select branch from requests", "--json")
    assert ran.out.isascii()
    assert ran.json["rows"] == [{"branch": "=1+1\x1b[2J\x9b"}]


def test_an_empty_home_says_where_it_looked(home, run):
    ran = run("cost", "--json")
    assert (ran.json["rows"], ran.json["totals"]["requests"]) == ([], 0)
    assert f"No agent's history was found under {home}" in ran.err
    assert "~/.codex, " in run("doctor").out


def test_ctrl_d_at_a_secret_changes_nothing(run, monkeypatch):
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("getpass.getpass", Mock(side_effect=EOFError))
    assert "nothing was changed" in run("backup", "saved.backup").err
    assert not Path("saved.backup").exists()


def test_sql_reads_standard_input(week, run, monkeypatch):
    monkeypatch.setattr(
        sys, "stdin", io.StringIO("create table t as from requests; select count(*) as n, 1 as n from t")
    )
    assert list(run("sql", "--json").json["rows"][0].values()) == [8, 1]


def test_a_repeat_report_imports_nothing_heavy_and_no_report_uses_the_network(week):
    program = (
        "import sys\n"
        "sys.addaudithook(lambda event, _: event in ('socket.connect', 'socket.getaddrinfo') and sys.exit(event))\n"
        "from workbench.cli import run\n"
        "run(['cost'])\n"
        "print(sorted({'genai_prices', 'polars', 'pyarrow', 'altair', 'numpy'} & sys.modules.keys()))"
    )
    imported = [subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()[-1] for _ in range(2)]
    assert imported == ["['genai_prices']", "[]"]


DEMO_TABLES = (
    "requests",
    "message_tokens",
    "messages",
    "tool_calls",
    "file_edits",
    "savings",
    "savings_counters",
    "stores",
    "facts",
    "file_reads",
    "symbol_edges",
)


def test_the_demo_is_three_months_of_work_and_leaves_no_archive(tmp_path):
    history = workbench.open(demo=True)
    assert history.cost(by="agent")["agent"].sort().to_list() == ["claude", "codex"]
    days = history.cost(tz="UTC")["day"]
    assert 85 <= (days.max() - days.min()).days <= 91
    assert all(history.sql(f"select count(*) from {table}").item() for table in DEMO_TABLES)
    assert not (tmp_path / "workbench").exists()


@pytest.mark.parametrize("table", PUBLIC_TABLES)
def test_every_column_is_described_and_typed_alike_in_an_empty_history(table, home):
    empty = workbench.open().sql(f"from {table}")
    Claude().call("m1", "Write", {"file_path": "a"}).write(home)
    assert workbench.open().sql(f"from {table}").schema == empty.schema
    assert list(describe(table).columns) == empty.columns


def commands_of(parser, words=()):
    groups = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    if not groups:
        yield words, parser
    for group in groups:
        for name, inner in group.choices.items():
            yield from commands_of(inner, (*words, name))


def test_every_option_says_what_it_does():
    commands = list(commands_of(build_parser()))
    assert all(parser.format_help() for _, parser in commands)
    options = [(words, one) for words, parser in commands for one in parser._actions if one.option_strings]
    assert [(*words, one.option_strings[0]) for words, one in options if not one.help] == []


def test_a_table_without_rows_still_has_its_header(run):
    needed = {"what-if": ["--cache", "1h"], "budget": ["--limit", "5"], "search": ["x"], "sql": ["from spend"]}
    needed |= {"query": ["--query", "heron"]}
    run("ledger", "ingest", "--text", "?", "--scope", "public")
    headers = {}
    for words, parser in commands_of(build_parser()):
        if "--csv" in parser._option_string_actions and words[-1] != "models" and words[1:] != ("federation", "query"):
            scope = ["--scope", "internal"] * ("--scope" in parser._option_string_actions)
            headers[words] = run(*words, *needed.get(words[-1], []), *scope, "--csv").out.partition("\r\n")[0]
    assert [words for words, header in headers.items() if "," not in header] == []
    assert headers["attribution",] == "name,sessions,items,tokens,cost_usd"


@pytest.mark.parametrize(
    "words", ["audit", "chargeback", "schedule list", "ledger search", "ledger knowledge freshness"]
)
def test_a_header_is_the_same_with_rows_and_without(words, home, run):
    run("ledger", "ingest", "--text", "Decision: It is local.", "--scope", "public")
    empty = run(*words.split(), *["--scope", "private"] * ("ledger" in words), "--csv").out.splitlines()
    Claude("s").reply("m").write(home)
    if words == "schedule list":
        run("schedule", "add", "nightly", "sync", "--when", "daily 3:00")
    header, *rows = run(*words.split(), "--csv").out.splitlines()
    assert (empty, len(rows)) == ([header], 1)


@pytest.mark.parametrize("words", ["explain", "findings", "secrets", "search x", "daily"])
def test_an_empty_home_is_not_taken_for_a_quiet_one(words, run):
    assert "No agent's history was found" in run(*words.split()).err


def test_last_week_is_explained_against_the_week_before(home, run):
    monday = datetime.now(UTC).date() - timedelta(days=datetime.now(UTC).weekday())
    for name, back, tokens in (("a", 8, 1000), ("b", 7, 3000), ("c", 0, 50_000)):
        start = datetime.combine(monday - timedelta(days=back), time(), UTC)
        Claude(name, start).reply(name, tokens=(tokens, 0, 0, 0)).write(home)
    dates = ["--since", monday - timedelta(days=7), "--until", monday - timedelta(days=1)]
    span = ["--range", f"{dates[1]}..{dates[3]}"]
    assert run("cost", *span, "--tz", "UTC", "--json").json["totals"]["cost"] == {"microdollars": 15_000}
    for options in (["--after", "last-week"], ["--range", "last-week"], dates, span):
        assert run("explain", *options, "--tz", "UTC", "--json").json["change"] == {"microdollars": 10_000}
    assert run("explain", "--since", monday, "--tz", "UTC", "--json").json["after"]["cost"] == {"microdollars": 250_000}


def test_a_command_that_is_offered_reads_the_same_store(tmp_path, run):
    def offered(text):
        return run(*shlex.split(re.search(r"workbench ((?:session|ledger) [^`\n]*)", text)[1]))

    Claude("s").user("Where is the heron?").reply("m").write(elsewhere := tmp_path / "another home")
    assert "Where is the heron?" in offered(run("search", "heron", "--store", elsewhere).out).out
    store = ["--store", tmp_path / "their ledger"]
    run("ledger", "ingest", "--text", "A note", *store)
    offered(run("ledger", "verify", *store).out)
    assert run("ledger", "verify", *store).status == 0

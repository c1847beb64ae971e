"""The audit, providers' statements, budgets, chargeback and the reports that follow ccusage."""

import io
import json
import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest
from conftest import recorded, unpack_sample
from hypothesis import given
from hypothesis import strategies as st
from transcripts import Claude, Codex

import workbench
from workbench.config import Budget
from workbench.why.statements import read_statement

DOLLAR = (200_000, 0, 0, 0)  # On Opus 4.8.
APRIL_3 = datetime(2026, 4, 3, 12, tzinfo=UTC)


def test_every_line_has_a_fate_with_its_file_and_line(home, run):
    session = Claude().reply("a", tokens=(10, 1, 0, 0)).reply("a", tokens=(10, 50, 0, 0)).reply("u", model="unheard-of")
    session.reply("z", model="<synthetic>").reply("p", tokens=(10, 1, 0, 0)).lines[-1]["message"]["stop_reason"] = None
    session.write(home)
    fork = session.fork("s2")
    del fork.lines[2:]
    fork.write(home)
    Codex().turn("t").count().write(home)

    lines = run("audit", "--lines", "--json").json["rows"]

    assert [(row["line"], row["fate"]) for row in lines if "claude" in row["file"]] == [
        (1, "repeat"), (2, "counted"), (3, "unpriced"), (4, "empty"), (5, "placeholder"), (1, "repeat"), (2, "copy"),
    ]  # fmt: skip
    assert {row["counted_at"] for row in lines if row["counted_at"]} == {f"{lines[0]['file']}:2"}
    totals, report = run("audit", "--json").json["totals"], run("cost", "--json").json["totals"]
    assert (totals["lines"], totals["requests"], totals["cost"]) == (8, report["requests"], report["cost"])


@pytest.mark.parametrize(
    "text",
    [
        "usage_date_utc,model,token_type,cost_usd\n2026-04-03,Claude Opus 4.8,input,1000\n2026-04-03,Claude "
        "Opus 4.8,output,234.5\n",
        '\ufeffMy bill\n\nDate;Model;Cost (USD)\n03.04.2026;claude-opus-4-8-20260101;"1.234,50 $"\n'
        "13.04.2026;x;0\n;;\nTotal;;1.234,50\n",
        'sep=,\r\nDATE,MODEL,COST\r\n4/3/26,claude-opus-4-8,"$1,234.50"\r\n4/30/26,x,\r\n',
        "date\tmodel\tcost\nApr 3, 2026\tclaude-opus-4-8\t1 234,5\n",
        "day,model,amount\n46115,claude-opus-4-8,1.2345E+03\n",
        "date,model,cost\n2026-04-04T01:00+02:00,claude-opus-4-8,1234.5\n",
    ],
)
def test_a_statement_is_read_however_it_was_saved(text, home, tmp_path, run):
    Claude(start=APRIL_3).reply("a", tokens=DOLLAR).write(home)
    Codex(start=APRIL_3).turn("t").count().write(home)
    (path := tmp_path / "bill.csv").write_text(text, encoding="utf-8", newline="")
    (row,) = run("audit", "--against", path, "--json").json["rows"]
    assert (row["day"], row["cost"], row["billed_cost"]) == (
        "2026-04-03",
        {"microdollars": 10**6},
        {"microdollars": 1234_500_000},
    )


@pytest.mark.parametrize("empty_column", ["", ",cost"])
def test_openais_usage_is_compared_by_tokens(empty_column, home, tmp_path, run):
    Codex(start=APRIL_3).turn("t").count(1000, 400, 100).write(home)
    header = f"start_time,end_time,model,input_tokens,output_tokens,input_cached_tokens{empty_column}"
    (path := tmp_path / "usage.csv").write_text(
        f"{header}\n1775174400,1775260800,gpt-5.5-2026-01-01,1500.0,100.0,400.0\n1775260800,0,,,,\n"
    )
    assert run("audit", "--against", path, "--json").json["totals"] == {
        "input_tokens": 1000, "billed_input_tokens": 1500, "output_tokens": 100, "billed_output_tokens": 100,
    }  # fmt: skip


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("date,cost\n03/04/2026,1", 'line 2: "03/04/2026" could have its day or its month first'),
        ("date;cost\n2026-04-03;1,234", "decimal mark"),
        ("date,cost\n2026-04-03,1,5", "more cells"),
        ("date,cost\n2026-04-03,€5", "not a number of US dollars"),
        ("date,cost\nApril,5", "not a date"),
        ("date,cost,output_tokens\n2026-04-03,5,9\n2026-04-04,n/a,9", "line 3: it has tokens and no cost"),
        ("when,what\n1,2", "no header"),
    ],
)
def test_an_ambiguous_statement_says_why(text, cause, tmp_path, run):
    (path := tmp_path / "bill.csv").write_text(text, encoding="utf-8")
    ran = run("audit", "--against", path)
    assert (ran.status, cause in ran.err) == (2, True)


@given(
    st.lists(st.tuples(st.dates(date(2020, 1, 1), date(2030, 1, 1)), st.integers(1, 10**9)), min_size=1), st.booleans()
)
def test_a_statement_comes_back_from_either_locale(tmp_path_factory, entries, is_german):
    def spelled(day, cents):
        amount = f"{Decimal(cents) / 100:,.2f}"
        return (
            f"{day:%d.%m.%Y};{amount.translate(str.maketrans(',.', '.,'))}"
            if is_german
            else f'{day:%m/%d/%Y},"{amount}"'
        )

    path = tmp_path_factory.getbasetemp() / "locale.csv"
    path.write_text("\n".join(["date;cost" if is_german else "date,cost", *(spelled(*one) for one in entries)]))
    found = read_statement(path, "dmy" if is_german else "mdy").rows
    assert [(row.day, row.cost_usd * 100) for row in found] == entries


def test_a_budget_forecasts_by_weekdays_and_fails_when_exceeded(home, run, configure):
    for number in range(40):
        if (day := datetime(2026, 4, 14, 9, tzinfo=UTC) - timedelta(days=number)).weekday() < 5:
            Claude(f"s{number}", day, cwd="/code/shop").reply(f"m{number}", tokens=DOLLAR).write(home)
    budgets = [
        Budget(Decimal(limit), project=project) for limit, project in ((9, "SH*"), (15, "shop"), (30, None), (1, "x"))
    ]

    rows = workbench.open(tz="UTC").budgets(budgets, now=datetime(2026, 4, 15, tzinfo=UTC))

    # Ten weekdays have passed, and twelve are left.
    assert [(row["status"], row["spent_usd"], row["low_usd"], row["high_usd"]) for row in rows] == [
        ("over", 10, 22, 22), ("at risk", 10, 22, 22), ("ok", 10, 22, 22), ("no such project", 0, None, None),
    ]  # fmt: skip
    Claude("now", datetime.now(UTC) - timedelta(seconds=5)).reply("n", tokens=DOLLAR).write(home)
    configure("[[budgets]]\nlimit_usd = 0.5")
    assert [
        run("budget", *more).status for more in ([], ["--limit", "$2"], ["--limit", "-1"], ["--period", "day"])
    ] == [1, 0, 2, 2]


def test_chargeback_gives_each_project_to_one_client(home, run, configure):
    for number, folder in enumerate(["/acme/shop", "/acme/=1+1", "/code/blog", "/code/own"]):
        Claude(f"s{number}", cwd=folder).reply(f"m{number}", tokens=DOLLAR).write(home)
    configure('[clients]\n"Acme Ltd" = "/acme/*"\nBeta = ["Blog", "shop"]')
    assert run("chargeback", "--csv").out.splitlines() == [
        "client,project,requests,unpriced_requests,cost_usd",
        "Acme Ltd,'=1+1,1,0,1.000000",
        "Acme Ltd,shop,1,0,1.000000",
        "Beta,blog,1,0,1.000000",
        ",own,1,0,1.000000",
    ]


class About:
    def __init__(self, moment):
        self.moment = moment

    def __eq__(self, other):
        return timedelta() <= self.moment - datetime.fromisoformat(other.removeprefix("gap-")) < timedelta(seconds=10)


def alike(value):
    """ccusage does not round each request, dates one by its last line, and lists Claude's models as it meets them."""
    if isinstance(value, str) and (moment := re.fullmatch(r"(?:gap-)?(.*:\d\d\.\d+Z)", value)):
        return About(datetime.fromisoformat(moment[1]))
    if isinstance(value, dict):
        return {name: sorted(item) if name == "modelsUsed" else alike(item) for name, item in value.items()}
    return (
        list(map(alike, value))
        if isinstance(value, list)
        else pytest.approx(value, abs=2e-4)
        if isinstance(value, float)
        else value
    )


def test_the_reports_have_ccusages_shapes_and_figures(home, run):
    unpack_sample("agentsview/transcripts.tar.xz", home)
    (home / ".vibe").rename(home / "unread-by-ccusage")
    for command, expected in recorded("agentsview/ccusage-reports.json").items():
        *agent, report = command.split()
        words = ["cost", "--by", "session", "--format", "ccusage"] if report == "session" else [report, "-j", "-O"]
        assert run(*words, "--tz", "UTC", *(f"--agent={one}" for one in agent)).json == alike(expected), command
    assert run("daily", "-s", "20260212", "-u", "2026-02-12", "-z", "UTC", "-b").out.count("2026-02-1") == 1
    assert len(run("daily", "--agent", "claude", "-i", "-j").json["projects"]) == 6


def test_an_active_block_has_its_burn_rate_and_is_in_the_status_line(home, run, monkeypatch):
    assert run("daily", "--agent", "claude", "-j").json["daily"] == []
    session = Claude("live", datetime.now(UTC) - timedelta(minutes=40)).reply("a", tokens=DOLLAR)
    session.now += timedelta(minutes=30) - (Claude().reply("x").now - Claude().now)
    session.reply("b", tokens=(100_000, 0, 0, 0)).write(home)
    (block,) = run("blocks", "--active", "-t", "100000", "-j").json["blocks"]
    assert (block["burnRate"]["costPerHour"], block["tokenLimitStatus"]["status"]) == (pytest.approx(3), "exceeds")
    hook = {"session_id": "live", "model": {"display_name": "Opus\x1b[2J"}}
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps(hook).encode())))
    line = run("statusline").out
    assert line.startswith("Opus\\x1b[2J | $1.50 session / ")
    assert ("$1.50 block" in line, line.endswith("$3.00/h) | 100.0K context (50%)\n")) == (True, True)


def test_codexs_rate_limits_are_listed(home, run):
    session = Codex().turn("t")
    for used in (10.0, 60.0, 60.0, 5.0):
        window = {"used_percent": used, "window_minutes": 300, "resets_at": 1_790_000_000}
        session.count().lines[-1]["payload"]["rate_limits"] = {
            "primary": window,
            "secondary": None,
            "plan_type": "plus",
        }
    session.write(home)
    (row,) = run("limits", "--json").json["rows"]
    assert [row[name] for name in ("plan", "window_hours", "used_share", "peak_share")] == ["plus", 5, 0.05, 0.6]

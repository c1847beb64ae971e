"""Reading what a team has pushed."""

import json
import shutil
import sqlite3
from contextlib import closing
from copy import deepcopy
from datetime import timedelta
from decimal import Decimal
from itertools import count

import pytest
from browsing import bars, dashboard, panel, total
from conftest import notebook_page
from hypothesis import given, settings
from hypothesis import strategies as st
from machines import Machine, fork_opencode, machines_with_forks, team_rows
from playwright.sync_api import expect
from stories import FIXTURES, story, write
from transcripts import START, Claude

import workbench
from workbench.team import copies
from workbench.team.allowed import EVIDENCE, TABLES, allowed_sql, tables_of

DOLLAR = (200_000, 0, 0, 0)  # Of Opus.
SETTINGS = """
[teams]
Backend = ["ONE", "absent"]
Frontend = "t*"
[clients]
Acme = "shop"
[[budgets]]
limit_usd = 2.5
team = "backend"
[[budgets]]
limit_usd = 5
user = "two"
"""


def spending(name, dollars, **envelope):
    session = Claude(name, **envelope).user("Hello")
    for number in range(dollars):
        session.reply(f"{name}-{number}", tokens=DOLLAR)
    return session


@pytest.fixture(scope="module")
def pushed(tmp_path_factory):
    """The first user spends $3 on two machines. The second takes a session of theirs over, and spends $4."""
    folder, begun = tmp_path_factory.mktemp("team"), spending("begun", 2)
    Machine(folder, "laptop", "one").write(begun).push(folder / "team")
    Machine(folder, "desk", "one").write(begun, spending("alone", 1)).push(folder / "team")
    third = Machine(folder, "other", "two").write(begun.reply("more", tokens=DOLLAR), spending("s", 3, cwd="/shop"))
    third.push(folder / "team")
    return folder / "team"


@pytest.fixture
def target(pushed, tmp_path, configure):
    configure(SETTINGS)
    return shutil.copytree(pushed, tmp_path / "team")


def manifest_of(target, machine):
    return next(path for path in target.glob("manifests/*") if json.loads(path.read_bytes())["machine"] == machine)


@pytest.mark.all_threads
def test_every_agents_history_reads_the_same_from_two_machines_as_from_its_own(home, tmp_path):
    for fixture in FIXTURES:
        if fixture.reader != "export":
            fixture.write(home, story())
    own = workbench.open(tz="UTC")
    own.push(tmp_path / "team")
    for is_copied in (False, True):
        if is_copied:
            own.push(tmp_path / "team", new_origin=True)
        team = workbench.open(team=tmp_path / "team", tz="UTC")
        for table in (table for table in tables_of("figures") if table not in EVIDENCE):
            query = f"select {', '.join(TABLES[table].columns)} from once.{table} order by all"
            expected = own.database.internal(f"{allowed_sql(table)} order by all").fetchall()
            assert team.database.internal(query).fetchall() == expected, table
            assert team.sql(f"from {table}").columns == [*own.sql(f"from {table}").columns, "user", "machine", "team"]
        assert team.cost(by="agent,day").rows() == own.cost(by="agent,day").rows()


def test_copies_count_once_and_stay_with_whoever_sent_them_first(target, run):
    found = run("cost", "--team", target, "--by", "team,user,machine", "--json").json["rows"]
    assert [(row["team"], row["user"], row["machine"], row["cost"]["microdollars"] / 1e6) for row in found] == [
        ("Frontend", "two", "other", 4), ("Backend", "one", "laptop", 2), ("Backend", "one", "desk", 1),
    ]  # fmt: skip
    for table in ("requests", "spend", "sessions", "session_health", "timeline", "cost_attribution"):
        assert team_rows(target, f"select sum(cost_usd) from {table}") == [(7,)], table
    assert workbench.open(team=target).cost(by="project", team="Frontend", user="two")["cost_usd"].to_list() == [3, 1]
    assert workbench.open(team=target).guarded_sql("select count(*) from requests").frame.item() == 7


def test_each_user_has_their_own_part_of_a_continued_session(target, run):
    def listed(*filters):
        rows = run("sessions", "--team", target, *filters, "--json").json["rows"]
        return {row["session_id"]: row["cost"]["microdollars"] / 1e6 for row in rows}

    assert listed("--machine", "laptop") == {"claude:begun": 2}
    assert listed("--user", "two", "--since", "2020-01-01") == {"claude:begun": 1, "claude:s": 3}
    parts = [row["cost_usd"] for row in workbench.open(team=target).why(user="two").attribution()]
    assert (sum(parts), min(parts)) == (4, 0)


def test_any_sharing_of_sessions_and_forks_gives_the_union(tmp_path, monkeypatch):
    folders = (tmp_path / str(number) for number in count())
    holding = st.tuples(st.integers(0, 2), st.sampled_from(["same", "fork"]), st.integers(1, 4), st.integers(0, 2))

    @settings(max_examples=3)
    @given(st.lists(holding, min_size=4, max_size=4), st.sampled_from([3, 10**6]))
    def check(holdings, keys_at_once):
        """Each step gives a machine the start of one session, under its id or as a fork, and goes on from there."""
        monkeypatch.setattr(copies, "_KEYS_AT_ONCE", keys_at_once)
        folder, whole, expected = next(folders), spending("whole", 4), set()
        machines = [Machine(folder, name) for name in "abc"]
        for step, (number, kind, length, more) in enumerate(holdings):
            copy = deepcopy(whole)
            copy.lines, copy.prefix = copy.lines[: length + 1], f"step{step}"
            copy = copy.fork(f"fork{step}") if kind == "fork" else copy
            for added in range(more):
                copy.reply(f"{step}-{added}", tokens=DOLLAR)
            machines[number].write(copy).push(folder / "team")
            expected |= {f"claude:{line['message']['id']}" for line in copy.lines[1:]}
            team = workbench.open(team=folder / "team")
            assert sorted(team.sql("select request_id from requests")["request_id"]) == sorted(expected)
            for table in ("spend", "sessions", "cost_attribution", "timeline"):
                assert team.sql(f"select sum(cost_usd) from {table}").item() == len(expected), table

    check()


def test_a_fork_that_shares_only_a_prompt_has_it_once(tmp_path):
    parent = Claude("parent").user("Hello")
    fork = parent.fork("fork").reply("own")
    Machine(tmp_path, "one").write(parent.reply("first")).push(tmp_path / "team")
    Machine(tmp_path, "two").write(fork).push(tmp_path / "team")
    found = team_rows(tmp_path / "team", "select session_id, kind from timeline order by all")
    assert found == [("claude:fork", "reply"), ("claude:parent", "prompt"), ("claude:parent", "reply")]


def test_a_fork_with_new_ids_counts_once_on_a_machine_that_never_had_its_parent(tmp_path):
    for machine in machines_with_forks(tmp_path):
        machine.push(tmp_path / "team")
        team = workbench.open(team=tmp_path / "team")
    assert team.sql("select session_id, requests from sessions order by 1").rows() == [
        ("codex:grandchild", 1), ("codex:legacy", 2), ("codex:middle", 1), ("codex:of-recorded", 1),
        ("codex:recorded", 2), ("codex:stranger", 1), ("opencode:fork", 0), ("opencode:s1", 3),
    ]  # fmt: skip
    assert team.sql("select count(*) from context_steps").item() == 11
    tables = ("requests", "spend", "sessions", "cost_attribution", "timeline")
    assert len({team.sql(f"select sum(cost_usd) from {table}").item() for table in tables}) == 1
    assert team.sql("select distinct session_id from timeline where agent = 'opencode'").rows() == [("opencode:s1",)]


def test_a_fork_with_new_ids_keeps_its_prompts_until_their_original_is_pushed(tmp_path):
    forks, parents = Machine(tmp_path, "forks"), Machine(tmp_path, "parents")
    fork_opencode(forks.home, roles=["user"])
    write("opencode", parents.home)
    for machine, owner in [(forks, "opencode:fork"), (parents, "opencode:s1")]:
        machine.push(tmp_path / "team")
        assert team_rows(tmp_path / "team", "select distinct session_id from timeline") == [(owner,)]


def test_the_best_source_of_a_session_wins_whole_across_machines(tmp_path):
    first, second = Machine(tmp_path, "first"), Machine(tmp_path, "second")
    with closing(sqlite3.connect(write("agentsview", first.home, story(turns=3)))) as store:
        store.executescript(
            "update sessions set id = 'hermes:s1', agent = 'hermes'; update messages set session_id = 'hermes:s1'"
        )
    with closing(sqlite3.connect(write("tracedecay", second.home, story(turns=4)))) as store:
        store.executescript("update sessions set provider = 'hermes'; update session_messages set provider = 'hermes'")
    for machine in (second, first):
        machine.push(tmp_path / "team")
    query = "select source, requests, (select count(*) from requests), (select count(*) from timeline) from sessions"
    assert team_rows(tmp_path / "team", query) == [("agentsview", 3, 3, 6)]


def test_a_bad_origin_is_named_and_stops_no_other(target, run):
    def spent():
        ran = run("cost", "--team", target, "--json")
        return ran.json["totals"]["cost"]["microdollars"] / 1e6, ran.err

    file = next(target.glob(f"data/{manifest_of(target, 'other').stem}/requests/*/*"))
    file.write_bytes((sound := file.read_bytes())[:-1] + b"!")
    dollars, said = spent()
    assert (dollars, f"{file.name} is damaged" in said) == (3, True)
    file.write_bytes(sound)
    assert spent() == (7, "")

    (manifest := manifest_of(target, "other")).write_text("{")
    dollars, said = spent()
    assert (dollars, f"{manifest.name} is damaged" in said) == (7, True)  # Its last push still counts.
    manifest.unlink()
    assert spent() == (3, "")
    manifest_of(target, "laptop").unlink()
    assert team_rows(target, "select machine, sum(cost_usd) from spend group by 1") == [("desk", 3)]
    shutil.rmtree(target)
    assert "Nothing has been pushed" in run("cost", "--team", target).err


@pytest.mark.parametrize(
    "command",
    [
        "explain --user one", "attribution", "cache-misses --in-team Backend", "findings", "trends", "chargeback",
        "what-if --to claude-haiku-4-5", "what-if --cache 1h", "sessions --machine desk", "session begun",
        "search hello", "prices", "daily", "blocks", "doctor", "sync",
    ],
)  # fmt: skip
def test_the_commands_read_a_team(command, pushed, configure, run):
    configure(SETTINGS)
    ran = run(*command.split(), "--team", pushed)
    assert (ran.status, bool(ran.out or ran.err)) == (0, True), ran.err


def test_mistakes_are_named(target, home, run):
    spending("mine", 1).write(home)
    for arguments, cause in [
        (["cost", "--by", "user"], "Add --team"),
        (["explain", "--machine", "desk"], "Add --team"),
        (["budget"], "Add --team"),
        (["cost", "--team", target, "--user", "onne"], 'Did you mean "one"'),
        (["cost", "--team", target, "--demo"], "cannot go with --demo"),
        (["cost", "--team", home], "Nothing has been pushed"),
        (["forget", "begun", "--team", target], "on the machine that pushed it"),
        (["push", home / "out", "--team", target], "your own archive"),
        (["audit", "--team", target], "without --team"),
    ]:
        ran = run(*arguments)
        assert (ran.status, cause in ran.err) == (2, True), ran.err


def test_the_page_has_spend_adoption_budgets_chargeback_and_the_silent(target, monkeypatch):
    manifest = json.loads((path := manifest_of(target, "desk")).read_bytes())
    now = START + timedelta(days=20)
    path.write_text(json.dumps(manifest | {"pushed_at": (now - timedelta(days=9)).isoformat()}))
    team = workbench.open(team=target, tz="UTC")
    monkeypatch.setattr(workbench, "open", lambda **_: team)
    page = notebook_page("team", now=now.isoformat())

    def rows(title):
        return page.panels[title].frame.rows()

    assert rows("figures") == [(7, 2, 3.5, 2 / 3, 3, 0)]
    assert rows("Teams") == [("Frontend", 1, 4, 4), ("Backend", 1, 3, 3)]
    assert rows("Adoption by team") == [("Backend", 2, 1, 1, 0.5), ("Frontend", 1, 1, 1, 1)]
    assert [(row[3], *row[:2], row[4]) for row in rows("Chargeback")] == [
        ("Backend", "app", None, 3), ("Frontend", "shop", "Acme", 3), ("Frontend", "app", None, 1),
    ]  # fmt: skip
    assert rows("Not reporting") == [
        ("one", "Backend", "desk", "silent for 9 days"), ("absent", "Backend", None, "has never pushed"),
    ]  # fmt: skip
    budgets = [(row["team"], row["user"], row["spent_usd"], row["status"]) for row in team.budgets(now=now)]
    assert budgets[0] == ("backend", None, Decimal(3), "over")
    assert budgets[1][:3] == (None, "two", Decimal(4))
    assert "| backend | this month | over | $2.50 | $3.00 |" in page.panels["Budgets"].content.markdown
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"machine": "laptop"}))  # An earlier origin of that one.
    team.sync()
    page.set(user="one")
    assert rows("Not reporting") == []
    page.set(user="two")
    assert (rows("People"), rows("Not reporting")) == ([("two", 1, 2, 4)], [])


@pytest.mark.parametrize("name", ["cost", "why", "sessions", "activity"])
def test_the_other_pages_read_a_team_and_filter_by_user(name, target, monkeypatch):
    team = workbench.open(team=target, tz="UTC")
    monkeypatch.setattr(workbench, "open", lambda **_: team)
    page = notebook_page(name, user="two", period="all")
    assert [title for title, one in page.panels.items() if "wb-mistake" in one.html(is_live=False)] == []
    assert set(team.sql(page.selection.sql())["user"]) == {"two"}


def test_diagnostics_of_a_team_name_the_machine_that_cannot_be_read(target, monkeypatch):
    team = workbench.open(team=target, tz="UTC")
    manifest_of(target, "desk").write_text("{")
    team.sync()
    monkeypatch.setattr(workbench, "open", lambda **_: team)
    panels = notebook_page("operations").panels
    assert panels["Problems"].frame["path"].to_list() == ["one on desk"]
    assert "| to do | Diagnostics lists problems with 1 machine. |" in panels["Checklist"].content.markdown


def test_the_dashboard_follows_a_teams_pushes(target, tmp_path, chromium):
    with dashboard(tmp_path, chromium, "team", "--team", str(target)) as page:
        expect(total(page)).to_have_text("$7.00")
        expect(bars(page, "Spend over time")).to_have_count(2)
        panel(page, "People").get_by_role("button", name="one", exact=True).click()
        expect(total(page)).to_have_text("$3.00")
        Machine(tmp_path, "third", "one").write(spending("new", 5)).push(target)
        expect(total(page)).to_have_text("$8.00")


def test_an_edit_whose_result_was_never_logged_arrives(tmp_path):
    write("cursor", (machine := Machine(tmp_path, "laptop")).home)
    machine.push(tmp_path / "team", text=["*"])
    assert team_rows(tmp_path / "team", "select count(*) from file_edits") == [(3,)]

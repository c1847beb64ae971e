"""Stores as they really are: being written, locked, damaged, read-only, and full of surprises."""

import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from agent_fixtures.story import MODEL, store
from conftest import contents
from stories import story, write
from transcripts import Claude

import workbench
from workbench.readers import sqlite

WRITER = """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None, timeout=60)
usage = '{"input_tokens": 1}'
for turn in range(int(sys.argv[2])):
    database.execute("begin immediate")
    row = 100 + turn, usage
    database.execute("insert into messages values (null, 'goose:s1', ?, 'assistant', 'Hi', '', '', 'm', ?)", row)
    database.execute("update debits set amount = amount + 1 where rowid = 1")
    database.execute("update credits set amount = amount - 1 where rowid = 20000")
    database.execute("commit")
    if turn % 50 == 0:
        print(flush=True)
        sys.stdin.readline()
"""


def execute(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    return path


def rows(history, query):
    return history.relation(query).fetchall()


@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_a_store_that_is_being_written_gives_consistent_answers_and_loses_nothing(journal, home):
    path = write("agentsview", home)
    many = (
        "as with recursive n(i) as (select 1 union all select i + 1 from n where i < 20000) select 0 as amount from n"
    )
    execute(path, f"pragma journal_mode = {journal}; create table debits {many}; create table credits {many};")
    history = workbench.open()
    query = "select (select sum(amount) from agentsview.debits), (select sum(amount) from agentsview.credits)"
    seen = set()

    with subprocess.Popen(
        [sys.executable, "-c", WRITER, path, "600"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as writer:
        while writer.stdout.readline():
            writer.stdin.write(b"\n")
            writer.stdin.flush()
            ((debits, credit),) = rows(history, query)
            assert debits + credit == 0
            seen.add(debits)
            history.sync()

    assert writer.returncode == 0
    assert len(seen) > 3
    assert history.sync().problems == []
    assert rows(history, query) == [(600, -600)]
    assert rows(history, "select count(*) from requests where model = 'm'") == [(600,)]
    assert history.database.count("archived.requests") < 700  # Only what was new was archived each time.


def test_reading_a_store_keeps_this_processs_own_locks_on_it(home):
    path = write("agentsview", home)

    def locks():
        return [
            line.split()[3:]
            for line in Path("/proc/locks").read_text().splitlines()
            if f":{path.stat().st_ino} " in line
        ]

    with closing(sqlite3.connect(path)) as own:
        with own:
            own.execute("update sessions set project = 'mine'")
        held = locks()
        for history in (workbench.open(), workbench.open(stores=[path.parent])):
            assert rows(history, "select project from agentsview.sessions, stores") == [("mine",)]
        assert held
        assert locks() == held


@contextmanager
def locked(path):
    script = "import sqlite3, sys; d = sqlite3.connect(sys.argv[1]); d.execute('pragma locking_mode = exclusive'); "
    script += "d.execute('begin exclusive'); print(flush=True); sys.stdin.read()"
    with subprocess.Popen(
        [sys.executable, "-c", script, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        holder.stdout.readline()
        yield


@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_a_locked_store_is_named_and_read_later(journal, home, run, monkeypatch):
    monkeypatch.setattr(sqlite, "LOCK_WAIT_SECONDS", 0.05)
    write("claude", home)
    path = execute(write("tracedecay", home, story("s2")), f"pragma journal_mode = {journal}")

    with locked(path):
        ran = run("cost", "--json")
        assert f"{path}: locked by another program" in ran.err
        assert ran.json["totals"]["requests"] == 3
        assert f"{path}: locked" in run("sql", "from savings").err
    assert run("cost", "--json").json["totals"]["requests"] == 6


def garble(path):
    data = path.read_bytes()
    path.write_bytes(data[:4096] + b"\xff" * (len(data) - 4096))


def add_turso_index(path):
    row = "('index', 'fts', 'messages', 0, 'CREATE INDEX fts ON messages USING fts (content)')"
    execute(path, f"pragma writable_schema = on; insert into sqlite_master values {row}")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (garble, "corrupt"),
        (lambda path: path.write_text("Not a database. " * 99), "corrupt, or not a SQLite file"),
        (lambda path: path.write_bytes(b""), "empty"),
        (lambda path: execute(path, "drop table tool_calls"), "unknown"),
        (add_turso_index, "written by the Turso engine"),
    ],
    ids=["corrupt", "not sqlite", "empty", "unknown", "turso"],
)
def test_a_bad_store_is_named_every_time_and_the_others_still_work(spoil, cause, home, run):
    good, path = write("hermes", home), write("agentsview", home)
    spoil(path)
    before = contents(home)

    for arguments in ([], [], ["--store", path, "--store", good]):
        ran = run("cost", "--json", *arguments)
        assert f"{path}: {cause}" in ran.err
        assert ran.json["totals"]["output_tokens"] == 60
    doctor = run("doctor", "--json").json
    assert [(problem["path"], problem["cause"][: len(cause)]) for problem in doctor["problems"]] == [(str(path), cause)]
    assert run("import", path).status != 0
    assert run("cost", "--store", path).status == (cause != "unknown")
    assert contents(home) == before


@pytest.mark.parametrize("has_log", [False, True])
def test_a_store_in_a_read_only_folder_is_read_whole(has_log, home, tmp_path):
    path = write("agentsview", home)
    with closing(sqlite3.connect(path)) as live:
        with live:
            live.execute("update sessions set cwd = '/code/late'")
        log = Path(f"{path}-wal").read_bytes(), path.read_bytes()
    if has_log:  # As a backup leaves it: the log, without its index.
        Path(f"{path}-wal").write_bytes(log[0])
        path.write_bytes(log[1])
    path.chmod(0o444)
    path.parent.chmod(0o555)
    before = contents(home)
    # Without these two capabilities, root is bound by permissions as anyone is.
    bound = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []

    ran = subprocess.run(
        [*bound, sys.executable, "-m", "workbench", "sql", "select distinct project from requests", "--csv"],
        capture_output=True,
        text=True,
    )

    path.parent.chmod(0o755)
    assert (ran.stdout.split(), ran.stderr) == (["project", "late"], "")
    assert contents(home) == before


def test_a_store_is_not_opened_until_it_is_needed_nor_while_it_is_unchanged(home, monkeypatch):
    write("agentsview", home)
    ledger = write("tracedecay", home)
    history = workbench.open()
    opened, connect = [], sqlite._connect
    monkeypatch.setattr(sqlite, "_connect", lambda path, options: opened.append(path) or connect(path, options))

    history.sync()
    history.sql("from requests, messages")
    assert opened == []
    history.sql("from savings")
    assert set(opened) == {str(ledger)}
    history.sql("from stores")
    opened.clear()
    workbench.open().sql("from savings, stores")
    assert opened == []

    with store(ledger, "") as put:
        put("savings_ledger", 1, 1782900000, "/code/app", "search", 900, 100)
    assert rows(history, "select project, saved_tokens from savings") == [("app", 800)]


ODD_FILE = """
create table "Odd things" (n integer, at datetime, data, doubled as (length(n) * 2), note text);
insert into "Odd things" values
    (1, '2026-01-02T03:04:05+02:00', x'00ff', 'key: sk-ant-api03-abcdefghijklmnopqrstuvwx'),
    ('abc', 1767323045000, null, cast(x'61ff' as text));
create table users (name, password_hash);
insert into users values ('a', 'never-read');
create view everyone as select name, password_hash as h from users;
create virtual table words using fts5(text);
pragma writable_schema = on;
insert into sqlite_master
values ('table', 'vectors', 'vectors', 0, 'CREATE VIRTUAL TABLE vectors USING vec0(v float[4])');
"""


def test_any_sqlite_file_can_be_queried_as_it_is(tmp_path, run):
    path = execute(tmp_path / "My notes.sqlite", ODD_FILE)

    ran = run("sql", "--store", path, "--json", 'select * from my_notes."odd things"')

    assert f"{path}: unknown" in ran.err
    assert ran.json["rows"] == [
        {"n": "1", "at": "2026-01-02T03:04:05+02:00", "data": "AP8=", "doubled": 2, "note": "key: [secret]"},
        {"n": "abc", "at": "1767323045000", "data": None, "doubled": 6, "note": "a\ufffd"},
    ]
    assert "sk-ant" in run("sql", "--store", path, "--reveal", 'from my_notes."Odd things"').out
    assert 'Did you mean "Odd things"?' in run("sql", "--store", path, "from my_notes.odd_things").err


def test_attach_joins_any_file_to_the_history(home, tmp_path, run):
    write("claude", home)
    path = execute(
        tmp_path / "teams.db", "create table owners (project, team); insert into owners values ('app', 'Fares')"
    )
    query = "select team, count(*) as n from requests join t.owners using (project) group by 1"

    for statement in (f"ATTACH '{path}' AS t (TYPE sqlite, READ_ONLY);", f"attach '{path}' as t;"):
        assert run("sql", "--json", statement + query).json["rows"] == [{"team": "Fares", "n": 3}]
    assert run("sql", f"attach '{tmp_path}/none.db' as t (type sqlite)").err.startswith("workbench: There is no file")


def test_credentials_are_never_read_or_copied(home, tmp_path, run):
    write("opencode", home)
    write("cursor-editor", home)
    history = workbench.open(reveal=True)
    history.sql(f"attach '{execute(tmp_path / 'odd.db', ODD_FILE)}' (type sqlite)")

    for table in ("opencode.account", "cursor_editor.ItemTable", "odd.users", "odd.everyone"):
        with pytest.raises(workbench.WorkbenchError, match="may hold credentials"):
            history.sql(f"from {table}")
    history.sql("from opencode.message, cursor_editor.cursorDiskKV, stores")
    assert not any(b"never-read" in data for data in contents(tmp_path / "workbench").values())


def test_a_page_reaches_the_mapped_tables_and_no_raw_one(home):
    write("tracedecay", home)
    history = workbench.open()

    assert history.guarded_sql("select kind from stores, (select count(*) from savings)").frame.item() == "tracedecay"
    for query in ("from tracedecay_proj_1_sessions.sessions", "from stored.savings", "attach 'x.db' (type sqlite)"):
        with pytest.raises(workbench.UsageError):
            history.guarded_sql(query)


def test_two_stores_never_share_a_name(tmp_path):
    paths = [execute(tmp_path / name, "create table t (a)") for name in ("a b.db", "a-b.db", "staging.db", "1.db")]

    names = workbench.open(stores=paths).sql("select store from stores order by 1")["store"].to_list()

    assert [name[:-6] for name in names[:3]] == ["a_b_", "a_b_", "staging_"]
    assert names[0] != names[1]
    assert names[3] == "store_1"


def test_projects_that_tracedecay_lists_are_found_from_anywhere(home, tmp_path):
    (folder := tmp_path / "code/kiosk/.tokensave").mkdir(parents=True)
    write("tracedecay", home).rename(folder / "sessions.db")
    execute(home / ".tracedecay/global.db", f"create table projects as select '{folder.parent}' path, 1 tokens_saved")

    assert rows(workbench.open(), "select store, (select count(*) from requests) from stores order by 1") == [
        ("tracedecay_global", 3),
        ("tracedecay_kiosk_sessions", 3),
    ]
    assert rows(workbench.open(stores=[home]), "select store from stores") == [("tracedecay_global",)]


def copy_of_hermes_in(reader, home, turns):
    """The same Hermes session as each source holds it, told apart by its number of turns."""
    path = write(reader, home, story(turns=turns))
    if reader == "agentsview":
        execute(
            path, "update sessions set id = 'hermes:s1', agent = 'hermes'; update messages set session_id = 'hermes:s1'"
        )
    if reader == "tracedecay":
        execute(path, "update sessions set provider = 'hermes'; update session_messages set provider = 'hermes'")


@pytest.mark.parametrize("is_best_first", [True, False])
def test_the_best_source_wins_whole_in_either_order(is_best_first, home, rows):
    sources = [("agentsview", 1), ("hermes", 2), ("tracedecay", 3), ("hermes-lcm", 4)]
    query = "select source, requests, (select count(*) from messages), (select count(*) from tool_calls) from sessions"
    arrived = []
    for source in sources[:: 1 if is_best_first else -1]:
        copy_of_hermes_in(source[0], home, source[1])
        arrived.append(source)
        best, turns = min(arrived, key=sources.index)
        assert rows(query) == [(best, 0 if best == "hermes-lcm" else turns, 2 * turns, turns)]


def test_usage_and_text_are_decided_apart(home, rows):
    write("cursor", home, story(turns=2))
    path = write("agentsview", home)
    execute(
        path, "update sessions set id = 'cursor:s1', agent = 'cursor'; update messages set session_id = 'cursor:s1'"
    )

    query = "select requests, (select count(*) from messages), (select count(*) from message_tokens) from sessions"
    assert rows(query) == [(3, 4, 0)]


def test_claude_requests_merge_by_message_id_across_sessions_and_sources(home, rows):
    path = write("agentsview", home)
    execute(
        path,
        """
        alter table messages add claude_message_id; alter table messages add claude_request_id;
        update sessions set id = 'laptop~s1', agent = 'claude';
        update messages set session_id = 'laptop~s1', claude_message_id = 'm' || ordinal, claude_request_id = 'r';
        """,
    )
    own = Claude("s1").reply("m1", tokens=(100, 10, 1000, 40), model=MODEL)  # Only the start of it was ever read.
    fork = Claude("s9").reply("m3", tokens=(200, 20, 2000, 80), model=MODEL)

    assert rows("select count(*), sum(input_tokens) from requests", own, fork) == [(3, 600)]


def test_a_trashed_session_is_left_out_and_an_odd_value_spoils_only_itself(home, run):
    write("agentsview", home, story("gone"))
    path = write("agentsview", home)
    execute(
        path,
        """
        update sessions set deleted_at = '2026-07-02' where id = 'goose:gone';
        update messages set token_usage = '{"input_tokens": "many", "output_tokens": 10}', content = x'ff'
        where ordinal = 1;
        """,
    )

    ran = run("cost", "--json")

    assert (ran.json["totals"]["input_tokens"], ran.json["totals"]["output_tokens"]) == (500, 60)
    assert f"{path}:1: unreadable value at input_tokens" in ran.err


def test_a_log_that_was_just_written_is_looked_at_again(home):
    path = write("agentsview", home)
    with closing(sqlite3.connect(path)) as live:
        with live:
            live.execute("update sessions set project = 'x'")
        assert sqlite.database_stamp(str(path)) != sqlite.database_stamp(str(path))
        os.utime(f"{path}-wal", (time.time() - 5,) * 2)
        assert sqlite.database_stamp(str(path)) == sqlite.database_stamp(str(path))


def test_doctor_lists_stores_and_second_hand_sessions(home, run):
    write("agentsview", home)
    write("opencode", home)

    text = " ".join(run("doctor").out.split())

    assert "agentsview agentsview – 10 ~/.agentsview/sessions.db" in text
    assert "opencode: skipped account (may hold credentials)." in text
    assert "Known only second-hand: 1 from agentsview. goose:s1 Prompt 1" in text


def test_secrets_in_blobs_settings_and_columns_of_core_tables_are_not_shown(tmp_path, run):
    path = execute(
        tmp_path / "app.db",
        """
        create table kv (key, value);
        insert into kv values ('a', 'sk-ant-api03-abcdefghijklmnopqrstuvwx'), ('b', x'ff'),
            ('access_token', 'never-read');
        create table integrations (bot_token); create table "Über" (passwd_hint); create table "Übung" as select 1 as n;
        create table sessions as select 7 as id, 'never-read' as lock_token;
        """,
    )

    def sql(query):
        return run("sql", f"-- Mine\nattach '{path}' as app (type sqlite); {query}", "--json")

    assert [row["text"] for row in sql("select value::text as text from app.kv").json["rows"]] == [
        "[secret]",
        "\\xFF",
        "[secret]",
    ]
    assert sql("from app.sessions").json["rows"] == [{"id": 7}]
    assert sql('from app."Übung"').json["rows"] == [{"n": 1}]
    assert all("may hold credentials" in sql(f"from app.{table}").err for table in ("integrations", '"Über"'))
    assert "The store app is read-only" in sql("insert into app.kv values (1, 2)").err
    assert "start the query with: attach" in run("sql", f"select 1; attach '{path}' (type sqlite)").err


def test_the_savings_report_leads_with_a_ledger_that_cannot_be_read(home, tmp_path, run):
    garble(path := write("tracedecay", home))

    assert run("report", "savings", "--out", tmp_path / "s.md").status == 0

    page = (tmp_path / "s.md").read_text().replace("\\", "")
    assert f"Cannot read {path}: corrupt" in page
    assert "$0.00" not in page

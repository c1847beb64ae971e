"""Damaged files of our own, a failing machine, and input that is odd or past a limit."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime
from functools import partial

import pytest
from transcripts import Claude

import workbench
from workbench.archive import upkeep
from workbench.automation.jobs import Schedule
from workbench.automation.operations import Operations
from workbench.ledger import ways_in
from workbench.state import StateFile
from workbench.stores.notes import MARKDOWN
from workbench.tables.database import Database


@pytest.fixture
def archive(home, tmp_path, run):
    """Of one session, whose one request has 700 input tokens."""
    Claude().user("Where is the heron?").reply("m1", tokens=(700, 1, 0, 0)).write(home)
    assert run("sync", "--no-index").status == 0
    return tmp_path / "workbench/archive"


def refusal(ran):
    assert (ran.status > 0, ran.err.count("\n")) == (True, 1), ran.err
    return ran.err


def test_an_emptied_catalog_is_not_taken_for_a_new_one(archive, run):
    (archive / "catalog.sqlite").write_bytes(b"")
    assert "missing or empty" in refusal(run("cost"))


def test_an_emptied_recall_is_not_taken_for_a_new_one(archive, run):
    assert run("recall", "list").status == 0
    (archive / "quoting/recall.sqlite").write_bytes(b"")
    assert "has been emptied" in refusal(run("recall", "list"))


INTERRUPTING = """
import sys

class Finder:
    def find_spec(self, name, *_):
        if "_duckdb" in asked:
            raise KeyboardInterrupt
        asked.add(name)

asked = set()
sys.meta_path.insert(0, Finder())
from workbench.cli import main
main()
"""


def test_ctrl_c_ends_an_mcp_server_whose_input_is_still_open():
    command, pipe = [sys.executable, "-m", "workbench", "mcp"], subprocess.PIPE
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A background job ignores it.
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, preexec_fn=heeding) as server:
        server.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        assert json.loads(server.stdout.readline())["id"] == 1
        server.send_signal(signal.SIGINT)
        assert (server.wait(30), server.stderr.read()) == (130, b"")


def test_ctrl_c_while_duckdb_loads_is_no_failure():
    ran = subprocess.run([sys.executable, "-c", INTERRUPTING, "sql", "select 1"], capture_output=True, check=False)
    assert (ran.returncode, ran.stderr) == (130, b"")


@pytest.mark.parametrize(("name", "group"), [("operations", "schedule"), ("access", "link")])
def test_an_emptied_state_file_is_not_taken_for_a_new_one(name, group, tmp_path, run):
    assert run(group, "list").status == 0
    (tmp_path / f"workbench/{name}.sqlite").write_bytes(b"")
    assert "it has been emptied" in refusal(run(group, "list"))


def test_a_state_file_that_is_moved_away_while_in_use_starts_anew(tmp_path):
    path, journal = tmp_path / "own.sqlite", tmp_path / "own.sqlite-journal"
    held = StateFile(path, "create table old (text)")
    with held.changing() as database:
        database.execute("pragma cache_size = 1")
        database.execute("insert into old values (zeroblob(1000000))")
        left_by_a_kill = journal.read_bytes()
    journal.write_bytes(left_by_a_kill)
    path.rename(tmp_path / "moved")
    with pytest.raises(workbench.WorkbenchError, match="Cannot use"):
        held.rows("select * from old")
    assert StateFile(path, "create table new (text)").rows("select * from new") == []


def test_python_names_a_damaged_archive_as_the_command_does(archive):
    for segment in (archive / "segments").rglob("*.parquet"):
        segment.write_bytes(b"junk" * 50)
    shutil.rmtree(archive / "cache")
    history = workbench.open(sync=False)
    for ask in (history.why().change, history.why().findings, history.audit, lambda: history.sessions.read("s")):
        with pytest.raises(workbench.WorkbenchError, match="doctor --repair"):
            ask()


def test_a_report_that_cannot_be_saved_is_refused_before_it_runs(tmp_path, run):
    (tmp_path / "file").touch()
    assert f"You cannot write in {tmp_path / 'file'}." in refusal(run("report", "cost", "--out", "file/cost.html"))


@pytest.mark.parametrize("name", ["catalog.sqlite", "index.lock", "quoting/recall.sqlite"])
def test_a_damaged_sqlite_file_is_named_with_what_to_do(name, archive, run):
    (archive / "quoting").mkdir(exist_ok=True)
    (archive / name).write_bytes(b"junk" * 100)
    assert "move it away" in refusal(run(*["recall", "list"] if "recall" in name else ["search", "heron"]))


def test_a_damaged_segment_is_named_and_repaired_from_the_transcripts(archive, run):
    (segment,) = archive.glob("segments/parts/*")
    for content in (bytes(segment.stat().st_size), segment.read_bytes()[:100], None):
        segment.write_bytes(content) if content else segment.unlink()
        assert "doctor --repair" in refusal(run("sql", "from messages"))
        assert segment.name in refusal(run("doctor"))
    assert "doctor --repair" in refusal(run("session", "s1"))

    assert "Gave up 1 damaged segment" in run("doctor", "--repair").err
    assert run("sql", "select text from messages order by ordinal", "--csv").out.splitlines()[1:] == [
        "Where is the heron?",
        "Done.",
    ]


def test_one_flipped_bit_is_found_is_never_merged_and_spares_the_other_segments(archive, home, run, monkeypatch):
    (segment,) = archive.glob("segments/requests/*")
    content = bytearray(segment.read_bytes())
    content[content.index((700).to_bytes(8, "little"))] ^= 1
    segment.write_bytes(content)
    monkeypatch.setattr(upkeep, "MERGE_COUNT", 2)
    gone = Claude("s2").reply("m2", tokens=(30, 1, 0, 0)).write(home)
    run("cost")
    gone.unlink()

    assert segment.name in refusal(run("doctor"))
    assert segment.name in run("forget", "s1", "--yes").err
    assert run("doctor", "--repair").status == 0
    assert run("cost", "--json").json["totals"]["input_tokens"] == 730


def test_an_index_that_is_damaged_within_is_repaired(archive, run):
    run("sync")
    for path in archive.glob("cache/index/*.store"):
        path.write_bytes(b"\xa5" * 40 + path.read_bytes()[40:])
    assert "doctor --repair" in refusal(run("search", "heron"))
    run("doctor", "--repair")
    assert "heron" in run("search", "heron").out


@pytest.mark.skipif(sys.platform == "win32", reason="It has no limit on a file's size.")
def test_a_segment_that_finds_no_room_is_written_later(home, run):
    import resource

    Claude().user(os.urandom(200_000).hex()).reply("m1").write(home)

    def cap():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    ran = subprocess.run([sys.executable, "-m", "workbench", "sync"], preexec_fn=cap, capture_output=True, text=True)
    assert (ran.returncode, ran.stderr.count("\n")) == (1, 1), ran.stderr
    assert run("sql", "select max(length(text)) as n from messages", "--json").json["rows"] == [{"n": 400_000}]


@pytest.mark.skipif(sys.platform == "win32", reason="It has no timer signal.")
def test_ctrl_c_in_a_query_of_our_own_is_no_failure(archive, run, monkeypatch):
    def endless(self, _):
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
        self.connection.execute("select max(hash(range)) from range(10000000000)")

    monkeypatch.setattr(Database, "internal", endless)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    ran = run("audit")
    signal.signal(signal.SIGVTALRM, before)
    assert (ran.status, ran.err) == (130, "")


@pytest.mark.parametrize(
    ("now", "expected"),
    [("2030-03-01T07:00", "2030-03-02T09:00"), ("2026-07-01T07:00", "2026-07-01T09:00")],
    ids=["by hours", "by years"],
)
def test_a_schedule_outlives_a_clock_that_is_set_back(now, expected):
    def at(text):
        return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()

    schedules = Operations(workbench.open(sync=False)).schedules
    schedules.add(Schedule(name="daily", job="sync", when="daily 09:00", zone="UTC"), now=at("2030-03-01T09:01"))
    schedules.queue_due(at(now))
    assert schedules.listed()[0]["next_at"].timestamp() == at(expected)


def test_a_placeholder_for_a_time_is_unknown(rows):
    session = Claude().reply("m1", timestamp="0001-01-01T00:00:00Z").reply("m2", timestamp="9999-12-31T23:59:59Z")
    assert rows("select year(requested_at) from requests order by 1", session.reply("m3")) == [
        (2026,),
        (None,),
        (None,),
    ]


def test_a_call_without_a_name_still_has_its_cost(rows):
    session = Claude().user("Go").call("m1", None, {}, tokens=(1000, 100, 0, 0)).reply("m2", tokens=(2000, 100, 0, 0))
    # 3,000 tokens at $5 a million, and 200 at $25.
    assert rows("select sum(cost_usd)::double from cost_attribution", session) == [(0.02,)]


def facts_of(tmp_path, text):
    (path := tmp_path / "CLAUDE.md").write_text(text)
    return [fact.content for fact in MARKDOWN.facts(str(path), is_fresh=True)]


def test_a_deep_list_is_read_whole_or_refused(tmp_path):
    def nested(depth):
        return "".join(f"{'  ' * level}- item\n" for level in range(depth)) + "- last\n"

    assert facts_of(tmp_path, nested(49)) == ["item"] * 49 + ["last"]
    with pytest.raises(ValueError, match="nested too deeply"):
        facts_of(tmp_path, nested(50))
    with pytest.raises(ValueError, match="larger than 2 MiB"):
        facts_of(tmp_path, "- item\n" * 300_000)


def test_long_runs_take_no_longer_than_other_text(tmp_path, run):
    start = time.process_time()
    paragraphs = ["x" * 50_000, "word " * 10_000 + "end", f"a{' ' * 100_000}b."]
    assert facts_of(tmp_path, "\n\n".join(paragraphs)) == paragraphs
    (bill := tmp_path / "bill.csv").write_text(f"date,cost_usd\n2026-07-01,{'1' * 50_000}x\n")
    assert "is not a number" in run("audit", "--against", bill).err
    assert time.process_time() - start < 5


@pytest.mark.parametrize("value", ["[" * 5000, f"1e{'9' * 30}"], ids=["deep", "huge"])
def test_a_setting_past_the_parsers_limits_is_refused(value, configure, run):
    configure(f"retention_days = {value}")
    assert "config.toml" in refusal(run("cost"))


def test_a_long_line_for_a_ledger_is_refused(tmp_path, run, monkeypatch):
    monkeypatch.setattr(ways_in, "MAX_LINE_BYTES", 100)
    (notes := tmp_path / "notes.jsonl").write_text("".join(json.dumps({"text": "x" * n}) + "\n" for n in (1, 100)))
    assert "line 2: it has over" in run("ledger", "ingest", "--jsonl", notes).err


def test_entries_in_another_encoding_are_refused_and_not_garbled(tmp_path, run):
    (entries := tmp_path / "entries.jsonl").write_bytes('{"session_id": "s1", "body": "Café"}\n'.encode("cp1252"))
    assert "line 1, is not UTF-8" in refusal(run("recall", "import", entries))

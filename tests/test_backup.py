"""`workbench backup` and `restore`."""

import io
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing

import pyarrow.parquet as pq
import pytest
from conftest import contents, make_corpus
from machines import decoded
from transcripts import Claude

import workbench
from workbench.access.login import Login
from workbench.assistant.conversations import Conversations
from workbench.backup import back_up
from workbench.backup.cipher import encrypting
from workbench.ledger import Ledger
from workbench.recall.book import Book

PASSPHRASE = "grüne Äpfel 7"


@pytest.fixture(autouse=True)
def passphrase(home, monkeypatch):
    monkeypatch.setenv("WORKBENCH_BACKUP_PASSPHRASE", PASSPHRASE)


@pytest.fixture
def own(tmp_path):
    return tmp_path / "workbench"


@pytest.fixture
def saved(home, own, tmp_path, run, configure):
    configure('timezone = "Europe/Berlin"\n')
    Claude("s1").user("The first plumbago").reply("m1").write(home)
    Claude("s2").user("The second quetzal").reply("m2", tokens=(2000, 200, 0, 0)).write(home)
    assert run("backup", tmp_path / "one.backup").status == 0
    return tmp_path / "one.backup"


def move_house(home, tmp_path, monkeypatch):
    shutil.rmtree(home / ".claude")
    monkeypatch.setenv("WORKBENCH_HOME", str(tmp_path / "other"))
    return tmp_path / "other"


def prompts():
    return workbench.open().sql("select text from messages where role = 'user' order by text")["text"].to_list()


def test_everything_comes_back_on_another_machine(saved, home, own, tmp_path, monkeypatch, run):
    history = workbench.open()
    history.sessions.star("s1")
    Book(history.catalog), Conversations(history.catalog)
    assert run("schedule", "add", "weekly", "cost", "--when", "mon 09:00").status == 0
    assert run("ledger", "ingest", "--kind", "note", "--text", "Deploy on Fridays").status == 0
    assert run("ledger", "checkpoint").status == 0
    (own / "notebooks").mkdir()
    (own / "notebooks/a: b.ipynb").write_text("{}")
    (own / "notebooks/uv.lock").write_text("pins")
    (tmp_path / "dotfile").write_text("select 1 as one")
    (own / "queries").mkdir()
    (own / "queries/mine.sql").symlink_to(tmp_path / "dotfile")
    (own / "queries/loop").symlink_to(own / "queries")
    assert run("search", "plumbago").status == 0
    pins, quoting = Ledger().witness.pins(), {path.name for path in own.glob("archive/quoting/*.sqlite")}
    file = run("backup", f"{tmp_path}/backups/", "--json").json["path"]
    assert not any(word in (tmp_path / file).read_bytes() for word in (b"Fridays", b"Berlin", b"catalog", b"PAR1"))

    other = move_house(home, tmp_path, monkeypatch)
    ran = run("restore", file)
    assert "Restored 2 sessions" in ran.out
    assert "Any such session is back" in ran.err
    assert not (other / "archive/cache").exists()
    assert {path.stat().st_mode & 0o777 for path in other.rglob("*")} == {0o600, 0o700}
    assert prompts() == ["The first plumbago", "The second quetzal"]
    cost = run("cost", "--json").json  # 3,000 tokens at $5 and 300 at $25 a million.
    assert (cost["totals"]["cost"], cost["timezone"]) == ({"microdollars": 22_500}, "Europe/Berlin")
    assert run("sql", "select kind, one from marks join mine on true", "--json").json["rows"] == [
        {"kind": "star", "one": 1}
    ]
    assert [row["name"] for row in run("schedule", "list", "--json").json["rows"]] == ["weekly"]
    assert {path.name for path in other.glob("archive/quoting/*.sqlite")} == quoting != set()
    assert {path.name for path in other.glob("notebooks/*")} == {"a: b.ipynb", "uv.lock"}
    assert (Ledger().witness.pins().signers, Ledger().witness.pins().event_count) == (pins.signers, 1)
    assert run("ledger", "verify", "--json").json["ok"]


def test_a_wrong_passphrase_or_any_changed_byte_changes_nothing(saved, own, tmp_path, monkeypatch, run):
    before, whole = contents(own), saved.read_bytes()
    places = (0, 17, 60, 250, 340, len(whole) // 2, len(whole) - 1)
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places]
    for changed in (*flipped, whole[:-1], whole[:400], whole + b"\n", b""):
        (tmp_path / "changed").write_bytes(changed)
        ran = run("restore", tmp_path / "changed", "--replace")
        assert (ran.status, "is damaged" in ran.err) == (1, True), ran.err
    monkeypatch.setenv("WORKBENCH_BACKUP_PASSPHRASE", "another")
    assert "The passphrase is wrong" in run("restore", saved, "--replace").err
    monkeypatch.delenv("WORKBENCH_BACKUP_PASSPHRASE")
    assert "WORKBENCH_BACKUP_PASSPHRASE" in run("restore", saved, "--replace").err
    assert "needs a passphrase" in run("backup", tmp_path / "new").err
    (tmp_path / "phrase").write_text(f"{PASSPHRASE}\r\n", encoding="utf-8")
    assert "is whole" in run("restore", saved, "--dry-run", "--passphrase-file", tmp_path / "phrase").out
    assert contents(own) == before


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("../escaped", tarfile.REGTYPE),
        ("{tmp}/escaped", tarfile.REGTYPE),
        ("notebooks/../../escaped", tarfile.REGTYPE),
        ("archive/cache/cost-0.pickle", tarfile.REGTYPE),
        ("notebooks", tarfile.SYMTYPE),
    ],
)
def test_an_unsafe_path_is_refused(name, kind, own, tmp_path, run):
    with encrypting(tmp_path / "odd", PASSPHRASE) as stream, tarfile.open(None, "w|", stream) as tar:
        member = tarfile.TarInfo(name.format(tmp=tmp_path))
        member.type, member.linkname = kind, ".."
        tar.addfile(member, io.BytesIO())
    ran = run("restore", tmp_path / "odd")
    assert (ran.status, "unsafe" in ran.err) == (1, True)
    assert not own.exists()
    assert not (tmp_path / "escaped").exists()


def test_what_is_there_is_set_aside_and_only_when_asked(saved, home, own, monkeypatch, run):
    later = Claude("s3").user("A later one").reply("m3").write(home)
    Login(own).set_password("a long enough password")
    assert run("sync").status == run("link", "add", "guest").status == 0
    later.unlink()
    before = contents(own)
    assert "--replace" in run("restore", saved).err
    assert contents(own) == before
    ran = run("restore", saved, "--replace", "--json")
    assert "The backup lacks 1 session" in ran.err
    assert "guest" in run("link", "list").out
    assert "A later one" not in prompts()
    monkeypatch.setenv("WORKBENCH_HOME", ran.json["set_aside"])
    assert "A later one" in prompts()


def test_a_forgotten_session_stays_forgotten(saved, own, run):
    assert run("forget", "s2", "--yes").status == 0
    assert "not brought back: 1 session" in run("restore", saved, "--replace").err
    assert not any("quetzal" in str(pq.read_table(path).to_pylist()) for path in own.rglob("segments/*/*.parquet"))
    assert prompts() == ["The first plumbago"]
    assert "may still hold them" in run("forget", "s1", "--yes").err


def test_forgetting_reaches_what_a_restore_has_set_aside(saved, own, run):
    run("restore", saved, "--replace")
    assert "quetzal" in decoded(own / "replaced")
    run("forget", "s2", "--yes")
    assert ["quetzal" in decoded(own), "plumbago" in decoded(own / "replaced")] == [False, True]


def test_a_damaged_folder_is_restored_and_not_backed_up(saved, own, tmp_path, run):
    next(own.glob("archive/segments/parts/*")).write_bytes(b"")
    assert "missing or damaged" in run("backup", saved, "--overwrite", "--no-sync").err
    (own / "archive/catalog.sqlite").write_bytes(b"rubbish" * 999)
    (own / "config.toml").write_text("[[[")
    assert "Any such session is back" in run("restore", saved, "--replace").err
    assert len(prompts()) == 2
    assert not list(tmp_path.glob(".*.draft"))


def test_a_failed_move_is_undone(saved, own, monkeypatch, run):
    before, move = contents(own), shutil.move

    def failing(source, target):
        if "spill-restore" in str(source) and source.name == "catalog.sqlite":
            raise OSError("The disk is full")
        move(source, target)

    monkeypatch.setattr(shutil, "move", failing)
    assert "The disk is full" in run("restore", saved, "--replace").err
    assert {path: held for path, held in contents(own).items() if path.suffix != ".lock"}.items() == {
        (path, held) for path, held in before.items() if path.suffix != ".lock" and "cache" not in path.parts
    }


def test_mistakes_are_named(saved, own, tmp_path, run):
    for arguments, cause in [
        (["backup", saved], "--overwrite"),
        (["backup", own / "inside"], "cannot lie in"),
        (["backup", "s3://bucket/key"], "on this machine"),
        (["backup", "new", "--demo"], "--demo"),
        (["restore", tmp_path], "is a folder"),
        (["restore", "nothing"], "There is no file"),
    ]:
        ran = run(*arguments)
        assert (ran.status, cause in ran.err) == (2, True), ran.err


def test_each_backup_during_a_sync_is_whole(home, tmp_path, monkeypatch, run):
    output = sum(row["output_tokens"] for row in make_corpus(home, 24, seed=3)["usage"])
    made = []
    with subprocess.Popen([sys.executable, "-m", "workbench", "sync", "--no-index"]) as sync:
        while sync.poll() is None:
            made.append(back_up(tmp_path / f"{len(made)}.backup", PASSPHRASE).path)
    assert sync.returncode == 0
    count = "select count(*), count(distinct message_id) from messages"
    whole = workbench.open().sql(count).row(0)
    for file in {made[len(made) // 2], made[-2], made[-1]}:
        monkeypatch.setenv("WORKBENCH_HOME", str(restored := tmp_path / file.stem))
        assert run("restore", file).status == 0
        with closing(sqlite3.connect(restored / "archive/catalog.sqlite")) as catalog:
            listed = {restored / "archive/segments" / name for (name,) in catalog.execute("select name from segments")}
        assert listed == set(restored.glob("archive/segments/*/*"))
        assert run("cost", "--json").json["totals"]["output_tokens"] == output
        assert workbench.open().sql(count).row(0) == whole


def test_a_backup_goes_to_no_place_that_was_not_meant(tmp_path, run):
    for target, cause in [("", "Name a file"), (f"{tmp_path}/disk/backups/", "Is it mounted")]:
        ran = run("backup", target)
        assert (ran.status, cause in ran.err) == (2, True), ran.err
    assert not (tmp_path / "disk").exists()


def test_a_restore_counts_the_sessions_that_the_tables_have(samples, home, tmp_path, monkeypatch, run):
    shutil.copytree(samples / "home", home, dirs_exist_ok=True)
    count = workbench.open().sql("select count(*) from sessions").item()
    run("backup", tmp_path / "one.backup")
    move_house(home, tmp_path, monkeypatch)
    assert run("restore", tmp_path / "one.backup", "--json").json["sessions"] == count

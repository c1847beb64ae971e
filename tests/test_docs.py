"""The manual's links, commands and queries work."""

import ast
import io
import re
import shlex
import shutil
import socket
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import nbformat
import pytest
from agent_fixtures.exports import chatgpt
from conftest import PROJECT, enter_home
from demo_history import write_demo_history
from ledgers import signed
from nbformat.v4 import new_markdown_cell, new_notebook
from stand_ins import Reply
from stories import story, write
from test_imports import zipped
from transcripts import Claude

import workbench
from workbench.cli.options import build_parser
from workbench.config import load_config
from workbench.ledger import Ledger
from workbench.ledger.transfer import Remote
from workbench.tables.schema import reference

PAGES = {path: path.read_text(encoding="utf-8") for path in [*PROJECT.glob("*.md"), *sorted(PROJECT.glob("docs/*.md"))]}
PASSWORD = "correct horse battery"
# These serve until they are stopped, or need a server, a download or a phone. Other files test them.
NEEDS_MORE = re.compile(
    r"^($|--|dashboard|lab|mcp|embed|provider add|login totp|schedule run)|--hybrid|--semantic|(?<!s3)(?<!smtp)://"
)


def blocks(language, *names):
    texts = [text for path, text in PAGES.items() if not names or path.name in names]
    return [block for text in texts for block in re.findall(rf"^```{language}\n(.*?)^```", text, re.S | re.M)]


def commands(*names):
    lines = "".join(blocks("sh", *names)).replace("\\\n", " ").splitlines()
    simple = [re.split(r" [|>&<]", line)[0] for line in lines if line.startswith("workbench ")]
    return [shlex.split(line, comments=True)[1:] for line in simple]


def test_every_table_command_and_option_is_documented():
    assert PAGES[PROJECT / "docs/tables.md"] == reference() + "\n", "Run `make docs`."
    manual = "".join(text for path, text in PAGES.items() if path.parent.name == "docs")
    parsers = [build_parser()]
    for parser in parsers:
        parsers += parser._subparsers._group_actions[0].choices.values() if parser._subparsers else []
        assert parser.prog.removeprefix("workbench ledger ") in manual
        assert [
            option for option in re.findall(r"--[a-z-]+", parser.format_usage()) if option not in f"{manual} --version"
        ] == []


def test_every_link_leads_somewhere_and_every_page_is_linked():
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", PAGES.get(path, ""), re.M)
        return {"", *(re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings)}

    links = [
        ((path.parent / name).resolve() if name else path, anchor)
        for path, text in PAGES.items()
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text)
    ]
    assert [(path, anchor) for path, anchor in links if not (path.exists() and anchor in anchors(path))] == []
    assert set(PROJECT.glob("docs/*")) - {path for path, _ in links} == set()


def test_every_command_that_is_shown_is_understood():
    assert len(commands()) > 30
    parser = build_parser()
    for words in commands():
        assert parser.parse_args(words), words


def is_run(words):
    return not NEEDS_MORE.search(" ".join(words))


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """A synced home with the demo history, and with each file, session and ledger that the manual names."""
    folder = tmp_path_factory.mktemp("manual")
    with pytest.MonkeyPatch.context() as patch:
        write_demo_history(home := enter_home(patch, folder))
        session = Claude("37f83ec9-1", cwd="/code/acme")
        for number in range(70):
            session.user(f"KeyError: 'id' {number}").reply(f"m{number}", "Fixed")
        session.write(home)
        write("agentsview", home)
        (home / "Downloads").mkdir()
        (home / "Downloads/export.zip").write_bytes(zipped({"conversations.json": [chatgpt(story())]}))
        for store in (None, home / ".hermes/total-recall", home / "support/.total-recall"):
            signed(store, "Promise: Support is free.", scope="public")
        for name in ("buckets/acme-agents", "buckets/bucket", "mnt/backups", "mnt/disk", "mnt/shared", "path/to"):
            (folder / name).mkdir(parents=True)
        nbformat.write(new_notebook(cells=[new_markdown_cell("Mine")]), folder / "path/to/mine.ipynb")
        for name, table in {"notes.db": "items (note)", "teams.db": "owners (project, team)"}.items():
            with closing(sqlite3.connect(folder / name)) as database:
                database.execute(f"create table {table}")
        (history := workbench.open()).push("buckets/acme-agents/team")
        history.sql("from sessions")
    return folder


@pytest.fixture
def reader(prepared, tmp_path, monkeypatch, request):
    """Someone who follows one page. They have a model to ask, and can reach no other machine."""
    shutil.copytree(prepared, tmp_path, ignore=shutil.ignore_patterns("home"), dirs_exist_ok=True)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(prepared / "home"))
    monkeypatch.setenv("WORKBENCH_BACKUP_PASSPHRASE", PASSWORD)
    monkeypatch.setattr(sys, "stdin", io.StringIO(f"{PASSWORD}\n" * 2))
    request.getfixturevalue("provider").script = [Reply("The cookie had expired.")]
    resolve = socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        assert host in ("127.0.0.1", b"127.0.0.1")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)


def made_local(text):
    """Folders in the working directory stand for disks and buckets, and the backup just made for the one named."""
    text = text.replace("/mnt/", "mnt/").replace("s3://", "buckets/").replace("STORE", "~/.hermes/total-recall")
    return re.sub(r"^FILE$", lambda _: str(next(Path("mnt/backups").iterdir())), text)


@pytest.mark.parametrize("page", [path.name for path in PAGES if any(map(is_run, commands(path.name)))])
def test_a_pages_commands_run_in_their_order(page, reader, run, tmp_path, monkeypatch):
    for words in filter(is_run, commands(page)):
        words = [made_local(word) for word in words]
        match words:
            case ["restore", *_]:
                monkeypatch.setenv("WORKBENCH_HOME", str(tmp_path / "new machine"))
            case ["memory", "apply"]:
                words += ["--yes"]
            case ["memory", "merge", *_]:
                facts = workbench.open(sync=False).sql("select store, fact_id from facts where has_vector limit 2")
                words[2:4] = [*facts["fact_id"], "--in", facts["store"][0], "--yes"]
            case ["ledger", "import", file]:
                words[-1] = next(Path(file).parent.glob("*.enc"))
        ran = run(*words)
        assert (ran.status, bool(ran.out or ran.err)) == (0, True), (words, ran.err)


@pytest.mark.parametrize("page", [path.name for path in PAGES if blocks("python", path.name)])
def test_a_pages_python_runs(page, reader, run):
    names = {"workbench": workbench, "history": workbench.open(sync=False), "passphrase": PASSWORD}
    if page == "ledger-transfer.md":
        Remote(Ledger(), "buckets/bucket/ledger").push(passphrase=PASSWORD)
        assert run("ledger", "federation", "register", "support", "~/support/.total-recall").status == 0
    for code in blocks("python", page):
        *statements, last = ast.parse(made_local(code)).body
        shown = isinstance(last, ast.Expr)
        exec(compile(ast.Module(statements if shown else [*statements, last], []), page, "exec"), names)
        if shown:
            assert eval(compile(ast.Expression(last.value), page, "eval"), names) is not None


def test_each_example_of_settings_is_accepted(configure, tmp_path):
    examples = [text for text in blocks("toml") if "[project." not in text]
    assert len(examples) > 4
    for text in examples:
        configure(text)
        assert load_config(tmp_path / "workbench") != load_config(tmp_path / "none")


def test_the_readmes_python_runs_on_an_empty_home():
    (code,) = blocks("python", "README.md")
    exec(code, names := {})
    assert names["history"].cost().is_empty()


def test_each_query_of_the_cookbook_has_rows_on_the_demo():
    history, queries = workbench.open(demo=True), blocks("sql", "cookbook.md")
    assert len(queries) == 20
    assert [query for query in queries if history.guarded_sql(query).frame.is_empty()] == []

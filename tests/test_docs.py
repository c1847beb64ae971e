"""The manual's links, commands and queries work."""

import re
import shlex

import pytest
from conftest import PROJECT

import workbench
from workbench.cli.options import build_parser
from workbench.tables.schema import reference

PAGES = {path: path.read_text(encoding="utf-8") for path in [*PROJECT.glob("*.md"), *sorted(PROJECT.glob("docs/*.md"))]}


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
    for words in commands():
        assert build_parser().parse_args(words), words


@pytest.mark.parametrize(
    "words",
    [one for one in commands("README.md") if one[0] in ("cost", "explain", "findings", "sql", "search", "memory")],
    ids=lambda words: words[0],
)
def test_the_readmes_commands_run_on_the_demo(words, run):
    ran = run(*words, "--demo")
    assert (ran.status, len(ran.out) > 0) == (0, True), ran.err


def test_the_readmes_python_runs(home):
    (code,) = blocks("python", "README.md")
    exec(code, names := {})
    assert names["history"].cost().is_empty()


def test_each_query_of_the_cookbook_has_rows_on_the_demo():
    history, queries = workbench.open(demo=True), blocks("sql", "cookbook.md")
    assert len(queries) == 20
    assert [query for query in queries if history.guarded_sql(query).frame.is_empty()] == []

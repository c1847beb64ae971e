"""The notebooks outside the dashboard: under nbmake, nbconvert, `workbench report` and JupyterLab."""

import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from browsing import TOKEN, WORKBENCH, bars, browser_page, panel, total
from conftest import PROJECT, notebook_page
from demo_history import write_demo_history
from nbformat.v4 import new_code_cell, new_notebook
from playwright.sync_api import expect
from transcripts import Claude

import workbench
from workbench import notebook_files
from workbench.views import FilteredPage

NOTEBOOKS = sorted((PROJECT / "notebooks").glob("*.ipynb"))
HOSTILE = "<b>![x](http://outside.example/x)|"


@pytest.fixture
def spent(home):
    """$1,234.50 of Opus and $1.00 of Haiku."""
    session = Claude().user(HOSTILE).reply("m1", tokens=(246_900_000, 0, 0, 0))
    session.reply("m2", tokens=(1_000_000, 0, 0, 0), model="claude-haiku-4-5").write(home)


def check_with_nbmake(notebooks):
    command = [sys.executable, "-m", "pytest", "--nbmake", "-p", "no:cacheprovider", "-p", "socket_kernels"]
    ran = subprocess.run([*command, *notebooks], capture_output=True, text=True, cwd=PROJECT / "tests")
    assert f"{len(notebooks)} passed" in ran.stdout, ran.stdout + ran.stderr


def test_every_notebook_runs_on_the_demo_in_a_kernel_of_its_own(home):
    write_demo_history(home)
    check_with_nbmake(NOTEBOOKS)


def test_every_notebook_runs_on_an_empty_history(tmp_path):
    cells = [cell for path in NOTEBOOKS for cell in [*nbformat.read(path, 4).cells, new_code_cell("%reset -f")]]
    for number, cell in enumerate(cells):
        cell.id = str(number)
    nbformat.write(new_notebook(cells=cells), tmp_path / "all.ipynb")
    check_with_nbmake([tmp_path / "all.ipynb"])


def test_notebooks_are_pages_that_open_with_parameters_and_hold_no_outputs():
    assert {path.stem for path in NOTEBOOKS} == notebook_files.PAGES.keys()
    for path in NOTEBOOKS:
        cells = nbformat.read(path, 4).cells
        assert cells[0].metadata.tags == ["parameters"]
        assert not any(cell.get("outputs") for cell in cells)


def test_plain_nbconvert_shows_charts_and_totals_without_javascript(spent, tmp_path, chromium):
    command = [sys.executable, "-m", "jupyter", "nbconvert", "--execute", "--to", "html", "--output-dir", tmp_path]
    subprocess.run([*command, PROJECT / "notebooks/cost.ipynb"], check=True)
    with browser_page(
        chromium, java_script_enabled=False, ignored="cdnjs"
    ) as page:  # nbconvert's own template names it.
        page.goto((tmp_path / "cost.html").as_uri())
        expect(total(page)).to_have_text("$1,235.50")
        expect(bars(page, "Spend over time").first).to_be_visible()


def test_an_html_report_is_self_contained_and_takes_parameters(spent, tmp_path, run, chromium):
    out = tmp_path / "reports/cost.html"
    assert run("report", "cost", "--out", out, "-p", "model=claude-opus-4-8", "-p", "by=project").status == 0
    with browser_page(chromium) as page:
        page.goto(out.as_uri())
        expect(total(page)).to_have_text("$1,234.50")
        expect(bars(page, "Spend over time")).to_have_count(1)
        expect(panel(page, "Sessions")).to_contain_text(HOSTILE)
    assert "<script" not in out.read_text(encoding="utf-8")


def test_a_markdown_report_keeps_transcript_text_as_text(spent, tmp_path, run):
    run("report", "cost", "--out", tmp_path / "cost.md")
    text = (tmp_path / "cost.md").read_text(encoding="utf-8")
    assert "| Cost | $1,235.50 |" in text
    assert "<Panel" not in text
    assert r"| &lt;b&gt;\!\[x\](http://outside.example/x)\| |" in text
    assert text.count("![Chart](data:image/svg+xml") == 2


def test_a_pdf_report(spent, tmp_path, run, chromium):
    assert run("report", "cost", "--out", tmp_path / "cost.pdf").status == 0
    content = (tmp_path / "cost.pdf").read_bytes()
    assert content.startswith(b"%PDF")
    assert b"/Title (Cost)" in content
    assert b"/Font" in content


def test_a_users_own_notebook_with_the_sql_magic(spent, tmp_path, run):
    cells = [
        new_code_cell("limit = 5", metadata={"tags": ["parameters"]}),
        new_code_cell("import workbench\nhistory = workbench.open()"),
        new_code_cell("%%sql dearest\nselect model from requests order by cost_usd desc"),
        new_code_cell("print(dearest.head(limit)['model'].to_list())"),
    ]
    nbformat.write(new_notebook(cells=cells), tmp_path / "mine.ipynb")

    run("report", tmp_path / "mine.ipynb", "--out", tmp_path / "out.ipynb", "-p", "limit=1")

    assert nbformat.read(tmp_path / "out.ipynb", 4).cells[-1].outputs[0].text == "['claude-opus-4-8']\n"


def test_a_failed_report_names_the_cause_and_keeps_the_last_one(spent, tmp_path, run):
    (out := tmp_path / "cost.html").write_text("last week")
    ran = run("report", "cost", "--out", out, "-p", "since=yesterday")
    assert (ran.status, out.read_text()) == (2, "last week")
    assert "YYYY-MM-DD" in ran.err


@pytest.mark.parametrize("name", ["why", "activity", "sessions"])
def test_a_page_with_steps_of_its_own_hands_its_selection_back(name, spent, home):
    page = notebook_page(name, home)
    assert page.frame.height > 0
    shown = [one for one in page.panels.values() if one.title and not one.content.is_hidden]
    assert [one.title for one in shown if not one.content.sql] == []


def test_a_page_hands_its_selection_back_and_a_model_keeps_its_colour(spent):
    page = FilteredPage(workbench.open(), "Cost")
    models = page.table("Models", "select model, sum(cost_usd) as cost_usd from selected group by 1 order by 2 desc")
    colours = re.findall(r"background: (#\w+)", models.html(is_live=False))

    page.set(model="claude-haiku-4-5")

    assert page.frame["input_tokens"].to_list() == [1_000_000]
    assert models.frame["model"].to_list() == ["claude-haiku-4-5"]
    assert re.findall(r"background: (#\w+)", models.html(is_live=False)) == colours[1:] != colours[:1]


def test_an_upgrade_never_overwrites_the_users_copies(tmp_path, monkeypatch):
    folder, outdated = notebook_files.own_copies()
    (folder / "cost.ipynb").write_text("mine")
    (folder / "explore.ipynb").unlink()
    (newer := tmp_path / "newer.ipynb").write_text("newer")
    monkeypatch.setattr(notebook_files, "shipped_notebook", lambda _: newer)
    kept = [name for name in notebook_files.PAGES if name != "explore"]

    assert (outdated, notebook_files.own_copies()[1]) == ([], [f"{name}.ipynb" for name in kept])
    assert [(folder / name).read_text() for name in ("cost.ipynb", "explore.ipynb")] == ["mine", "newer"]


def test_lab_runs_the_users_copy_with_live_panels(spent, chromium):
    environment = os.environ | {"WORKBENCH_TOKEN": TOKEN}
    command = [*WORKBENCH, "lab", "--no-browser", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as lab:
        try:
            address = next(filter(None, (re.search(r"http://127\.0\.0\.1:[1-9]\d+/", line) for line in lab.stderr)))[0]
            with browser_page(chromium, viewport={"width": 1300, "height": 2000}) as page:
                page.goto(f"{address}?token={TOKEN}")
                expect(page.get_by_text(re.compile(r"Python 3.*\| Idle"))).to_be_visible()
                page.get_by_role("menuitem", name="Run", exact=True).click()
                page.locator(".lm-Menu [data-command='runmenu:run-all']").click()
                expect(panel(page, "Where prices came from")).to_be_attached()
                page.get_by_label("Model", exact=True).select_option("claude-haiku-4-5")
                expect(total(page)).to_have_text("$1.00")
                expect(bars(page, "Spend over time")).to_have_count(1)
                (connection,) = Path.home().rglob("kernel-*.json")
                assert b"curve_publickey" in connection.read_bytes()
        finally:
            lab.terminate()
            lab.communicate()
    assert Path(os.environ["WORKBENCH_HOME"], "notebooks/cost.ipynb").exists()

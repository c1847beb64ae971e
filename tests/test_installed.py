"""A first run. CI repeats it with WORKBENCH_COMMAND set to an installed wheel and to an install from git."""

import subprocess

from browsing import WORKBENCH, bars, browser_page, panel, serving, visit
from playwright.sync_api import expect


def test_a_report_of_the_demo(tmp_path):
    subprocess.run([*WORKBENCH, "report", "cost", "--demo", "--out", "cost.html"], check=True, cwd=tmp_path)
    html = (tmp_path / "cost.html").read_text(encoding="utf-8")
    assert html.count("<svg") == 2
    assert "billing-api" in html


def test_the_pages_of_the_demo_fit_a_narrow_dark_window(tmp_path, chromium):
    window = {"viewport": {"width": 400, "height": 800}, "color_scheme": "dark"}
    with (
        serving(tmp_path, "dashboard", "--demo", "--port", "0", is_first_run=True) as server,
        browser_page(chromium, **window) as page,
    ):
        pages = {"cost": ["Spend over time", "Cache share"], "memory": ["Trust"], "explore": ["Quick chart"]}
        for path, charts in pages.items():
            visit(page, server, path)
            for title in charts:
                assert bars(page, title).count() > 3
                expect(panel(page, title)).to_have_css("background-color", "rgb(24, 27, 33)")
            expect(page.get_by_text("This is the demo history.")).to_be_visible()
            assert page.evaluate("document.documentElement.scrollWidth") == 400

"""The Memory and Code graph pages, in a browser."""

import pytest
from browsing import dashboard, panel, total
from conftest import notebook_page
from playwright.sync_api import expect
from remembering import memory_store, sqlite

from workbench.scope import DASHBOARD_VARIABLE, READ_ONLY

HOSTILE = '</script><img src="http://outside.example/x" onerror="throw 1"> {size} it\'s'
FACTS = [
    "Pin versions", "Pin versions.", "The upload retries 3 times", "The upload retries 5 times",
    (HOSTILE, {"entities": [HOSTILE], "category": HOSTILE}), "Set DB_PASSWORD=Zq7Zq7Zq7",
]  # fmt: skip


def open_tab(page, name):
    page.get_by_role("group", name="Views").get_by_role("button", name=name).click()


def left(path):
    return [fact_id for (fact_id,) in sqlite(path, "select fact_id from memory_facts order by 1")]


def test_looking_at_facts_in_every_way_without_being_able_to_change_them(home, tmp_path, chromium):
    memory_store(home, *FACTS)
    with dashboard(tmp_path, chromium, "memory") as page:
        expect(total(page)).to_have_text("6")
        page.get_by_label("Search facts").fill("{SIZE} it's")
        page.keyboard.press("Enter")
        expect(total(page)).to_have_text("1")
        panel(page, "Facts").get_by_role("button", name="outside.example").click()
        expect(panel(page, "Fact").locator(".wb-text")).to_have_text(HOSTILE)

        open_tab(page, "Map")
        panel(page, "Semantic map").locator("canvas").hover()  # A lone point lies in the middle.
        expect(page.get_by_role("tooltip")).to_contain_text(HOSTILE)
        page.get_by_role("button", name="Clear", exact=True).click()
        expect(panel(page, "Semantic map")).to_contain_text("6 facts")
        panel(page, "Semantic map").get_by_role("button", name="Select").click()
        box = panel(page, "Semantic map").locator("canvas").bounding_box()
        page.mouse.move(box["x"] + 2, box["y"] + 2)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] - 2, box["y"] + box["height"] - 2, steps=3)
        page.mouse.up()
        expect(panel(page, "In the box").get_by_role("listitem")).to_have_count(6)

        open_tab(page, "Graph")
        expect(panel(page, "Association graph").locator(".wb-legend")).to_have_text("fact entity category")
        open_tab(page, "Similarity")
        expect(panel(page, "Similar facts").locator("mark")).to_have_text(["3", "5"])
        open_tab(page, "Curation")
        expect(panel(page, "Status")).to_contain_text("Read-only")
        expect(page.locator("[data-act]")).to_have_text(["Save this plan", "Compare them by meaning"])
        assert "Zq7" not in page.content()
        page.set_viewport_size({"width": 400, "height": 800})
        page.wait_for_function("document.documentElement.scrollWidth <= 400")


def test_with_writes_allowed_each_change_is_confirmed_first(home, tmp_path, chromium):
    path = memory_store(home, *FACTS)
    with dashboard(tmp_path, chromium, "memory?tab=curation", "--allow-writes") as page:
        page.once("dialog", lambda question: question.dismiss())
        panel(page, "Hygiene").get_by_role("button", name="Delete", exact=True).first.click()
        page.on("dialog", lambda question: question.accept())

        page.get_by_role("button", name="Delete 1 fact").click()
        expect(panel(page, "Safe to delete").get_by_role("status")).to_have_text("Deleted 1 fact.")
        assert left(path) == [1, 3, 4, 5, 6]
        page.get_by_role("button", name="Keep only this").nth(1).click()
        expect(total(page)).to_have_text("4")
        assert left(path) == [1, 4, 5, 6]
        expect(panel(page, "Activity")).to_contain_text("merge 3")
        expect(panel(page, "Oplog")).to_contain_text("remove fact 3")

        sqlite(path, "delete from memory_facts where fact_id = 6")
        expect(total(page)).to_have_text("3")


def test_a_button_does_nothing_once_its_facts_have_changed_or_the_page_is_read_only(home, monkeypatch):
    path = memory_store(home, *FACTS)
    review = notebook_page("memory").panels["To review"]
    key = next(iter(review.content.acts))

    sqlite(path, "update memory_facts set content = 'The upload retries 9 times' where fact_id = 3")
    review.act(key)
    assert "has changed" in review.notice.markdown

    key = next(iter(review.content.acts))
    monkeypatch.setenv(DASHBOARD_VARIABLE, READ_ONLY)
    notebook_page("memory", tab="curation").panels["To review"].act(key)
    assert left(path) == [1, 2, 3, 4, 5, 6]


def test_the_box_on_the_map_comes_back_as_a_frame(home):
    memory_store(home, "red fox runs", "red fox sleeps", "blue whale dives", "blue whale sings")
    page = notebook_page("memory")
    page.set(region="0,-9,9,9")
    assert sorted(page.selection["fact_id"]) in (["1", "2"], ["3", "4"])


def test_exploring_the_demos_code_graph(tmp_path, chromium):
    with dashboard(tmp_path, chromium, "code-graph", "--demo") as page:
        page.get_by_role("button", name="Reads and edits").click()
        expect(panel(page, "Files that agents touch")).to_contain_text("billing/ledger/migrate.py")

        def find(name):
            page.get_by_label("Search symbols").fill(name)
            page.keyboard.press("Enter")
            panel(page, "Matches").get_by_role("button", name=name, exact=True).click()
            expect(panel(page, "Symbol").locator("strong")).to_have_text(name)

        find("finalise")
        expect(panel(page, "Canvas")).to_contain_text("around 1 symbol")
        panel(page, "Symbol").get_by_role("list", name="Callees").get_by_role("button").first.click()
        expect(panel(page, "Symbol").get_by_role("list", name="Callers")).to_contain_text("finalise")
        page.get_by_role("button", name="Expand").click()
        expect(panel(page, "Canvas")).to_contain_text("around 2 symbols")
        page.get_by_role("button", name="Path from here").click()
        expect(panel(page, "Symbol")).to_contain_text("choose the other end")
        find("cut_over")
        expect(page.locator(".wb-path li").last).to_contain_text("cut_over")
        panel(page, "Canvas").get_by_role("button", name="Edits").click()
        expect(panel(page, "Canvas").locator(".wb-legend")).to_contain_text("20 to 99")

        page.reload()
        expect(page.locator(".wb-path li").last).to_contain_text("cut_over")


@pytest.mark.parametrize(("name", "text"), [("memory", "A failed charge"), ("code-graph", "billing/money.py")])
def test_a_report_has_the_map_or_canvas_as_a_picture(name, text, tmp_path, run):
    assert run("report", name, "--demo", "--out", tmp_path / "out.html").status == 0
    html = (tmp_path / "out.html").read_text(encoding="utf-8")
    assert (text in html, "mark-symbol" in html, "<canvas" in html, "sk-test-4" in html) == (True, True, False, False)

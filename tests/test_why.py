"""Each planted cause is named, with dollars worked out by hand.

Opus 4.8 costs $5 a million for input, $0.50 for a read, $6.25 or $10 for a write, and $25 for output.
Haiku 4.5 costs a fifth.
"""

import json
import re
import subprocess
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cache

import numpy as np
import pytest
from browsing import dashboard, panel
from conftest import enter_home, notebook_page
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect
from transcripts import Claude, Codex

import workbench
from workbench.why.change_points import shifts_in
from workbench.why.factors import FACTORS, Volume, split
from workbench.why.inputs import input_of

MARCH, APRIL = datetime(2026, 3, 10, tzinfo=UTC), datetime(2026, 4, 10, tzinfo=UTC)
USUAL, OPUS, HAIKU = (10_000, 1000, 90_000, 0), "claude-opus-4-8", "claude-haiku-4-5"  # A usual request costs $0.12.
HOUR = {"cache_creation": {"ephemeral_1h_input_tokens": 10**9}}


def month(name, start, count=10, tokens=USUAL, model=OPUS, **envelope):
    session = Claude(name, start, **envelope)
    for number in range(count):
        session.reply(f"{name}{number}", tokens=tokens, model=model)
    return session


def why(home, *sessions, **selection):
    for session in sessions:
        session.write(home)
    return workbench.open(tz="UTC").why(**selection)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"count": 20}, {"requests": 1.2}),
        ({"tokens": (20_000, 2000, 180_000, 0)}, {"tokens_per_request": 1.2}),
        ({"tokens": (100_000, 1000, 0, 0)}, {"cache": 10 * 90_000 * 4.5e-6}),
        ({"model": HAIKU}, {"model_mix": -0.96}),
        ({"price": 2}, {"prices": 1.2}),
        # Twice as many at a fifth of the price: each at the mean of the other's two levels.
        ({"count": 20, "model": HAIKU}, {"requests": 1.2 * 0.6, "model_mix": -0.96 * 1.5}),
    ],
)
def test_a_planted_cause_is_named(change, expected, home, run, configure):
    if change.pop("price", None):
        configure(f'[[prices]]\nmodel = "{OPUS}"\ninput = 10\noutput = 50\ncache_read = 1\nvalid_from = 2026-04-01')
    why(home, month("a", MARCH), month("b", APRIL, **change))
    found = run("explain", "--before", "2026-03-01..2026-03-31", "--after", "2026-04", "--json").json
    shares = {row["factor"]: row["cost"]["microdollars"] for row in found["rows"]}
    assert shares == {name: round(expected.get(name, 0) * 1e6) for name in FACTORS}
    assert found["change"]["microdollars"] == sum(shares.values())
    assert (
        FACTORS[max(expected, key=lambda name: abs(expected[name]))] in found["summary"].split("largest factor")[1][:30]
    )


@st.composite
def volumes(draw):
    amounts, rates = (draw(st.lists(st.integers(0, most), min_size=6, max_size=6)) for most in (10**9, 10**8))
    cost = round(sum(amount * rate for amount, rate in zip(amounts, rates, strict=True)) / 1e6)
    return Volume(draw(st.integers(1, 10**5)), cost, amounts, list(map(float, rates)))


@given(*[st.dictionaries(st.sampled_from("abc"), volumes())] * 2)
def test_the_factors_add_up_and_reverse_with_the_periods(before, after):
    forward, back = split(before, after), split(after, before)
    assert sum(forward.values()) == sum(one.microdollars for one in after.values()) - sum(
        one.microdollars for one in before.values()
    )
    assert all(abs(forward[name] + back[name]) <= 20 for name in FACTORS)
    assert not any(split(before, before).values())


def with_a_huge_result():
    """A prefix of 10,000 tokens, and a result of 40,000 that is written once and read nine times."""
    session = Claude().user("Go").call("a", "Read", {"file_path": "/big.log"}, "x" * 160_000, tokens=(0, 20, 0, 10_001))
    session.reply("b", tokens=(0, 20, 10_001, 40_020))
    for number in range(9):
        session.user("More").reply(f"c{number}", tokens=(0, 20, 50_021 + 22 * number, 22))
    return session


def test_a_huge_result_is_paid_for_when_written_and_on_each_later_request(home, rows):
    analysis = why(home, with_a_huge_result())
    ((tokens, requests, cost),) = rows("select tokens, requests, cost_usd from context_items where target = '/big.log'")
    assert (tokens, requests) == (40_000, 10)
    assert abs(cost - Decimal("0.43")) <= Decimal("0.000002")  # 40,000 tokens at 6.25 + 9 * 0.50
    kinds = {row["name"]: row["cost_usd"] for row in analysis.attribution()}
    assert (round(kinds["prefix"], 4), kinds["output"]) == (Decimal("0.1125"), Decimal("0.0055"))
    top = analysis.findings()[0]
    assert (top.finding, round(top.saving_usd, 4)) == ("oversized_results", Decimal("0.3763"))  # Seven eighths of it.
    assert top.evidence[0]["message_id"] == "claude:a"


@pytest.mark.parametrize("is_logged", [True, False])
def test_a_compaction_ends_what_was_carried(is_logged, rows):
    session = with_a_huge_result()
    if is_logged:
        session.user("So far: " + "y" * 4000, isCompactSummary=True)
    session.reply("d", tokens=(0, 20, 0, 11_000)).user("On").reply("e", tokens=(0, 20, 11_000, 22))
    assert rows("select requests from context_items where target = '/big.log'", session) == [(10,)]
    kept = "summary" if is_logged else "kept through compaction"
    assert rows(f"select tokens from context_items where name in ('prefix', '{kept}') order by entered_at, 1") == [
        (10_000,),
        (1000,),
        (10_000,),
    ]
    assert rows("select cause, tokens from cache_misses") == [("compaction", 10_001)]


STEP = st.tuples(
    st.sampled_from(["reply", "call", "prompt", "summary", "silent"]),
    st.tuples(*[st.integers(0, 10**5)] * 4),
    st.sampled_from([OPUS, HAIKU, "unheard-of"]),
    st.sampled_from([None, HOUR, {"server_tool_use": {"web_search_requests": 2}}]),
)


@settings(max_examples=15, phases=[Phase.generate])
@given(st.lists(st.lists(STEP, min_size=1, max_size=9), min_size=1, max_size=8))
def test_attribution_adds_up_to_each_session_and_the_same_model_changes_nothing(tmp_path_factory, stories):
    with pytest.MonkeyPatch.context() as patch:
        home = enter_home(patch, tmp_path_factory.mktemp("sums"))
        for number, steps in enumerate(stories):
            session = Claude(f"s{number}")
            for place, (kind, tokens, model, usage) in enumerate(steps):
                name, options = f"{number}-{place}", {"tokens": tokens, "model": model, "usage": usage}
                if kind in ("prompt", "summary"):
                    session.user("x" * tokens[0], isCompactSummary=kind == "summary")
                if kind == "call":
                    session.call(name, "Bash", {"command": "ls"}, "y" * tokens[1], **options)
                else:
                    session.reply(name, "" if kind == "silent" else "Done", **options)
            session.write(home)
        history = workbench.open()
        sums = history.sql("select session_id, sum(cost_usd) from cost_attribution group by 1 order by 1").rows()
        assert (
            sums
            == history.sql("select session_id, cost_usd from sessions where cost_usd is not null order by 1").rows()
        )
        assert history.sql("from cost_attribution where cost_usd < 0").is_empty()
        assert all(
            row["cost_usd"] == row["other_usd"] for row in history.why().on_model(OPUS).rows if row["model"] == OPUS
        )


def test_on_real_transcripts_attribution_and_the_audit_come_to_the_total(samples):
    history = workbench.open(stores=samples)
    totals = "select sum(cost_usd) from {} group by session_id having sum(cost_usd) > 0 order by session_id"
    assert history.sql(totals.format("cost_attribution")).rows() == history.sql(totals.format("requests")).rows()
    fates, ((requests, cost),) = (
        history.audit().summary(),
        history.sql("select sum(requests), sum(cost_usd) from spend").rows(),
    )
    assert (sum(row["requests"] for row in fates), sum(row["cost_usd"] or 0 for row in fates)) == (requests, cost)
    assert "unexplained" not in [row["fate"] for row in fates]


@pytest.mark.parametrize(
    ("minutes", "second", "usage", "cause", "wasted"),
    [
        (10, {}, None, "idle", "0.575"),  # 100,000 tokens at 6.25 - 0.50
        (1, {}, None, "prefix_changed", "0.575"),
        (10, {}, HOUR, "prefix_changed", "0.95"),
        (70, {}, HOUR, "idle", "0.95"),
        (10, {"model": HAIKU}, None, "model_switch", "0.115"),
    ],
)
def test_a_cache_miss_has_its_cause_and_its_dollars(minutes, second, usage, cause, wasted, rows):
    session = Claude().user("Go").reply("a", tokens=(0, 10, 0, 100_000), usage=usage)
    session.now += timedelta(minutes=minutes)
    session.user("On").reply("b", tokens=(0, 10, 0, 100_500), usage=usage, **second).reply(
        "c", tokens=(0, 10, 100_500, 50), **second
    )
    assert rows("select request_id, cause, wasted_usd from cache_misses", session) == [
        ("claude:b", cause, Decimal(wasted))
    ]


def test_a_local_model_is_compared_with_a_hosted_one_at_its_list_price(home, configure):
    configure('[[prices]]\nmodel = "own"\ninput = 0.1\noutput = 0')
    answer = why(home, Codex(model_provider="ollama").turn("a", model="own").count(100_000, 0, 0)).on_model(HAIKU)
    assert (answer.cost_usd, answer.other_usd) == (Decimal("0.01"), Decimal("0.1"))


def test_what_if_on_another_model_lifetime_or_subscription(home):
    session = Claude(start=APRIL).reply("a", tokens=(0, 0, 0, 100_000))
    session.now += timedelta(minutes=10)
    analysis = why(home, session.reply("b", tokens=(0, 0, 0, 100_000)), since="2026-04-01", until="2026-04-15")
    answers = [
        analysis.on_model(HAIKU),
        analysis.with_cache("1h"),
        analysis.with_cache("5m"),
        analysis.on_subscription("$20"),
    ]
    assert [(one.cost_usd, one.other_usd) for one in answers] == [
        (Decimal("1.25"), Decimal(other)) for other in ("0.25", "1.05", "1.25", "10")
    ]
    assert (top := analysis.findings()[-1]).finding == "idle_cache"
    assert top.monthly_usd == 2 * top.saving_usd == Decimal("1.15")
    with pytest.raises(workbench.UsageError, match="No price"):
        analysis.on_model("unheard-of")


def test_repeated_reads_loops_and_small_tasks_are_found_and_rolled_up(home):
    session, context = Claude().user("Go"), 5000
    calls = [("Read", {"file_path": "/a.py"}, False)] * 2 + [("Bash", {"command": "cd x && A=b git push -f"}, True)] * 4
    calls += [("mcp__docs__find", {}, False), ("Skill", {"skill": "ship"}, False)]
    for number, (tool, arguments, failed) in enumerate(calls):
        session.call(str(number), tool, arguments, "x" * 8000, failed, tokens=(0, 10, context, 2010))
        context += 2010
    session.call("t", "Task", {"subagent_type": "Explore"}, details={"agentId": "sub"}, tokens=(0, 10, context, 2010))
    session.reply("end", tokens=(0, 10, context + 2010, 20)).add("pr-link", prUrl="https://example.test/pull/1")
    helper = Claude(agent="sub").user("Look").call("s", "Grep", {}, tokens=USUAL)
    analysis = why(home, session, helper)

    found = {one.finding: one for one in analysis.findings()}

    assert [found[name].places for name in ("repeated_reads", "failing_loops")] == [1, 2]
    assert found["dear_subagents"].saving_usd == Decimal("0.096")
    rollups = ("file", "command", "mcp", "skill", "subagent", "pull_request")
    assert [analysis.attribution(by)[0]["name"] for by in rollups] == [
        "/a.py", "git push", "docs", "ship", "Explore", "https://example.test/pull/1",
    ]  # fmt: skip
    assert analysis.attribution("pull_request")[0]["cost_usd"] == analysis.attribution("branch")[0]["cost_usd"]


def history_of(random, rise):
    """Sixty days of a few sessions each, whose costs vary by the session and by the day."""
    days = np.repeat(np.arange(60), random.poisson(3, 60))
    prompts = random.integers(1, 20, len(days)).astype(float)
    level = random.lognormal(0, 0.4, len(days)) * random.lognormal(0, 0.15, 60)[days] * np.where(days >= 30, rise, 1)
    return days, level * prompts, prompts


def test_few_unchanged_histories_show_a_shift_and_a_rise_of_half_is_found():
    random = np.random.default_rng(7)
    false = sum(any(shifts_in(*history_of(random, 1)) for _measure in range(4)) for _ in range(200))
    shifts = [shifts_in(*history_of(random, 1.5)) for _ in range(200)]
    found = sum(any(abs(one.day - 30) <= 10 and one.after.value > one.before.value for one in some) for some in shifts)
    assert false <= 10
    assert found >= 180


def test_a_shift_stands_beside_a_new_version_and_little_data_says_so(home, run):
    for day in range(24):
        size, version = (2000, "2.0.1") if day < 12 else (4000, "2.0.2")
        session = Claude(f"s{day}", MARCH + timedelta(days=day), version=version).user("Go")
        session.reply(f"m{day}", tokens=(size + day, 0, 0, 0)).write(home)
    said = run("trends", "--tz", "UTC").out
    assert "Cost per prompt rose about Mar 22, 2026, from $0.01" in said
    assert "shows no cause: first use of claude 2.0.2 on Mar 22" in said
    assert "Tool failure rate: not enough data" in said
    assert run("trends", "--since", "2026-03-25").out.count("not enough data") == 4


def test_instructions_with_their_uses_carrying_cost_and_revisions(home, tmp_path, rows):
    files = {
        ".claude/CLAUDE.md": "word " * 999,
        ".claude/skills/ship/SKILL.md": "---\ndescription: Ship it: now\n---\nSteps",
        ".claude/commands/tidy.md": "Tidy up",
        ".claude.json": json.dumps({"mcpServers": {"docs": {"env": {"KEY": "wombat"}}}}),
        ".golemcore/workspace/prompts/RULES.md": "---\norder: 1\n---\nBe brief",
        "project/CLAUDE.md": "One",
    }
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    for command in ("init -q", "add .", "-c user.name=a -c user.email=a@example.test commit -qm Begin"):
        subprocess.run(["git", *command.split()], cwd=home / "project", check=True)
    session = (
        Claude(cwd=str(home / "project")).user("Go").call("a", "Skill", {"skill": "ship"}, tokens=(0, 5, 0, 10_001))
    )
    session.add(
        "attachment", attachment={"type": "skill_listing", "content": "- ship: Ship it\n- plugin:lint: Lints\nmore"}
    )
    session.reply("b", tokens=(0, 5, 10_001, 50))

    found = rows("select name, kind, uses from instructions order by all", session)

    assert found == [
        ("CLAUDE.md", "rule", None), ("CLAUDE.md", "rule", None), ("RULES.md", "rule", None), ("docs", "mcp", 0),
        ("plugin:lint", "skill", 0), ("ship", "skill", 1), ("tidy", "prompt", 0),
    ]  # fmt: skip
    assert rows("select tokens, carrying_usd from instructions order by 1 desc nulls last limit 1") == [
        (1000, Decimal("0.00675"))
    ]
    assert "wombat" not in str(rows("from instructions"))
    (home / ".claude/CLAUDE.md").write_text("Shorter")
    revisions = rows(
        "select source, summary, right(diff, 8) from instruction_revisions where not is_first_sight order by 1"
    )
    assert [revisions[0][:2], revisions[1]] == [("git", "Begin"), ("snapshot", None, "+Shorter")]
    page = notebook_page("instructions", home)
    page.set(instruction=page.panels["Never used"].frame.filter(name="tidy")["instruction"][0])
    assert "Tidy up" in page.panels["Text"].html(is_live=False)


def test_the_page_opens_with_sentences_and_leads_to_the_evidence(home, tmp_path, chromium):
    why(home, with_a_huge_result(), month("old", datetime(2026, 6, 1, tzinfo=UTC), 2), Codex().turn("t").count())
    with dashboard(tmp_path, chromium, "why") as page:
        expect(page.locator(".wb-sentences").first).to_contain_text("oversized tool results")
        expect(panel(page, "From one period to the next").locator(".mark-rect.role-mark path")).to_have_count(7)
        panel(page, "From one period to the next").get_by_label("Before").select_option(label="Against June 2026")
        expect(page.get_by_label("First day")).to_have_value("2026-07-01")
        expect(page.locator(".wb-sentences p").first).to_contain_text(re.compile("^Jul 1 .* than Jun 1 – Jun 30"))
        page.get_by_role("button", name="All", exact=True).click()
        expect(page.get_by_label("Before")).to_have_value("")
        page.get_by_role("button", name="Where it went").click()
        expect(panel(page, "Files read").locator("tbody th")).to_have_text(["/big.log"])
        page.get_by_label("Agent").select_option("codex")
        expect(panel(page, "Files read")).to_have_count(0)
        page.get_by_role("button", name="Clear").click()
        page.get_by_role("button", name="What if").click()
        panel(page, "On a subscription").get_by_role("button", name="$200").click()
        expect(panel(page, "On a subscription")).to_contain_text("subscription of $200 a month")
        page.get_by_role("button", name="What to do").click()
        page.get_by_role("link", name="Read /big.log").click()
        expect(page.locator("article[aria-current]")).to_contain_text("/big.log")


def test_a_period_has_only_its_own_part_of_a_long_session(home):
    session = Claude("long", MARCH).user("Go")
    session.call("a", "Read", {"file_path": "/big.log"}, "x" * 160_000, tokens=(0, 0, 0, 10_001))
    session.reply("b", tokens=(0, 0, 10_001, 40_000)).now = APRIL
    session.reply("c", tokens=(0, 1000, 50_001, 0)).write(home)
    history = workbench.open(tz="UTC")
    march, april = (history.why(since=one, until=one) for one in ("2026-03", "2026-04"))

    # Written once at $6.25 a million, and then read once at $0.50.
    assert [round(one.attribution("file")[0]["cost_usd"], 3) for one in (march, april)] == [
        Decimal("0.25"),
        Decimal("0.02"),
    ]
    for one in (march, april):
        assert sum(row["cost_usd"] for row in one.attribution()) == one.total()["cost_usd"]
        assert all(finding.saving_usd < one.total()["cost_usd"] for finding in one.findings())


def test_the_query_that_a_computed_panel_offers_runs_as_it_stands(home):
    april = why(home, month("a", MARCH), month("b", APRIL, count=20), since="2026-04", until="2026-04")
    history, change = workbench.open(tz="UTC"), cache(april.change)

    def offered(name):
        return history.sql(input_of(name, april.selection, change))

    assert offered("project").rows() == [("app", Decimal("1.2"), Decimal("2.4"), Decimal("1.2"))]
    for dollars, names in {"2.4": "to cache plan chargeback", "3.6": "change budgets audit"}.items():
        assert {offered(name)["cost_usd"].sum() for name in names.split()} == {Decimal(dollars)}


def test_days_to_come_and_missing_prices_mislead_no_one(home, run):
    today = datetime.now(UTC).replace(hour=0, minute=0)
    why(home, month("a", MARCH), month("b", APRIL, model="unheard-of"), month("c", today - timedelta(days=1)))
    found = run("explain", "--before", "2026-03", "--tz", "UTC", "--json").json
    assert (found["after"]["until"], [row["factor"] for row in found["rows"] if row["cost"]["microdollars"]]) == (
        "2026-04-30",
        ["model_mix"],
    )
    assert "leaves out 10 requests without a price" in found["summary"].partition("largest")[0]
    coming = run("explain", "--after", f"{today.date()}..{today.date() + timedelta(days=40)}", "--tz", "UTC", "--json")
    assert coming.json["after"]["until"] == str(today.date())


def test_one_huge_session_does_not_turn_a_fall_into_a_rise():
    costs = np.array([1.0] * 20 + [0.5] * 19 + [100.0])
    (shift,) = shifts_in(np.arange(40), costs, np.ones(40))
    assert (shift.day, shift.is_rise, shift.after.value > shift.before.value) == (20, False, True)


@pytest.mark.parametrize(
    ("command", "program"),
    [
        ("PASSWORD=$(echo hunter2ZZpass) foo", "foo"),
        ("X=$(git rev-parse HEAD) make all", "make all"),
        ("pwd && git status", "git status"),
    ],
)
def test_a_command_is_named_by_its_program(command, program, rows):
    session = Claude().user("Go").call("a", "Bash", {"command": command}).reply("b")
    assert rows("select target from context_items where kind = 'tool'", session) == [(program,)]


def test_images_are_weighed_and_rules_above_a_project_are_found_and_masked(home, rows):
    key = ["-----BEGIN RSA " + "PRIVATE KEY-----", *(f"Zq7{n}" * 9 for n in range(9)), "-----END RSA PRIVATE KEY-----"]
    (home / "repo/part").mkdir(parents=True)
    (home / "repo/more.md").write_text("More")
    for text in ("\n".join(key), "\n".join(key).replace("Zq74", "Zq7x") + "\nSee @more.md"):
        (home / "repo/CLAUDE.md").write_text(text)
        for command in ("init -q", "add CLAUDE.md", "-c user.name=a -c user.email=a@example.test commit -qm Change"):
            subprocess.run(["git", *command.split()], cwd=home / "repo", check=True)
    session = Claude(cwd=str(home / "repo/part")).user("Go")
    for name in "ab":
        session.call(name, "Read", {"file_path": "/shot.png"}, [{"type": "image"}])
    assert rows("select count(*) from context_items where is_repeat", session.reply("c")) == [(0,)]
    assert rows("select name from instructions order by 1") == [("CLAUDE.md",), ("more.md",)]
    diffs = str(rows("select diff from instruction_revisions"))
    assert ("+See @more.md" in diffs, "Zq7" in diffs) == (True, False)

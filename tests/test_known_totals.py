"""Totals that were worked out apart from Workbench."""

import json

import pytest
from conftest import make_corpus, recorded, unpack_sample

TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
SAMPLE_HOMES = ["home", *(f"home/extra/{name}" for name in ("current", "claude-cases", "codex-fork", "codex-orphans"))]
CASES = [
    "claude-advisor-iterations",
    "claude-cache-tiers",
    "claude-deleted-transcript",
    "claude-dst-days",
    "claude-gateway-constant-id",
    "claude-gateway-ids",
    "claude-huge-line",
    "claude-odd-unicode",
    "claude-side-question-replay",
    "claude-symlinked-projects",
    "claude-torn-lines",
    "codex-archived-sessions",
    "codex-cache-writes",
    "codex-compressed-rollouts",
    "codex-fork-replay",
    "codex-price-change",
    "codex-tier-and-model-switch",
]


def tokens(row):
    return [row[name] for name in TOKENS]


@pytest.mark.parametrize("name", SAMPLE_HOMES)
def test_real_transcripts_equal_the_reference(name, samples, monkeypatch, run):
    monkeypatch.setenv("HOME", str(samples / name))
    reference = recorded("transcripts/expected/reference.json")["homes"][name]
    expected = {(row["agent"], row["date"], row["model"]): row for row in reference}

    report = run("cost", "--by", "agent,day,model", "--tz", "UTC", "--json").json

    actual = {(row["agent"], row["day"], row["model"]): row for row in report["rows"]}
    assert actual.keys() == expected.keys()
    counted = run(
        "sql",
        "select agent, requested_at::date as day, model, count(*) as n from requests group by all",
        "--tz",
        "UTC",
        "--json",
    )
    counts = {(row["agent"], row["day"], row["model"]): row["n"] for row in counted.json["rows"]}
    for key, want in expected.items():
        row = actual[key]
        assert tokens(row) == [want["input"], want["output"], want["cache_read"], want["cache_write"]], key
        assert counts[key] == want["usage_rows"], key
        if want["cost_usd"] is None:
            assert row["cost"] is None
        else:
            assert row["cost"]["microdollars"] == pytest.approx(want["cost_usd"] * 1e6, abs=counts[key] / 2 + 0.01), key
    assert run("doctor", "--json").json["problems"] == [] or name.endswith("claude-cases")


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = unpack_sample("../cases/cases.tar.xz", tmp_path_factory.mktemp("cases"))
    assert sorted(path.name for path in folder.iterdir()) == CASES
    return folder


@pytest.mark.parametrize("name", CASES)
def test_faults_reported_against_other_tools(name, cases, monkeypatch, run):
    case, home = json.loads((cases / name / "case.json").read_text()), cases / name / "home"
    monkeypatch.setenv("HOME", str(home))
    if "pad_bytes" in case:
        for path in home.rglob("*.jsonl"):
            path.write_bytes(path.read_bytes().replace(b"@PAD@", b"x" * case["pad_bytes"]))

    def check():
        report = run("cost", "--tz", case["tz"], "--json").json
        assert {row["day"]: tokens(row) for row in report["rows"]} == {
            day: tokens(row) for day, row in case["days"].items()
        }
        if "cost_usd" in case:
            totals = report["totals"]
            assert totals["cost"]["microdollars"] == pytest.approx(case["cost_usd"] * 1e6, abs=totals["requests"] / 2)

    check()
    assert run("sql", "select count(*) as replies from messages where role = 'assistant'", "--json").json["rows"][0][
        "replies"
    ]
    for path in case.get("then_delete", []):
        (home / path).unlink()
    check()


@pytest.mark.parametrize(("seed", "megabytes"), [(2, 3), (3, 3), (4, 40)])
@pytest.mark.all_threads
def test_generated_corpus_equals_its_truth(seed, megabytes, home, run):
    truth = make_corpus(home, megabytes, seed)

    report = run("cost", "--by", "day,model", "--tz", "UTC", "--json").json

    actual = {(row["day"], row["model"]): tokens(row) for row in report["rows"]}
    assert actual == {(row["date"], row["model"]): tokens(row) for row in truth["usage"]}
    needles = run(
        "sql", "select regexp_extract(text, 'zq[0-9a-f]{10}') as needle from messages where needle != ''", "--json"
    )
    assert sorted(row["needle"] for row in needles.json["rows"]) == sorted(truth["needles"])
    # Every request of the corpus logs its context, so rounding must leave nothing over.
    assert run("sql", "from cost_attribution where name = 'no context logged'", "--json").json["rows"] == []

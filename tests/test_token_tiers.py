"""Text that no logged usage covers, and prices from imported lists."""

import json
import lzma
import sqlite3
from contextlib import closing
from decimal import Decimal
from hashlib import sha256
from pathlib import Path

import pytest
from agent_fixtures.story import write_json, write_lines
from stories import story, write
from transcripts import Claude

import workbench
from workbench.archive import sync
from workbench.cost import tokens
from workbench.tables import unlogged

WORDS = "hello world"  # Two tokens in both vocabularies.
SIZES = "select kind, input_tokens, output_tokens, basis from message_tokens order by created_at, kind"


def pi_session(home, *said):
    """Each of `said` is a prompt (None), a reply that was cut off (0), or a reply with usage."""
    lines = [{"type": "session", "id": "p", "timestamp": "2026-07-01T10:00:00Z", "cwd": "/code/app"}]
    for index, used in enumerate(said):
        message = (
            {"role": "user"} if used is None else {"role": "assistant", "model": "gpt-5.5", "usage": {"input": used}}
        )
        entry = {"type": "message", "id": str(index), "timestamp": f"2026-07-01T10:00:1{index}Z"}
        lines.append(entry | {"message": message | {"content": WORDS}})
    write_lines(home / ".pi/agent/sessions/app/p.jsonl", lines)


@pytest.mark.parametrize(
    ("name", "digest", "count"),
    [
        ("o200k_base", "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d", 4),
        ("cl100k_base", "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7", 8),
    ],
)
def test_the_vocabularies_are_openais(name, digest, count):
    shipped = Path(tokens.__file__).with_name("tokenizers") / f"{name}.tiktoken.xz"

    assert sha256(lzma.decompress(shipped.read_bytes())).hexdigest() == digest
    assert tokens.measure(["héllo 世界 🙂"], 0, name) == (count, False)


def test_special_tokens_are_text_and_huge_or_missing_text_is_estimated():
    assert tokens.measure(["<|endoftext|>"], 0, "o200k_base").tokens > 1
    assert tokens.measure([" " * 1_000_000 + "a", WORDS, None], 0, "o200k_base") == (250_001 + 2, True)
    assert tokens.measure([], 9, "o200k_base") == (3, True)


@pytest.mark.parametrize(
    ("model", "vocabulary", "is_approximate"),
    [
        ("gpt-5.3-codex-high", "o200k_base", False),
        ("openai/GPT-4o", "o200k_base", False),
        ("o3", "o200k_base", False),
        ("gpt-4-turbo", "cl100k_base", False),
        ("o3x", "o200k_base", True),
        ("claude-opus-4-8", "o200k_base", True),
        (None, "o200k_base", True),
    ],
)
def test_only_openais_models_are_counted_exactly(model, vocabulary, is_approximate):
    assert tokens.vocabulary_of(model) == (vocabulary, is_approximate)


def test_input_that_a_billed_request_sent_is_not_counted_again(home, rows):
    pi_session(home, None, 0)
    assert rows(SIZES) == [("prompt", 2, 0, "tokenized"), ("reply", 0, 2, "tokenized")]

    pi_session(home, None, 0, None, 50)
    assert rows(SIZES) == [("reply", 0, 2, "tokenized")]

    pi_session(home, None, 0, None, 50, None, 0, None)  # The last prompt was never answered.
    assert rows(SIZES) == [("reply", 0, 2, "tokenized"), ("prompt", 2, 0, "tokenized"), ("reply", 0, 2, "tokenized")]


def test_the_lower_bound_stays_out_of_the_logged_total(home, run):
    pi_session(home, None, 50, None, 0)
    run("sync")

    report = run("cost", "--by", "agent", "--json").json

    assert (report["totals"]["input_tokens"], report["totals"]["cost"]) == (50, {"microdollars": 250})
    bound = {"messages": 2, "input_tokens": 2, "output_tokens": 2, "basis": "tokenized", "is_approximate": False}
    bound |= {"unpriced_messages": 0, "cost": {"microdollars": 2 * 5 + 2 * 30}}
    assert report["not_logged"] == {"rows": [{"agent": "pi"} | bound], "totals": bound}
    assert "pi tokenized 2 2 2 <$0.01" in " ".join(run("cost", "--by", "agent").out.split())
    assert run("cost", "--since", "2026-07-02", "--json").json["not_logged"] == {"rows": [], "totals": None}


def test_usage_that_arrives_later_replaces_the_measure(home, rows):
    meta = write("vibe", home).with_name("meta.json")
    saved = meta.read_bytes()
    meta.unlink()
    assert rows("select count(*) from message_tokens") == [(6,)]

    meta.write_bytes(saved)
    assert rows("select (select count(*) from message_tokens), (select count(*) from messages)") == [(0, 6)]


def test_a_result_that_agentsview_did_not_keep_is_estimated_and_the_group_is_mixed(home, run, monkeypatch):
    monkeypatch.setattr(sync, "_MAX_REPORT_TEXT_BYTES", 100)
    with closing(sqlite3.connect(write("agentsview", home, story(turns=2)))) as database:
        database.executescript(f"""
            alter table tool_calls add result_content_length;
            update tool_calls set result_content = null, result_content_length = 4001, input_json = null;
            update messages set token_usage = '', content = '{WORDS}', thinking_text = '';
        """)

    assert "Run `workbench sync` to measure the text of 1 session" in run("cost").err
    assert run("cost", "--store", home, "--json").json["not_logged"]["totals"]["basis"] == "mixed"
    assert workbench.open().sql(SIZES).rows() == [
        ("prompt", 2, 0, "tokenized"),
        ("reply", 1001, 2, "estimated"),
        ("prompt", 2, 0, "tokenized"),
        ("reply", 0, 2, "tokenized"),
    ]
    assert run("cost").err == ""


def test_counts_are_cached_and_only_a_changed_session_is_counted_again(home, run, monkeypatch):
    for name in ("s1", "s2"):
        write("cursor", home, story(name))
    assert run("cost", "--agent", "cursor", "--json").json["not_logged"]["totals"]["messages"] == 12
    counted = []
    monkeypatch.setattr(unlogged, "measure", lambda *given: counted.append(given) or tokens.measure(*given))

    write("claude", home)
    assert workbench.open().sql("from message_tokens").height == 12
    assert counted == []
    write("cursor", home, story("s2", 4))
    assert workbench.open().sql("from message_tokens").height == 14
    assert len(counted) == 2 * 8  # The input and the output of each message.


OPENROUTER = {
    "data": [
        {
            "id": "acme/tern-1",
            "pricing": {"prompt": "0.000002", "completion": 0.00001, "input_cache_read": "0.0000005"},
        },
        {"id": "acme/free", "pricing": {"prompt": "0", "completion": "0"}},
        {"id": "acme/router", "pricing": {"prompt": "-1", "completion": "-1"}},
        {"id": "anthropic/claude-opus-4.8", "pricing": {"prompt": "0.0009", "completion": "0.0009"}},
        {"id": "one/disputed", "pricing": {"prompt": "0.000001", "completion": "0"}},
        {"id": "two/disputed", "pricing": {"prompt": "0.000002", "completion": "0"}},
        {"id": "broken", "pricing": {"prompt": "NaN", "completion": []}},
    ]
}


def test_an_imported_list_prices_only_what_nothing_else_does(home, tmp_path, run, rows):
    session = Claude()
    for model in ("Tern-1-high", "free", "router", "claude-opus-4-8", "disputed", "tern"):
        session.reply(model, tokens=(1000, 100, 1000, 1000), model=model)
    query = "select model, cost_usd, price_source[:15] from requests order by 1"
    assert [cost for _, cost, _ in rows(query, session)] == [None, Decimal("0.01425"), None, None, None, None]
    assert run("cost", "--json").json["totals"]["unpriced_requests"] == 5

    assert run("prices", "import", write_json(tmp_path / "models.json", OPENROUTER), "--json").json["models"] == 5

    assert rows(query) == [
        ("Tern-1-high", Decimal("0.0055"), "OpenRouter list"),  # At $2, $10, $0.50 and $2.
        ("claude-opus-4-8", Decimal("0.01425"), "genai-prices 0."),
        ("disputed", None, None),
        ("free", 0, "OpenRouter list"),
        ("router", None, None),
        ("tern", None, None),
    ]
    assert run("cost", "--json").json["totals"]["unpriced_requests"] == 3
    assert "(undated fallback)" in run("prices").out


def test_a_litellm_list_has_bands_and_an_override_beats_it(tmp_path, run, rows, configure):
    rates = {
        "input_cost_per_token": 1e-6,
        "output_cost_per_token": 2e-6,
        "input_cost_per_token_above_200k_tokens": 3e-6,
    }
    rates |= {"input_cost_per_token_above_200k_tokens_priority": 1, "cache_creation_input_token_cost_above_1hr": 9e-6}
    (path := tmp_path / "prices.json").write_text(
        json.dumps({"sample_spec": rates, "tern-1": rates}), encoding="utf-16"
    )
    session = (
        Claude()
        .reply("a", tokens=(200_000, 0, 0, 0), model="tern-1")
        .reply("b", tokens=(200_001, 0, 0, 0), model="tern-1")
    )

    assert "Imported 1 model from the LiteLLM list" in run("prices", "import", path).out

    assert rows("select cost_usd from requests order by 1", session) == [(Decimal("0.2"),), (Decimal("0.600003"),)]
    configure('[[prices]]\nmodel = "tern-1"\ninput = 0\noutput = 0')
    assert rows("select sum(cost_usd) from requests") == [(0,)]


def test_tracedecays_list_is_the_default_and_a_wrong_file_is_refused(home, tmp_path, run, monkeypatch):
    assert "There is no file" in run("prices", "import").err
    monkeypatch.setenv("TOKENSAVE_MODEL_PRICES_PATH", str(write_json(tmp_path / "cached.json", OPENROUTER)))
    assert run("prices", "import").status == 0

    for text, cause in [("a,b", "is not JSON"), ('{"a": 1}', "has no prices"), ("[1]", "has no prices")]:
        (tmp_path / "wrong.json").write_text(text)
        assert cause in run("prices", "import", tmp_path / "wrong.json").err
    assert run("prices", "--model", "tern-1").status == 0

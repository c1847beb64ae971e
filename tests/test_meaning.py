"""Search by meaning, with the real MiniLM and with an OpenAI-compatible endpoint."""

import json
import shlex
from datetime import timedelta

import numpy as np
import pytest
from conftest import PROJECT
from hypothesis import given
from hypothesis import strategies as st
from remembering import memory_store, sqlite
from stand_ins import Reply
from transcripts import START, Claude

import workbench
from workbench.search.fusion import fused
from workbench.search.semantic import index
from workbench.search.semantic.passages import CHARACTERS, MIN_CHARACTERS, passages_of

TOPICS = {
    "login": ("Users cannot sign in since the deploy", "The session cookie had expired, so authentication failed."),
    "access": ("Nobody can log on to their account", "Passwords were compared against the wrong hash."),
    "speed": ("The report query takes forty seconds", "An index on created_at makes PostgreSQL answer at once."),
    "paint": ("Make the button a darker blue", "I changed the stylesheet's colour, see frob_nicate42."),
}


@pytest.fixture
def topics(home):
    sessions = {
        name: Claude(name, START + timedelta(days=day), cwd=f"/code/{name}").user(prompt).reply(name, reply)
        for day, (name, (prompt, reply)) in enumerate(TOPICS.items())
    }
    for session in sessions.values():
        session.write(home)
    return sessions


@pytest.fixture
def remote(provider, run):
    assert run("provider", "use", "embedding", "own:text-embedding-3-small").status == 0
    provider.requests.clear()
    return provider


def found(run, *arguments):
    return [row["session_id"].removeprefix("claude:") for row in run("search", *arguments, "--json").json["rows"]]


def sent(provider):
    texts = [text for body in provider.requests for text in body["input"]]
    provider.requests.clear()
    return texts


def test_minilm_gives_the_similarities_that_its_makers_publish(minilm):
    """The figures of the quick start of sentence-transformers. Ours are of the quantized weights."""
    texts = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
    vectors = workbench.open().models.embedder().embed(texts)
    assert (vectors @ vectors.T)[np.triu_indices(3, 1)] == pytest.approx([0.6660, 0.1046, 0.1411], abs=0.03)


def test_meaning_finds_what_words_cannot_and_hybrid_keeps_an_identifier(topics, minilm, run):
    assert "`workbench embed` builds it" in run("search", "--semantic", "slow database").err
    assert run("embed").status == 0
    assert found(run, "slow database") == []
    assert [found(run, mode, "slow database")[0] for mode in ("--semantic", "--hybrid")] == ["speed"] * 2
    assert found(run, "--hybrid", "frob_nicate42")[0] == "paint"
    assert set(found(run, "--semantic", "slow database", "--project", "paint")) == {"paint"}
    assert set(found(run, "--hybrid", "slow database", "--until", "2026-07-02", "--tz", "UTC")) == {"login", "access"}
    assert run("sessions", "--like", "login", "--json").json["rows"][0]["session_id"] == "claude:access"


def test_on_real_transcripts_hybrid_finds_more_and_loses_no_identifier(samples, minilm, monkeypatch):
    monkeypatch.setenv("HOME", str(samples / "home"))
    (history := workbench.open()).meaning.build()
    questions = [json.loads(line) for line in (PROJECT / "benchmarks/questions.jsonl").read_text().splitlines()]
    words, hybrid = (
        {
            (one["kind"], one["question"])
            for one in questions
            if any(hit.message_id in one["answers"] for hit in history.search(one["question"], mode, limit=10).rows)
        }
        for mode in ("words", "hybrid")
    )
    assert len(hybrid) >= 1.3 * len(words) > 0
    assert [one for one in words - hybrid if one[0] == "identifier"] == []


def test_only_new_text_is_embedded_and_it_is_masked_and_billed(topics, remote, home, run, rows):
    run("embed")
    assert {text for pair in TOPICS.values() for text in pair} == set(sent(remote))
    assert (run("embed", "--json").json["embedded"], sent(remote)) == (0, [])
    topics["speed"].user("xxxxxxxx with password=Zq7Zq7Zq7").write(home)
    topics["paint"].fork("copy").write(home)

    assert found(run, "--semantic", "xxxx")[0] == "speed"
    assert sent(remote)[::2] == ["xxxxxxxx with password=[secret]", "xxxx"]  # An old passage goes with each.
    assert rows("select sum(input_tokens) from requests where model = 'text-embedding-3-small'") == [(130,)]


def test_an_index_that_was_cut_short_goes_on_where_it_was(topics, remote, run, monkeypatch):
    monkeypatch.setattr(index, "_SAVED_AT_ONCE", 3)
    remote.script = [Reply(), 400]
    assert run("embed").status == 1
    assert run("embed", "--json").json["embedded"] == 5
    assert len(found(run, "--semantic", "anything")) >= 8


def test_models_are_never_mixed_and_the_index_is_disposable(topics, minilm, provider, run, tmp_path):
    run("embed")
    run("provider", "use", "embedding", "own:letters")
    assert "another model" in run("search", "--semantic", "slow").err
    assert run("embed", "--json").json["embedded"] == 8
    assert len(list(tmp_path.rglob("semantic-*.sqlite"))) == 1
    before = found(run, "--semantic", "slow")
    for path in tmp_path.rglob("vectors-*"):
        path.write_bytes(path.read_bytes()[:-7])
    assert found(run, "--semantic", "slow") == before

    provider.script = [400]
    assert (run("embed", "--rebuild").status, found(run, "--semantic", "slow")) == (1, before)
    for provider.letters in ("zyxuoiea", "aeiou"):
        assert "--rebuild" in run("search", "--semantic", "slow").err
        assert (run("embed", "--rebuild").status, len(found(run, "--semantic", "slow"))) == (0, len(before))
    run("embed", "--delete")
    assert [*tmp_path.rglob("semantic-*.sqlite"), *tmp_path.rglob("vectors-*")] == []


def test_a_damaged_index_is_named_and_rebuilt(topics, remote, run, tmp_path):
    run("embed")
    next(tmp_path.rglob("semantic-*.sqlite")).write_bytes(b"damaged" * 1000)
    ran = run("search", "--semantic", "slow")
    assert (ran.status, "semantic-" in ran.err, run("sync").status) == (1, True, 0)
    assert (run("embed", "--rebuild").status, run("search", "--semantic", "slow").status) == (0, 0)


def test_paraphrases_are_offered_and_a_merge_is_only_suggested(home, minilm, provider, run):
    facts = ["Always run the test suite before you push", "Tests must be executed prior to pushing any commit"]
    store = memory_store(home, *facts, "The office plant needs water on Mondays")
    provider.script = [Reply("Run the tests before every push.")]
    (pair,) = run("memory", "paraphrases", "--suggest", "--json").json["rows"]
    assert ({pair["a_content"], pair["b_content"]}, pair["merged"]) == (set(facts), "Run the tests before every push.")
    provider.script = [Reply("Run the tests before every push.")]
    offered = run("memory", "paraphrases", "--suggest", "--store", store).out.partition("suggests: workbench ")[2]
    assert sqlite(store, "select count(*) from memory_facts") == [(3,)]
    assert shlex.split(offered.splitlines()[0])[-2:] == ["--store", str(store)]


def test_fusion_prefers_what_both_rankings_have():
    assert fused("abc", "cd") == ["c", "a", "b", "d"]  # 1/63 + 1/61, 1/61, and twice 1/62.


@given(st.lists(st.tuples(st.integers(1, 60), st.sampled_from([" ", "\n", ". ", "\n\n", " " * 900])), max_size=150))
def test_passages_are_bounded_and_leave_no_word_out(shapes):
    words = [f"{number}w".ljust(length, "x") for number, (length, _) in enumerate(shapes)]
    text = "".join(word + gap for word, (_, gap) in zip(words, shapes, strict=True))
    passages = list(passages_of(text))
    assert all(0 < len(one) <= CHARACTERS and one in text for one in passages)
    assert len(text.strip()) < MIN_CHARACTERS or all(any(word in one for one in passages) for word in words)


def test_a_session_whose_only_text_is_a_subagents_is_among_those_alike(topics, remote, home, run):
    Claude("parent", agent="helper").user("Users cannot sign in today").reply("h", TOPICS["login"][1]).write(home)
    run("embed")
    alike = workbench.open().meaning.alike("login", 4)
    assert {row["session_id"] for row in alike} == {"claude:parent", "claude:access", "claude:speed", "claude:paint"}
    assert run("session", "claude:parent").status == 0

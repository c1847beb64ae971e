"""Each provider's client against its stand-in, and one against a real server with a real model."""

import json
import time
from decimal import Decimal

import keyring
import pytest
from keyring.backend import KeyringBackend
from real_models import llama_server
from stand_ins import (
    CACHED,
    FRESH,
    KEY,
    WRITTEN,
    Anthropic,
    Gemini,
    OpenAI,
    OpenRouter,
    Reply,
    Responses,
    sql,
    standing_in,
)
from transcripts import Claude

import workbench
from workbench.assistant import Assistant, Listener
from workbench.config import ProviderSettings
from workbench.models.messages import Message
from workbench.models.providers import PRESETS, Provider, ProviderError

each_provider = pytest.mark.parametrize("provider", [OpenAI, Anthropic, Gemini], indirect=True)
each_api = pytest.mark.parametrize("provider", [OpenAI, Responses, OpenRouter, Anthropic, Gemini], indirect=True)
OWN_REQUESTS = (
    "select model, input_tokens, cache_read_tokens, output_tokens, cost_usd from requests where agent = 'workbench'"
)


class Hearing(Listener):
    def __init__(self):
        super().__init__()
        self.pieces = []

    def text(self, piece):
        self.pieces.append(piece)


@each_api
def test_a_tool_loop_streams_and_is_billed_like_any_agents_requests(provider, home, rows):
    Claude().user("Fix the login").reply("r").write(home)
    calls = [("sql", {"query": "select 6 * 7 as answer"}), ("search", {"q": "login"})]
    provider.script = [Reply("Let me look.", calls), sql("select nonsense"), Reply("It was claude:s1, naïvely.")]
    assistant, hearing = Assistant(workbench.open()), Hearing()

    talk = assistant.ask("When?", listener=hearing)

    assert "".join(hearing.pieces) == "Let me look.It was claude:s1, naïvely."
    assert len(hearing.pieces) > 6
    first, found, mistake = provider.results_in(provider.requests[2])
    assert json.loads(first)["rows"] == [{"answer": 42}]
    assert [row["session_id"] for row in json.loads(found)["rows"]] == ["claude:s1"]
    assert "nonsense" in mistake
    assert set(provider.keys) == {KEY}
    assert rows(OWN_REQUESTS) == [(provider.model, FRESH, CACHED, WRITTEN, Decimal(provider.dollars))] * 3
    assert [one.cost_usd for one in talk.messages if one.kind == "answer"] == [Decimal(provider.dollars)] * 3

    provider.script = [sql("select 1"), Reply("Again.")]
    assert assistant.ask("And then?", talk.conversation_id).messages[-1].text == "Again."
    assert len(provider.results_in(provider.requests[-1])) == 4


@each_provider
def test_discovery_reads_every_page_and_prices_what_it_knows(provider, run):
    listed = {row["model"]: row for row in run("provider", "models", "own", "--json").json["rows"]}
    assert sorted(listed) == sorted(provider.models)
    rates = {"openai": [2.5, 10], "anthropic": [1, 5], "gemini": [1.5, 9]}[provider.kind]
    assert [float(listed[provider.model][f"{side}_usd_per_mtok"]) for side in ("input", "output")] == rates
    assert listed["fifth"]["input_usd_per_mtok"] is None


@pytest.mark.parametrize("provider", [Responses], indirect=True)
def test_a_model_that_reasons_by_default_is_given_its_tools(provider, run, configure):
    configure(provider.config.replace("gpt-4o", "gpt-5.6"))
    provider.script = [sql("select 1"), Reply("One.")]
    assert run("ask", "Hello", "--json").json["answer"] == "One."
    assert "reasoning.encrypted_content" in provider.requests[0]["include"]


def test_each_preset_has_its_makers_api():
    apis = [Provider(name, PRESETS[name]).api for name in ("openai", "openrouter", "ollama")]
    assert apis == ["responses", "openrouter", "completions"]


def test_without_a_key_only_a_model_that_nobody_can_run_has_a_list_price(provider, run, configure, rows):
    keyless = provider.config.replace('key_variable = "STAND_IN_KEY"', "")
    provider.models, provider.script = ["deepseek-r1", "gpt-4o"], [Reply("There."), Reply("There.")]
    for model in provider.models:
        configure(keyless.replace("gpt-4o", model))
        assert run("ask", "Hello").status == 0
    costs = "select model, cost_usd from requests order by model"
    assert rows(costs) == [("deepseek-r1", None), ("gpt-4o", Decimal(provider.dollars))]
    listed = run("provider", "models", "own", "--json").json["rows"]
    assert [row["input_usd_per_mtok"] and float(row["input_usd_per_mtok"]) for row in listed] == [None, 2.5]
    configure(keyless + '[[prices]]\nmodel = "deepseek-r1"\ninput = 1\noutput = 5')
    assert rows(costs)[0] == ("deepseek-r1", Decimal("0.006"))


@pytest.mark.parametrize(
    ("name", "address", "model", "region"),
    [
        ("own", "https://gateway.example/v1", "deepseek-r1", "global"),
        ("own", "https://localhost/v1", "deepseek-r1", "local"),
        ("own", "http://gpu.example:8000/v1", "openai/gpt-oss-120b", "local"),
        ("own", "http://gpu.example:8000/v1", "qwen3-14b-claude-opus-distill", "local"),
        ("own", "http://gateway.example:4000/v1", "anthropic/claude-haiku-4-5", "global"),
        ("own", "http://localhost:4000/v1", "us.anthropic.claude-haiku-4-5-20251001-v1:0", "global"),
        ("own", "http://localhost:11434/v1", "gpt-3.5-turbo", "local"),
        ("llama-cpp", "http://localhost:8080/v1", "gpt-3.5-turbo", "local"),
    ],
)
def test_a_gateway_without_a_key_is_told_from_a_server_of_your_own(name, address, model, region):
    assert Provider(name, ProviderSettings(address)).region_for(model) == region


@pytest.mark.parametrize(("context", "status"), [(4096, 1), (64000, 0), (None, 0)])
def test_an_answer_to_what_ollama_has_cut_is_refused(context, status, provider, run, configure):
    configure(provider.config.replace("own", "ollama"))
    loaded = [{"name": "other:8b", "context_length": 2}, {"name": "gpt-4o:latest", "context_length": context}]
    provider.script, provider.loaded = [Reply("There.")], context and loaded
    ran = run("ask", "Why so dear? " * 1500, "--json")
    assert (ran.status, "4,096 tokens of context" in ran.err) == (status, bool(status))


def test_a_listing_without_end_is_refused(provider, run, monkeypatch):
    monkeypatch.setattr(provider, "page", lambda after: (["same"] * 4000, True))
    assert "without end" in run("provider", "models", "own").err


@each_provider
def test_a_rate_limit_is_waited_out_and_a_lasting_one_is_named(provider, run):
    provider.script = [429, Reply("There.")]
    assert run("ask", "Hello", "--json").json["answer"] == "There."
    provider.script = [429] * 3
    ran = run("ask", "Hello")
    assert (ran.status, provider.script) == (1, [])
    assert "answered 429. Its rate limit" in ran.err


@each_provider
def test_a_refused_key_is_not_tried_again_or_repeated(provider, run, tmp_path):
    provider.script = [401, 401]
    ran = run("ask", "Hello")
    assert (ran.status, provider.script, "Check its key" in ran.err) == (1, [401], True)
    assert KEY not in ran.err + run("conversation", "show", "last").out


@each_api
@pytest.mark.parametrize("fault", ["cut", "dropped", "stalled"])
def test_a_stream_that_breaks_off_is_no_answer_and_runs_no_call(provider, fault, run, configure, rows):
    configure(provider.config + "timeout_seconds = 1.5" * (fault == "stalled"))
    provider.script = [Reply("The total is 1", [("sql", {"query": "select 1"})], fault), Reply("Whole.")]
    ran = run("ask", "Total?")
    assert ran.status == 1
    assert ("did not answer within 1.5 s" if fault == "stalled" else "broke off") in ran.err
    kept = run("conversation", "show", "last", "--json").json["rows"]
    assert [row["kind"] for row in kept] == ["question", "notice"]
    assert len(rows(OWN_REQUESTS)) == (provider.kind != "openai")  # OpenAI gives the usage only at the end.
    assert run("ask", "Again", "--resume", "last", "--json").json["answer"] == "Whole."


@each_api
def test_an_answer_that_reaches_its_length_says_so(provider, run):
    provider.script = [Reply("So far", [("sql", {"query": "select 1"})], is_too_long=True)]
    ran = run("ask", "Hello")
    assert (ran.status, ran.out, "cut short" in ran.err, len(provider.requests)) == (1, "So far\n", True, 1)


def test_stopping_does_not_wait_for_the_provider(provider):
    class Impatient(Listener):
        def text(self, piece):
            self.stop.set()

    provider.script, start = [Reply("Thinking", fault="stalled")], time.monotonic()
    assert Assistant(workbench.open()).ask("Hello", listener=Impatient()).messages[-1].text == "Stopped."
    assert time.monotonic() - start < 50


@pytest.mark.parametrize("kind", [OpenAI, Anthropic, Gemini])
def test_set_up_saves_only_what_has_answered_and_sends_no_other_key(kind, run, tmp_path, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GEMINI_API_KEY", "GOOGLE_API_KEY"):
        monkeypatch.setenv(name, "for-the-real-one")
    monkeypatch.setenv("OPENAI_ORG_ID", "for-the-real-one")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Gateway: for-the-real-one\nAuthorization: for-the-real-one")
    with standing_in(kind()) as provider:
        adding = ["provider", "add", provider.kind, "--url", provider.url, "--chat", provider.model]
        provider.script = [403]
        assert (run(*adding).status, (tmp_path / "workbench/config.toml").exists()) == (1, False)
        provider.script = [Reply("ready"), 404]
        assert run(*adding).status == 0
        assert run("provider", "use", "chat", f"{provider.kind}:missing").status == 1
        assert [row["chat"] for row in run("provider", "list", "--json").json["rows"]] == [provider.model]
        assert "for-the-real-one" not in provider.headers
        assert run("provider", "remove", provider.kind).status == 0
        assert "No model is set up" in run("ask", "Hello").err


def test_a_key_comes_from_the_keyring_and_is_in_no_file(provider, run, tmp_path, monkeypatch):
    class InMemory(KeyringBackend):
        priority, kept = 1, {}

        def get_password(self, *place):
            return self.kept.get(place)

        def set_password(self, service, user, password):
            self.kept[service, user] = password

        def delete_password(self, *place):
            del self.kept[place]

    monkeypatch.delenv("STAND_IN_KEY")
    assert "Set STAND_IN_KEY" in run("provider", "test").err + run("provider", "test").out
    monkeypatch.setattr(keyring.core, "_keyring_backend", InMemory())
    workbench.open().models.provider("own").store_key("kept-in-the-ring")
    provider.script = [Reply("ready")]
    assert (run("provider", "test").status, provider.keys) == (0, ["kept-in-the-ring"])
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"kept-in-the-ring" in path.read_bytes()]
    with monkeypatch.context() as broken:
        broken.setattr(provider, "page", lambda after: (["same"] * 4000, True))
        with pytest.raises(ProviderError):
            workbench.open().models.add("own", provider.url, key="mistyped")
    assert list(InMemory.kept.values()) == ["kept-in-the-ring"]
    run("provider", "remove", "own")
    assert InMemory.kept == {}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["olama"], "ollama"),
        (["own", "--url", "127.0.0.1:1"], "must be an address"),
        (["own", "--url", "http://127.0.0.1:1", "--key-variable", "sk-abc"], "and not the key"),
        (["own", "--url", "http://[::1/v1"], "must be an address"),
        (["own", "--url", "http://127.0.0.1:99999"], "must be an address"),
        (["a.b", "--url", "http://127.0.0.1:1"], "only letters"),
    ],
)
def test_a_mistake_in_set_up_is_named(arguments, cause, run):
    ran = run("provider", "add", *arguments)
    assert (ran.status, cause in ran.err) == (2, True), ran.err


def test_a_real_model_behind_llama_cpp_is_found_and_streams(run, rows):
    with llama_server() as url:
        assert run("provider", "add", "local", "--url", url, "--chat", "smol").status == 0
        assert [row["model"] for row in run("provider", "models", "local", "--json").json["rows"]] == ["smol"]
        history, pieces = workbench.open(), []
        asked = [Message("question", "What is the capital of France?")]
        reply = history.models.chat().reply("test", "Be brief.", asked, left_usd=Decimal(1), on_text=pieces.append)
        assert ("Paris" in reply.text, "".join(pieces) == reply.text, len(pieces) > 2) == (True, True, True)
        assert "Rome" in run("ask", "What is the capital of Italy?", "--json").json["answer"]
    assert [(row[0], row[3] > 0, row[4]) for row in rows(OWN_REQUESTS)] == [("smol", True, None)] * 3
    assert "cannot be reached" in run("ask", "Hello").err

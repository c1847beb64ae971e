import json
import threading
from datetime import UTC, datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from genai_prices import Usage, calc_price
from hypothesis import given, settings
from hypothesis import strategies as st
from transcripts import Claude, Codex

import workbench

COST = "select cost_usd from requests order by requested_at"


def request(model, time="2026-07-01", tokens=(1000, 100, 0, 0), name="m1", **usage):
    start = datetime.fromisoformat(time).replace(tzinfo=UTC) - timedelta(seconds=1)
    return Claude(name, start).reply(name, tokens=tokens, model=model, usage=usage)


HOUR = {"cache_creation": {"ephemeral_1h_input_tokens": 20_000}}


@pytest.mark.parametrize(
    ("session", "usd"),
    [
        (request("claude-opus-4-8", tokens=(1000, 100, 30_000, 30_000), **HOUR), "0.285"),
        (request("claude-opus-4-8", speed="fast"), "0.015"),
        (request("claude-opus-4-7", speed="fast"), "0.045"),
        (request("claude-opus-4-8", server_tool_use={"web_search_requests": 3}), "0.0375"),
        (request("claude-opus-4-8", inference_geo="us", server_tool_use={"web_search_requests": 1}), "0.01825"),
        (request("claude-opus-4-5", inference_geo="us"), "0.0075"),
        (request("claude-opus-4-6", "2026-03-12", (1000, 100, 299_000, 0)), "0.31275"),
        (request("claude-opus-4-6", "2026-03-13", (1000, 100, 299_000, 0)), "0.157"),
        (request("claude-sonnet-4-20250514", tokens=(1000, 100, 199_000, 0)), "0.0642"),
        (request("claude-sonnet-4-20250514", tokens=(1000, 100, 199_001, 0)), "0.127651"),
        (request("gpt-5.5", tokens=(2000, 100, 270_000, 0)), "0.148"),
        (request("gpt-5.5", tokens=(2001, 100, 270_000, 0)), "0.29451"),
        (request("gpt-5.5", "2026-06-01", speed="fast"), "0.02"),
        (request("gpt-5.6-sol", "2026-08-20T23:59:59", (1000, 0, 0, 0)), "0.005"),
        (request("gpt-5.6-sol", "2026-08-21T00:00:00", (1000, 0, 0, 0)), "0.004"),
        (request("claude-haiku-4.5", tokens=(10, 35, 0, 12_602)), "0.015938"),  # A half rounds up.
        (request("claude-haiku-4.5", tokens=(0, 0, 25, 0)), "0.000003"),
    ],
)
def test_published_rates(session, usd, rows):
    assert rows(COST, session) == [(Decimal(usd),)]


@pytest.mark.parametrize(
    ("model", "input_rate"),
    [
        ("GPT-5.5", 5),
        ("gpt-5-mini", Decimal("0.25")),
        ("anthropic/claude-sonnet-4.5", 3),
        ("claude-opus-4-8[1m]", 5),
        ("gpt-5.3-codex-high", Decimal("1.75")),
        ("gpt-5.4 (High)", Decimal("2.5")),
        ("claude-4.6-sonnet-thinking", 3),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", Decimal("3.3")),
        *(
            (unknown, None)
            for unknown in (
                "opus",
                "claude-opus-4-9",
                "claude-opus-4-10",
                "gpt-5.3-codex-spark",
                "codex-auto-review",
                "it's",
            )
        ),
    ],
)
def test_model_ids_match_exactly_or_not_at_all(model, input_rate, rows):
    assert rows("select cost_usd * 1000 from requests", request(model, tokens=(1000, 0, 0, 0))) == [(input_rate,)]


MODELS = [
    "claude-opus-4-1", "claude-opus-4-6", "claude-opus-5", "claude-sonnet-4-5", "claude-sonnet-4-6", "claude-haiku-4-5",
    "gpt-5-codex", "gpt-5.4", "gpt-5.6-sol", "gpt-5.6-luna", "o3", "gemini-2.5-pro", "deepseek-chat",
    "deepseek-reasoner",
]  # fmt: skip
REQUESTS = st.tuples(
    st.sampled_from(MODELS),
    st.datetimes(datetime(2025, 1, 1), datetime(2027, 6, 1)),  # noqa: DTZ001
    st.tuples(st.integers(1, 150_000), *[st.integers(0, 150_000)] * 3),
)


@settings(max_examples=8)
@given(requests=st.lists(REQUESTS, min_size=40, max_size=40))
def test_sql_agrees_with_the_catalogues_own_calculator(requests, tmp_path_factory):
    store, expected = tmp_path_factory.mktemp("priced"), []
    for index, (model, time, tokens) in enumerate(requests):
        request(model, time.isoformat(), tokens, f"m{index:02}").write(store)
        fresh, output, read, written = tokens
        usage = Usage(
            input_tokens=fresh + read + written,
            output_tokens=output,
            cache_read_tokens=read,
            cache_write_tokens=written,
        )
        price = calc_price(usage, model, genai_request_timestamp=time.replace(tzinfo=UTC)).total_price
        expected.append(price.quantize(Decimal("0.000001"), ROUND_HALF_UP))

    history = workbench.open(stores=[store])

    assert history.sql("select cost_usd from requests order by request_id")["cost_usd"].to_list() == expected
    assert history.cost(by=["month", "model"])["cost_usd"].sum() == sum(expected)


def test_an_unpriced_model_is_listed_and_never_zero(home, run):
    request("mystery").write(home), request("claude-opus-4-8", name="m2").write(home)

    report = run("cost", "--by", "model", "--json").json

    assert [(row["model"], row["cost"], row["unpriced_requests"]) for row in report["rows"]] == [
        ("claude-opus-4-8", {"microdollars": 7500}, 0),
        ("mystery", None, 1),
    ]
    assert (report["totals"]["cost"], report["totals"]["unpriced_requests"]) == ({"microdollars": 7500}, 1)
    assert [(row["model"], row["input_tokens"]) for row in report["unpriced"]] == [("mystery", 1000)]
    assert "mystery (1 request)" in run("cost").out


def test_a_tier_with_no_known_rate_is_priced_as_standard_and_says_so(rows, run):
    thread = Codex().add("event_msg", type="thread_settings_applied", thread_settings={"service_tier": "ultrafast"})
    assert rows(COST, thread.turn("a").count(1000, 0, 100)) == [(Decimal("0.008"),)]
    assert "no ultrafast rate is known: gpt-5.5" in run("cost").out


def test_overrides_hold_for_their_dates_and_correct_history(configure, rows):
    days = ["2026-06-30T23:59:59", "2026-07-01", "2026-07-31T23:59:59", "2026-08-01"]
    sessions = [
        request("claude-opus-4-8[1m]", day, (1000, 100, 1000, 0), f"m{index}") for index, day in enumerate(days)
    ]
    assert rows("select sum(cost_usd) from spend", *sessions) == [(Decimal("0.032"),)]

    configure(
        '[[prices]]\nmodel = "Claude-Opus-4-8"\ninput = 1\noutput = 2.5\n'
        'valid_from = 2026-07-01\nvalid_to = "2026-07-31"'
    )

    assert rows(COST) == [(Decimal(usd),) for usd in ("0.008", "0.00225", "0.00225", "0.008")]
    assert rows("select sum(cost_usd) from spend") == [(Decimal("0.0205"),)]


def test_overrides_price_an_unknown_model_with_bands_and_tiers(configure, rows, run):
    rule = '[[prices]]\nmodel = "local"\noutput = 0\n'
    configure(f'{rule}input = 0\n{rule}input = 2\nabove_context = 1000\n{rule}input = 7\ntier = "fast"')
    small, large = request("local"), request("local", "2026-07-02", (2000, 1, 0, 0), "m2")
    fast = request("local", "2026-07-03", name="m3", speed="fast")

    assert rows(COST, small, large, fast) == [(Decimal(0),), (Decimal("0.004"),), (Decimal("0.007"),)]
    assert {row["source"] for row in run("prices", "--json").json["rows"]} == {"config.toml"}


def test_a_display_currency_changes_text_and_not_json(home, configure, run):
    request("claude-opus-4-8", tokens=(200_000_000, 0, 0, 0)).write(home)
    configure('\ufeff[Currency]\r\ncode = "eur"\r\nper-usd = 1.2345\r\n')
    assert "€1,234.50" in run("cost").out
    assert run("cost", "--json").json["totals"]["cost"] == {"microdollars": 1_000_000_000}


def test_prices_shows_each_rate_and_its_source(run):
    lines = [" ".join(line.split()) for line in run("prices", "--model", "claude-sonnet-4-20250514").out.splitlines()]
    assert lines[2:4] == [
        "claude-sonnet-4-20250514 up to 200,000 3 15 0.3 3.75 6 genai-prices 0.4.2",
        "claude-sonnet-4-20250514 over 200,000 6 22.5 0.6 7.5 12 Workbench overlay",
    ]


@pytest.fixture
def price_server():
    model = {"id": "novel-1", "match": {"equals": "novel-1"}, "prices": {"input_mtok": 2, "output_mtok": 10}}
    provider = {"id": "novel", "name": "Novel", "api_pattern": "none", "model_match": {"starts_with": "novel"}}
    bodies = {"/good": json.dumps([provider | {"models": [model]}]).encode(), "/portal": b"<html>Sign in</html>"}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in bodies else 404)
            self.end_headers()
            self.wfile.write(bodies.get(self.path, b""))

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_an_update_prices_new_models_and_a_bad_one_changes_nothing(price_server, rows, run):
    assert rows(COST, request("novel-1"), request("claude-opus-4-8", "2026-07-02", name="m2"))[0] == (None,)

    assert run("prices", "update", "--url", f"{price_server}/good").status == 0
    for bad in ("portal", "missing"):
        ran = run("prices", "update", "--url", f"{price_server}/{bad}")
        assert (ran.status, ran.err.count("\n")) == (1, 1)

    assert rows(COST) == [(Decimal("0.003"),), (Decimal("0.0075"),)]
    assert "fetched" in rows("select source from prices where model = 'novel-1'")[0][0]

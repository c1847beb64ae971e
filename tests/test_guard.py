"""The mask, and the function that runs SQL from a page."""

import json
import re
from itertools import product

import pytest
from conftest import enter_home
from hypothesis import given, settings
from hypothesis import strategies as st
from transcripts import Claude

import workbench
from workbench import masking
from workbench.masking import mask_sql
from workbench.sqltext import literal
from workbench.tables.guard import Guard, Limits

BODY = "Zq7" * 12  # Secrets are assembled here, so that no scanner takes this file for a leak.
KEY = f"sk-ant-api03-{BODY}"
PEM = "-----BEGIN RSA " + f"PRIVATE KEY-----\n{BODY}\n{BODY}\n-----END RSA PRIVATE KEY-----"
SECRETS = {
    KEY: "[secret]",
    "password=Summer2024": "password=[secret]",
    "db_password: Sup3r$ecret.99": "db_password: [secret]",
    "POSTGRES_PASSWORD: postgrespass": "POSTGRES_PASSWORD: [secret]",
    'DB_PASSWORD="correct horse battery"': 'DB_PASSWORD="[secret]"',
    "OPENAI_KEY=abcdefgh": "OPENAI_KEY=[secret]",
    "curl -s -u admin:hunter2": "curl -s -u admin:[secret]",
    "token=abcd1234efgh.5678ijklmnop": "token=[secret]",
    f"ghp_{BODY}": "[secret]",
    "AKIA" + "Z7" * 8: "[secret]",
    f"xoxb-12-{BODY}": "[secret]",
    f"eyJ{BODY}.eyJ{BODY}.{BODY}": "[secret]",
    PEM: "[secret]",
    f"postgres://app:{BODY}@db/shop": "postgres://app:[secret]@db/shop",
    f"Authorization: Bearer {BODY}": "Authorization: Bearer [secret]",
    f"export DB_PASSWORD={BODY}": "export DB_PASSWORD=[secret]",
    f'"api_key": "{BODY}"': '"api_key": "[secret]"',
    f"aws_secret_access_key = {BODY}": "aws_secret_access_key = [secret]",
    f"MAX_TOKEN=200000 API_KEY={BODY} USE_TOKEN=false,": "MAX_TOKEN=200000 API_KEY=[secret] USE_TOKEN=false,",
    'curl -H "token: $TOKEN" -u admin:hunter2': 'curl -H "token: $TOKEN" -u admin:[secret]',
    "postgres://user:password@123@db/shop": "postgres://user:[secret]@db/shop",
}
# Each is close to something harmless. The secret is between the bars.
LOOKALIKES = [
    "DB_PASSWORD=|12345678|", "password: |1234|", "PIN=|4821|", '"pin": "|4821|"', "The PIN is |4821|.",
    "TOKEN=|482913|", "ADMIN_TOKEN=|482913|", "SUPER_TOKEN=|482913|", "MAX_PASSWORD=|200000|",
    "MAX_TOKEN=|4829130571634829|", "MAX_TOKEN=|200000,PASSWORD=hunter2|", "--password |123456|",
    'password="|true love 99|"', "PASSWORD=|none,really1|", "PASSWORD=|Summer(2024)|", "PASSWORD=|summer(2024)|",
    "PASSWORD=|john.smith|", "PASSWORD=|changeme|", "PASSWORD=|password|", "PASSWORD=|your-mom-1234|",
    'secret: "|$uperSecret1|"', "SECRET_KEY=|super_secret_key|", f"COSMOS_PRIMARY_KEY=|{BODY}==|",
    f'secret = "|/{BODY}/{BODY}|"', 'password="|a token=true b|"', f"API_KEY=|sk-ant-{'x' * 20}|",
    "mysql://root:|password|@db", "PASSWORD=|john.smith(1985)|", "PASSWORD=|superSecret(12)!|",
    "DB_PASSWORD=|xkTfw(ab[9Kq#2mZ|", "PASSWORD=|yourmonkey|", 'SECRET_KEY="|replace-this-monkey|"',
    "POSTGRES_PASSWORD: |example_password|", "JWT_SECRET=|MY_SUPER_SECRET_TOKEN|", "JWT_SECRET=|this.is.secret|",
    "PASSWORD=|data.monkey|", "AZURE_STORAGE_KEY=|mysecretstoragekey|", "ENCRYPTION_PRIMARY_KEY=|open-sesame|",
    "CONFIG_KEY=|hunter22|", "MYSQL_PWD=|/xqk/a8Lm2Qz|", 'pwd="|/x9K/a8Lm2Qz|"', 'password="|string`s123|"',
    "password: |1234!abc|", "{'password': |12345678|}", f'const API_KEY: string = "|{BODY}|";',
    'password: str = "|open sesame|"', 'PASSWORD=os.getenv("DB_PASSWORD", "|hunter2|")',
    f"SECRET_KEY=os.environ.get('SECRET_KEY', '|{BODY}|')",
]  # fmt: skip
HARMLESS = [
    "task-management-system-for-teams", "input_tokens=12345678", "token = tokens[index]", "API_KEY=$OTHER_KEY",
    "password = request.password", "http://localhost:8080/a@b", "the bearer of bad news", "max_token: 100000000",
    "token: u32", "PWD=/code/app", 'input("Password: ") + "x"', "MAX_TOKEN=200000", "LLM_MAX_OUTPUT_TOKEN: 128_000",
    '"input_cost_per_token": "0.000003"', "costPerToken = 1.5e-06", "The longest password is 1024 bytes", "LED_PIN=13",
    "pin = 2024.1", '{"password": 123456}', "USE_TOKEN=disabled", "f(NEEDS_PASSWORD=False)", '"password": "true"',
    "API_KEY: undefined,", 'API_KEY=os.environ["KEY"]', "API_KEY: process.env.API_KEY,", "TOKEN=settings.GITHUB_TOKEN",
    "PASSWORD=get_password()", "secret = base64.b64decode(raw[6:])", '"api_key": "${OPENAI_API_KEY}"',
    'api_key="OPENAI_API_KEY"', "set TOKEN=%GH_TOKEN%", 'token: "${{secrets.TOKEN}}"',
    "postgres://app:${DB_PASSWORD}@db/shop", 'f"https://me:{token}@host"', "API_KEY: string;",
    "TOKEN: Optional[str] = None", "secret: Uint8Array", "PASSWORD: SecretStr", "API_KEY=your-api-key-here",
    "export API_KEY=sk-ant-...", '"token": "<your-token>"', 'password: "********"', "TOKEN=[secret]",
    'eos_token="<|endoftext|>"', "Bearer YOUR_ACCESS_TOKEN", "postgres://user:password@localhost/db",
    'PRIMARY_KEY = "customer_id"', "SORT_KEY=createdAt", "SSH_KEY=~/.ssh/id_rsa", 'PWD="/code/app"',
    "the --token option", "TOKEN=secrets.token_hex(32)", "PASSWORD=read_file(path).strip()", "TOKEN=this.authToken",
    "TOKEN=get_token(user, scope)", 'os.getenv("API_KEY", "your-api-key")', 'api_key: str = "YOUR_API_KEY"',
    'def log_in(password: str, mode="plain")', 'USER_CACHE_KEY = "users:v2"',
]  # fmt: skip


def with_a_secret(home):
    session = Claude().user(f"{'x' * 140} {KEY}").reply("m1", {"type": "thinking", "thinking": KEY})
    session.call("m2", "Write", {"file_path": f"/{KEY}", "content": f"a\n{KEY}"}, KEY).write(home)
    return workbench.open()


@pytest.fixture
def history(home):
    return with_a_secret(home)


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """The same for tests that only ask, so that they share the guard's process."""
    with pytest.MonkeyPatch.context() as patch:
        return with_a_secret(enter_home(patch, tmp_path_factory.mktemp("guarded")))


@pytest.fixture(scope="module")
def mask():
    import duckdb

    connection = duckdb.connect()
    connection.execute(f"create macro mask(text) as {mask_sql('text')}")
    return lambda texts: connection.execute(f"select [mask(one) for one in {literal(texts)}]").fetchone()[0]


def test_secrets_are_masked_in_text_and_in_json_that_stays_valid(mask):
    cases = list(product(["", "a ", "\n", "\t(", "é="], SECRETS, ["", "\n", " b"]))
    texts, masked = list(map("".join, cases)), [before + SECRETS[secret] + after for before, secret, after in cases]
    assert mask(texts) == masking.masked(texts) == masked
    in_json = mask([json.dumps({"content": text}) for text in texts])
    assert list(map(json.loads, in_json)) == [{"content": text} for text in masked]


def test_ordinary_text_is_left_alone_and_is_no_secret_to_rotate(mask, home):
    texts = [*HARMLESS, "\n".join(HARMLESS), json.dumps("\n".join(HARMLESS))]
    assert mask(texts) == masking.masked(texts) == texts
    Claude().user(texts[-2]).user(f"{texts[-2]}\n{KEY}").write(home)
    assert workbench.open().sql("select kind from secrets").rows() == [("Anthropic, OpenAI or OpenRouter key",)]


def test_a_secret_that_looks_harmless_is_masked(mask):
    texts = [one.replace("|", "") for one in LOOKALIKES]
    assert mask(texts) == masking.masked(texts) == [re.sub(r"\|.*\|", "[secret]", one) for one in LOOKALIKES]


def test_only_reveal_reaches_raw_text_and_leaves_no_copy(history, run):
    assert BODY in run("sql", "--reveal", "select text, title from messages, sessions").out
    revealing = workbench.open(reveal=True)
    for table in ("messages", "tool_calls", "file_edits", "sessions"):
        assert "Zq7" in str(revealing.sql(f"from {table}").rows())
        for frame in (workbench.open().sql(f"from {table}"), revealing.guarded_sql(f"from {table}").frame):
            assert "Zq7" not in str(frame.rows())


@pytest.mark.parametrize(
    "query",
    [
        "select substr(text, 150) from messages where text like '%Zq7%'",
        "select output from tool_calls where reverse(output) like '%7qZ%'",
        "select input ->> 'content' from tool_calls where contains(hex(input), hex('Zq7'))",
        "select 1 from (unpivot (select columns(*)::text from messages) on *) where value like '%Zq7%'",
    ],
)
def test_a_query_cannot_cut_its_way_round_the_mask(query, guarded):
    assert guarded.guarded_sql(query).frame.is_empty()


def test_an_error_does_not_quote_raw_text(guarded):
    with pytest.raises(workbench.WorkbenchError, match=r"\[secret\]"):
        guarded.guarded_sql("select output::int from tool_calls")


@pytest.mark.parametrize(
    "query",
    [
        "from read_text('{file}')",
        "from '{file}'",
        "from read_parquet('{segment}')",
        "select (select max(text) from '{segment}')",
        "from requests, lateral (from glob('*'))",
        'with "{segment}" as (from "{segment}") from "{segment}"',
        "describe '{segment}'",
        "summarize archived.parts",
        "from archived.parts",
        "from memory.staging.unique_parts",
        "from (with parts as (select 1) from parts), parts",
        "from (with duckdb_views as (select 1) select 1), duckdb_views",
        "from (with history as (select 1) select 1), history",
        "from query('from archived.parts')",
        "from query_table('archived.parts')",
        "from histogram(archived.parts, text)",
        "select json_serialize_plan('from archived.parts')",
        "select current_setting('allowed_directories')",
        "show all tables",
        "copy (select 1) to '{segment}'",
        "select 1; copy (select 1) to '{segment}'",
        "explain analyze copy (select 1) to '{segment}'",
        "create or replace macro staging.mask(text) as text",
        "attach '{file}'",
        "set enable_external_access = true",
        "install httpfs",
        "pragma database_list",
        "select 'infinity'::date",
        "select 1; select 2",
        "",
        "select " + "abs(" * 5000 + "1" + ")" * 5000,
    ],
    ids=lambda query: query[:60],
)
def test_the_guard_refuses(query, guarded, tmp_path):
    (file := tmp_path / "private.csv").write_text("note\nhidden")
    segment = next((guarded.catalog.folder / "segments/parts").iterdir())
    before = segment.read_bytes()
    guarded.guarded_sql("from messages")

    with pytest.raises(workbench.UsageError):
        guarded.guarded_sql(query.format(file=file, segment=segment))

    assert segment.read_bytes() == before


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("with recent as (from Requests) select count(*) from recent; -- all", [(2,)]),
        ("select sum(x)::int from range(4) as t(x)", [(6,)]),
        ("select column_name from (describe prices) limit 1", [("model",)]),
        ("select 1 as a, 2 as a", [(1, 2)]),
        ("select ended_at - started_at, [interval 1 day] from sessions", [("00:00:02", "[1 day]")]),
    ],
)
def test_the_guard_runs_ordinary_queries(query, expected, guarded):
    assert guarded.guarded_sql(query).frame.rows() == guarded.sql(query).rows() == expected


def test_the_guard_sees_segments_that_came_after_it_was_locked(history, home):
    history.guarded_sql("from spend")
    Claude("s2").reply("m3").write(home)
    history.sync()
    assert history.guarded_sql("select sum(requests)::int from spend").frame.item() == 3


def test_the_guard_stops_at_its_limits_and_goes_on_working(history):
    guard = Guard(history.database, Limits(seconds=1.5, memory_mb=100, rows=5, result_mb=1))
    for query, cause in [
        ("select count(*) from range(10000000000000)", "stopped after"),
        ("select len(list(md5(range::text))) from range(100000000)", "needs over 100 MB"),
        ("select repeat('x', 500000) from range(5)", "over 1 MB"),
    ]:
        with pytest.raises(workbench.WorkbenchError, match=cause):
            guard.select(query)
        guard.limits = Limits(memory_mb=100, rows=5, result_mb=1)  # On a busy machine, the time would run out first.
    result = guard.select("from range(1000000000000)")
    assert (result.frame.height, result.is_truncated) == (5, True)


@pytest.mark.parametrize("name", masking.KINDS)
@settings(max_examples=15)
@given(st.data())
def test_every_match_has_a_sign_of_its_kind(name, data):
    text = data.draw(
        st.from_regex(
            re.compile(masking.KINDS[name].pattern, re.ASCII), fullmatch=True, alphabet=st.characters(codec="ascii")
        )
    )
    assert any(sign in text.lower() for sign in masking.KINDS[name].signs.split())

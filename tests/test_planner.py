"""What is planned for deletion, and what only for review."""

import json
import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from remembering import deletes, instructions, memory_store

import workbench
from workbench.memory import is_same_statement

SAME = [
    ("Use pnpm for installs", "use pnpm for installs."),
    ("Use  pnpm\tfor installs ", "Use\u00a0pnpm for installs"),
    ("**Always** rebase first", "Always rebase first"),
    ("Rebase *before* you push", "Rebase before you push"),
    ("Name the branch “main”", 'Name the branch "main".'),
    ("Name the remote 'origin'", 'Name the remote "origin"'),
    ("Keep coverage above 80%", "Keep coverage above 80%."),
    ("However, the disk quota is low", "however, the disk quota is low"),
    ("Never log passwords", "Never log passwords."),
    ("Don’t skip the hooks", "don't skip the hooks"),
    ("Run `make test` first", "run `make test` first."),
    ("Never deploy on Fridays!", "Never deploy on Fridays"),
    ("Our release is a tag, with notes", "Our release is a tag with notes"),
    ("Caf\u00e9 menus are cached", "Cafe\u0301 menus are cached"),
    ("Используем poetry для сборки.", "используем poetry для сборки"),
    ("使用 pnpm 安装依赖。", "使用pnpm安装依赖"),
    ("तैनाती से पहले परीक्षण चलाएँ।", "तैनाती से पहले परीक्षण चलाएँ"),
    ("Η βάση είναι Postgres.", "Η βάση είναι Postgres"),
]
DIFFERENT = [
    # Numbers, signs and units
    ("Retry 3 times", "Retry 5 times"), ("The limit is 1.5 GB", "The limit is 15 GB"),
    ("The limit is 1,500 rows", "The limit is 1.500 rows"), ("The offset is -5", "The offset is 5"),
    ("Cap it at 5%", "Cap it at 5"), ("It costs $5", "It costs €5"), ("Allow 10 Mb", "Allow 10 MB"),
    ("Wait .5 seconds", "Wait 5 seconds"), ("Use ports 1, 2", "Use ports 1,2"), ("Use ids 1 2", "Use ids 12"),
    ("The bound is 10²", "The bound is 102"), ("There are 5! orders", "There are 5 orders"),
    ("The number of orders is 5!", "The number of orders is 5"),
    ("The number of orders is n!", "The number of orders is n"),
    ("Pin it to ^1.2", "Pin it to ~1.2"), ("Keep it < 10", "Keep it <= 10"), ("最多重试三次", "最多重试五次"),
    # Code
    ("Write it in C++", "Write it in C"), ("Write it in C#", "Write it in C"), ("Run git add .", "Run git add"),
    ("Run cd ..", "Run cd ."), ("Pass -v", "Pass -V"), ("Pass -f", "Pass --f"), ("Ignore .env", "Ignore env"),
    ("Run rm -rf /tmp/x", "Run rm -rf / tmp/x"), ("Ignore build/", "Ignore build"), ("Check a != b", "Check a = b"),
    ("Define __init__ first", "Define init first"), ("Ignore *test* files", "Ignore test files"),
    ("Name it _private_", "Name it private"), ("Accept **kwargs", "Accept kwargs"), ("Match src/**", "Match src/*"),
    ("Set PATH first", "Set path first"), ("PATH is set first", "Path is set first"), ("Foo = 1", "foo = 1"),
    ("A is the default", "a is the default"), ("Call `Run()`", "Call `run()`"), ("Call run()", "Call run"),
    ("In models we call save!", "In models we call save"),
    ("The Rails seed must persist!", "The Rails seed must persist"),
    ("Mark ids as String!", "Mark ids as String"), ("Use the type int?", "Use the type int"),
    ("Run echo '$HOME'", 'Run echo "$HOME"'), ("Run echo `date`", 'Run echo "date"'),
    ("SELECT 'name' FROM t", 'SELECT "name" FROM t'), ("Never use `any` type", "Never use any type"),
    ('Join with ", "', 'Join with ","'), ('Indent with "  "', 'Indent with " "'),
    ("Run go test ./...", "Run go test ./"),
    ("Resolve db.example.com.", "Resolve db.example.com"), ("if a:\n  b()\nc()", "if a:\n  b()\n  c()"),
    # Rules about form
    ("Write strings as 'text'", 'Write strings as "text"'), ("Quote names like 'this'", 'Quote names like "this"'),
    ("End each message with done.", "End each message with done"),
    ("The password is open sesame!", "The password is open sesame"),
    ("Warnings are in bold like **this**", "Warnings are in bold like this"),
    # Sense
    ("No, deploy on Friday", "No deploy on Friday"), ("Don't stop, retry", "Don't, stop retry"),
    ("Retry reads, and writes that are safe", "Retry reads and writes that are safe"),
    ("Do not merge, and deploy", "Do not merge and deploy"), ("Is the cache shared?", "Is the cache shared"),
    ("Use yarn", "~~Use yarn~~"), ("[x] Rotate the keys", "[ ] Rotate the keys"),
    ("✅ Force pushes", "❌ Force pushes"),
    ("A → B", "A ← B"), ("Tell us first", "Tell US first"), ("Re-sign the lease", "Resign the lease"),
    ("It is now here", "It is nowhere"), ("The users' files", "The user's files"), ("We'll test it", "Well test it"),
    ("A few tests fail", "Few tests fail"), ("Use plan A", "Use plan"),
    ("It keeps the last backup set", "It keeps last backup set"),
    ("The gateway calls the ledger", "The ledger calls the gateway"), ("Use uv", "Use uv except on the kiosk"),
    ("It is very very slow", "It is very slow"), ("Tests may fail...", "Tests may fail"),
    ("Delete users, without a backup", "Delete users without a backup"),
    ("Stop editing configs, and restart the server", "Stop editing configs and restart the server"),
    ("The script deletes the test databases", "The script deletes test databases"),
    ("Set it to `null`", 'Set it to "null"'), ("In Erlang the reply is 'ok'", 'In Erlang the reply is "ok"'),
    ('Replace “ with " in posts', 'Replace " with “ in posts'), ("The separator is »", "The separator is «"),
    ("The id field should be ID!", "The id field should be ID"), ("To leave it hit wq!", "To leave it hit wq"),
    ("The target is mail.example.info.", "The target is mail.example.info"),
    ("Match files named **test**", "Match files named test"),
    ("Handler is exported from the package", "handler is exported from the package"),
    ("Logger wraps logger", "logger wraps logger"), ("Mm is the unit", "mm is the unit"),
    ("Metric names start with app.", "Metric names start with app"),
    # Other scripts
    ("Пароль от базы данных qwerty!", "Пароль от базы данных qwerty"), ("排列数是n！", "排列数是n"),
    ("运行 rm -rf 备份 old", "运行 rm -rf 备份old"),
    ("Sí se despliega", "Si se despliega"), ("Die Maße stimmen", "Die Masse stimmen"), ("Все готово", "Всё готово"),
    ("Казнить, нельзя помиловать", "Казнить нельзя, помиловать"), ("可以部署", "不可以部署"),
    ("不，要部署", "不要部署"),
    ("कम करो", "काम करो"), ("ไม่ใช้", "ไม่ใช่"), ("아버지가 방에", "아버지 가방에"), ("Use apple", "Use \u0430pple"),
    ("!!!", "???"), ("👍", "👎"),
]  # fmt: skip


@pytest.mark.parametrize(("a", "b"), SAME)
def test_the_same_statement(a, b):
    assert is_same_statement(a, b)


@pytest.mark.parametrize(("a", "b"), DIFFERENT)
def test_not_provably_the_same(a, b):
    assert not is_same_statement(a, b)


def test_in_a_store_only_the_same_statements_are_deleted(home):
    texts = list(dict.fromkeys(text for pair in SAME[2:] + DIFFERENT for text in pair))
    memory_store(home, *texts)
    planned = {frozenset(texts[fact_id - 1] for fact_id in pair) for pair in deletes(plan())}
    named = {text for pair in SAME for text in pair}
    assert set().union(*planned) == named & set(texts)


PIECES = [*"aAbé19-+.,!?*_`'\"“”= \t\n/\\不。", "**", "the ", "not ", "tracks ", "with ", "word ", "Use "]


@settings(max_examples=2000)
@given(st.lists(st.sampled_from(PIECES), max_size=14), st.integers(0, 14), st.sampled_from(["", *PIECES]))
def test_one_change_to_a_word_digit_or_sign_is_never_the_same(pieces, place, other):
    def substance(text):
        text = unicodedata.normalize("NFC", text).strip().replace("the ", "")
        return re.sub(r"""[\s.,!。*_`'"“”]""", "", text[:1].lower() + text[1:])

    a, b = "".join(pieces), "".join([*pieces[:place], other, *pieces[place + 1 :]])
    assert not is_same_statement(a, b) or substance(a).lower() == substance(b).lower()


def plan():
    return workbench.open().memory.plan()


def test_the_more_trusted_then_the_more_used_then_the_older_is_kept(home):
    memory_store(
        home,
        "Pin versions", ("Pin versions.", {"trust_score": 0.9}), ("pin versions", {"retrieval_count": 50}),
        "Tag releases", ("Tag releases.", {"access_count": 2}),
        ("Sign commits", {"created_at": 9}), ("Sign commits.", {"created_at": 5}),
    )  # fmt: skip
    assert sorted(deletes(plan())) == [(1, 2), (3, 2), (4, 5), (6, 7)]


@pytest.mark.parametrize(
    "other", [{"category": "tool"}, {"tags": '["staging"]'}, {"entities": ["Kiosk"]}, {"metadata": '{"until": "May"}'}]
)
def test_the_same_words_about_something_else_are_only_reviewed(other, home):
    memory_store(home, ("Backups are off", {"tags": '["prod"]'}), ("Backups are off.", {"tags": '["prod"]'} | other))
    made = plan()
    assert (made.actions, [match.reason for match in made.review]) == ([], ["same"])


@pytest.mark.parametrize(
    ("a", "b", "reason"),
    [
        ("Logs are kept for 7 days", "Logs are kept for nine days", "number"),
        ("Tracing is enabled in staging", "Tracing is disabled in staging", "negation"),
        ("周五可以部署到生产环境", "周五不可以部署到生产环境", "negation"),
        ("Alerts go to the payments team", "Alerts go to the platform team", "name"),
        ("Copy staging to production", "Copy production to staging", "order"),
        ("Workers poll schedulers", "Schedulers poll workers", "order"),
        ("On Fridays, freeze all releases", "Freeze all releases on Fridays", "wording"),
        ("Cache the search results", "Cache the search results per tenant", "detail"),
        ("Alert when load > 5", "Alert when load < 5", "sign"),
        ("The offset is -5", "The offset is 5", "sign"),
        ("Uploads may be 5 MB", "Uploads may be 5 Mb", "sign"),
        ("The ratio is 1,5", "The ratio is 1.5", "number"),
        ("금요일에 배포한다", "금요일에 배포하지 않는다", "negation"),
        ("金曜日にデプロイする", "金曜日にデプロイしない", "negation"),
    ],
)
def test_a_near_match_says_how_it_differs(a, b, reason, home):
    memory_store(home, a, b, "Something else entirely")
    assert [(match.a_id, match.b_id, match.reason) for match in plan().review] == [(1, 2, reason)]


def test_a_family_is_one_entry_and_hides_no_contradiction(home):
    facts = [f"The service svc{number} is deployed to its own cluster" for number in range(300)]
    memory_store(home, *facts, "The service svc7 is not deployed to its own cluster")
    first, *others = plan().review
    assert (first.a_id, first.b_id, first.reason) == (8, 301, "negation")
    assert len(others) <= 2
    assert max(len(match.family) for match in others) >= 300


def test_many_values_for_one_setting_are_flagged(home):
    memory_store(home, *(f"The request timeout is {seconds} seconds" for seconds in (10, 30, 60, 90)))
    made = plan()
    assert [(match.reason, match.family) for match in made.review] == [("number", [1, 2, 3, 4])]
    assert [one.kind for one in made.hygiene_candidates] == ["contradicting"]


def test_facts_with_different_tags_do_not_meet_through_one_with_none(home):
    memory_store(
        home, "The port is 80", ("The port is 80.", {"tags": '["staging"]'}), ("the port is 80", {"tags": '["prod"]'})
    )
    assert deletes(plan()) == [(2, 1)]


def test_matches_across_stores_files_and_headings_are_only_shown(home, tmp_path):
    memory_store(home, "Pin versions", "The request timeout is 30 seconds")
    instructions(home / ".claude", "# A\n- Pin versions\n# B\n- Pin versions\n# A\n- Pin versions\n")
    instructions(tmp_path, "The request timeout is 60 seconds", "AGENTS.md")
    made = plan()
    assert (made.actions, made.review) == ([], [])
    assert [match.reason for match in made.across] == ["same", "same", "same", "number"]


@pytest.mark.parametrize(
    "text",
    [
        "1. Run the tests\n2. Build\n3. Run the tests\n",
        "- Linux\n  - Pin it\n- macOS\n  - Pin it\n",
        "On Linux:\n\n- Pin it\n\nOn macOS:\n\n- Pin it\n",
        "**Linux**\n\nPin it.\n\n**macOS**\n\nPin it.\n",
        "Then run this\n```\na\n```\nThen run this\n```\nb\n```\n",
        "- Check it\n  - twice\n- Check it\n  - by hand\n",
        "```\n- Pin it\n- Pin it\n```\n",
        "> Restart it\n\nRestart it\n",
        "Linux\n=====\n- Pin it\n\nmacOS\n=====\n- Pin it\n",
        "May I push to dev?\n\nYes, you may.\n\nMay I push to staging?\n\nYes, you may.\n",
        "- Frontend:\n- Pin versions\n- Backend:\n- Pin versions\n",
        "**Frontend** (web)\n\nPin all versions.\n\nBackend\n\nPin all versions.\n",
        "- Name: api\n- Port: 8080\n- Name: worker\n- Port: 8080\n",
        "- Run the tests\n- Bump the version\n- Run the tests\n- Publish\n",
        "- Linux\n - Pin versions\n- macOS\n - Pin versions\n",
        "<good_example>\n- Pin versions\n- Tag it\n</good_example>\n<bad_example>\n- Pin versions\n",
        "Do this:\n\nRestart it\n\nNever do this:\n\nRestart it\n",
    ],
)
def test_a_repeat_whose_place_gives_it_its_sense_stays(text, tmp_path):
    instructions(tmp_path, text)
    assert plan().actions == []


def test_markdown_is_found_where_agents_read_it(home, tmp_path):
    text = "---\nglobs: '*.py'\n---\n# Style\n\nA first\nparagraph.\n\n"
    text += "## Git\n\n* An item\n  + A `nested` one\n\n```\ncode\n```\n"
    places = [
        instructions(home, text, name)
        for name in (".claude/CLAUDE.md", ".claude/projects/-a/memory/git.md", ".codex/AGENTS.md", ".gemini/GEMINI.md")
    ] + [instructions(tmp_path, text, name) for name in ("AGENTS.md", ".cursor/rules/a/style.mdc", ".cursorrules")]
    for ignored in ("README.md", "rules/chess.md", "node_modules/a/AGENTS.md"):
        instructions(tmp_path, text, ignored)

    facts = workbench.open().sql("select file, line, heading, content, entities from facts order by all").rows()

    lines = [(6, "Style", "A first paragraph.", []), (11, "Style › Git", "An item", [])]
    lines.append((12, "Style › Git", "A `nested` one", ["nested"]))
    assert facts == [(str(path), *line) for path in sorted(places, key=str) for line in lines]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        str.rstrip,
        lambda text: text.replace(" ", "\xa0"),
    ],
)
def test_markdown_as_editors_save_it(saved, tmp_path):
    instructions(tmp_path, saved("# Git\n- Pin versions\n- Tag releases\n- Pin versions.\n"))
    assert deletes(plan()) == [(4, 2)]


def test_a_file_that_is_not_utf8_is_named_and_the_others_are_read(home, tmp_path, run):
    memory_store(home, "Pin versions")
    (tmp_path / "CLAUDE.md").write_bytes("- Café".encode("utf-16"))
    for command in (["memory", "plan"], ["sql", "select count(*) as facts from facts"]):
        ran = run(*command, "--json")
        assert (ran.json.get("facts") or ran.json["rows"][0]["facts"]) == 1
        assert "CLAUDE.md: not UTF-8" in ran.err


def test_golemcores_items_count_once_and_pair_only_in_their_scope(home, run):
    def item(key, content, scope="global"):
        return json.dumps({"id": key, "layer": "SEMANTIC", "type": "DECISION", "content": content, "scope": scope})

    lines = [
        item("a", "Old"),
        item("a", "Pin versions"),
        "{torn",
        item("b", "Pin versions."),
        item("c", "pin versions", "task:1"),
    ]
    path = instructions(home, "\n".join(lines), ".golemcore/workspace/memory/items/semantic.jsonl")

    assert deletes(plan()) == [("b", "a")]
    ran = run("memory", "apply", "--yes")
    assert (ran.status, "only read" in ran.out, path.read_text()) == (1, True, "\n".join(lines))


@pytest.mark.parametrize(
    "text",
    [
        "Set DB_PASSWORD=Zq7Zq7Zq7", 'Log in with "password": "Zq7Zq7Zq7"', "Connect to postgres://app:Zq7Zq7Zq7@db/x",
        "DB password: `Zq7Zq7Zq7`", "**Password:** Zq7Zq7Zq7",
        "The password for the staging database is Zq7Zq7Zq7", "The API key is `Zq7Zq7Zq7Zq7Zq7Zq7Zq7Zq7`",
    ],
)  # fmt: skip
def test_a_secret_is_flagged_and_shown_nowhere(text, home, tmp_path, run):
    memory_store(home, (text, {"entities": ["Zq7Zq7Zq7"]}), f"{text} too")
    instructions(tmp_path, f"```\n{text}\n```\n")
    commands = ["memory plan", "memory similar --threshold=0", "sql from/**/facts", "sql from/**/entities"]

    outputs = [run(*command.split(), "--json").out for command in commands]

    assert [one["kind"] for one in json.loads(outputs[0])["hygiene_candidates"]] == ["secret"] * 3
    assert "Zq7" not in "".join(outputs) + (tmp_path / "workbench/memory/plan.json").read_text()

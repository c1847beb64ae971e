"""`workbench import`, and readers from other packages."""

import base64
import io
import json
import os
import shutil
import subprocess
import sys
import tracemalloc
import zipfile
from datetime import timedelta

import pytest
from agent_fixtures.exports import chatgpt, claude_ai
from conftest import PROJECT
from hypothesis import given
from hypothesis import strategies as st
from stories import START, story, write

import workbench
from workbench.readers.exports import splitting

PNG = b"\x89PNG\r\n\x1a\n and so on"


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content if isinstance(content, bytes) else json.dumps(content))
    return buffer.getvalue()


@pytest.fixture
def export(tmp_path):
    def make(files, name="export.zip"):
        (tmp_path / name).write_bytes(zipped(files))
        return tmp_path / name

    return make


def test_a_chatgpt_export_with_branches_hidden_messages_and_images(export, run, rows):
    chat = chatgpt(story(turns=1)) | {"title": "Fares"}
    nodes = chat["mapping"]
    pointer = {"content_type": "image_asset_pointer", "asset_pointer": "file-service://file-Abc1"}
    nodes["s1t1-0"]["message"]["content"]["parts"] += [pointer, pointer | {"asset_pointer": "sediment://file_lost"}]
    nodes["s1t1-1"]["message"]["create_time"] = None
    nodes["abandoned"] = {"parent": "s1t1-0", "message": nodes["s1t1-4"]["message"]}
    hidden = {
        "author": {"role": "system"},
        "content": {"parts": ["x"]},
        "metadata": {"is_visually_hidden_from_conversation": True},
    }
    nodes["root"]["message"] = hidden
    path = export(
        {
            "conversations-000.json": [chat],
            "conversations-001.json": [chatgpt(story("s2"))],
            "user-1/file-Abc1-map.png": PNG,
        }
    )

    assert run("import", path).out == f"Imported {path}: 2 sessions of chatgpt, 2 of them new.\n"
    path.unlink()

    assert rows("select title, is_second_hand from sessions where session_id = 'chatgpt:s1'") == [("Fares", False)]
    assert rows(
        "select role, right(text, 16), thinking from messages where session_id = 'chatgpt:s1' order by ordinal"
    ) == [
        ("user", "[image]\n\n[image]", None),
        ("assistant", "Reply 1", "Thought 1"),
    ]
    assert rows("select name, input, output from tool_calls where session_id = 'chatgpt:s1'") == [
        ("python", "print(fares)", "Result 1")
    ]
    assert rows(
        "select ordinal, name, media_type, content from images join messages using (message_id) order by name"
    ) == [
        (1, "file-Abc1-map.png", "image/png", PNG),
        (1, None, None, None),
    ]
    run("session", "chatgpt:s1", "--out", out := path.with_suffix(".html"))
    assert f'<img src="data:image/png;base64,{base64.b64encode(PNG).decode()}"' in out.read_text(encoding="utf-8")


def test_a_claude_export_within_a_zip_with_attachments_and_images(export, run, rows):
    chat = claude_ai(story(turns=1))
    prompt, reply = chat["chat_messages"]
    prompt["attachments"] = [{"file_name": "fares.csv", "extracted_content": "a,b"}]
    prompt["files"] = [{"file_name": "map.JPG"}]
    reply["content"] += [
        {"type": "token_budget"},
        {"type": "image", "source": {"data": base64.b64encode(PNG).decode()}},
    ]
    del reply["content"][2]["id"], reply["content"][3]["tool_use_id"]

    assert run("import", export({"conversations-000.zip": zipped({"conversations.json": [chat]})})).status == 0

    assert rows("select right(text, 26) from messages order by ordinal") == [
        ("\n\n[image]\n\n[fares.csv]\na,b",),
        ("Reply 1\n\n[image]",),
    ]
    assert rows("select name, output, is_error from tool_calls") == [("Edit", "Result 1", False)]
    assert rows("select media_type, size_bytes from images order by 1") == [
        ("image/jpeg", None),
        ("image/png", len(PNG)),
    ]


@pytest.mark.parametrize("order", [1, -1])
def test_the_newest_export_wins_in_either_order_and_a_repeat_adds_nothing(order, export, run, rows):
    old, new = claude_ai(story(turns=1)) | {"name": "Old"}, claude_ai(story(turns=2)) | {"name": "New"}
    new["chat_messages"][0]["text"] = "Edited"
    paths = [
        export({"conversations.json": [old, claude_ai(story("only-old", 1, START - timedelta(1)))]}, "old.zip"),
        export({"conversations.json": [new]}),
    ]
    for path in paths[::order]:
        run("import", path)
    size = workbench.open().catalog.size()

    os.utime(paths[1])
    assert run("import", paths[1], "--json").json["new_sessions"] == 0

    assert workbench.open().catalog.size() == size
    assert rows("select title from sessions where session_id = 'claude-ai:s1'") == [("New",)]
    assert rows("select count(*), count(*) filter (text = 'Edited') from messages") == [(6, 1)]


def test_an_imported_store_stays_and_counts_once_beside_the_live_one(home, tmp_path, run, rows):
    shutil.copy(write("hermes", home, story(turns=2)), copy := tmp_path / "backup")
    write("hermes", home)
    assert rows("select sum(output_tokens) from requests") == [(60,)]

    assert run("import", copy, "--json").json["sessions"] == 1
    copy.unlink()
    shutil.rmtree(home / ".hermes")

    assert rows("select sum(output_tokens), (select count(*) from messages) from requests") == [(60, 6)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zipped({"notes.txt": b"x"}), "holds no transcript, store or chat export"),
        (zipped({"conversations.json": [claude_ai(story())]})[:-30], "damaged"),
        (
            zipped({"conversations.json": json.dumps([claude_ai(story())]).encode()[:-9]}),
            "conversation 1 of conversations.json is cut short",
        ),
        (zipped({"conversations.json": b"[" + b" " * 2**27 + b"]"}), "unpacks to over 200 times its size"),
        (zipped({"conversations.json": b'[{"mapping": ' + b"[" * 9999}), "nested too deeply"),
    ],
    ids=["other zip", "cut zip", "cut JSON", "expands", "nested"],
)
def test_a_bad_export_is_refused_with_its_cause(content, cause, tmp_path, run):
    (path := tmp_path / "export.zip").write_bytes(content)

    ran = run("import", path)

    assert ran.status
    assert f"{path}: " in ran.err
    assert cause in ran.err


def test_the_zip_of_openais_privacy_portal(export, run, rows):
    inner = zipped({"conversations-000.json": [chatgpt(story())]})
    assert run("import", export({"User Online Activity/Conversations__a1-chatgpt-0001.zip": inner})).status == 0
    assert rows("select count(*) from messages") == [(6,)]


def test_an_import_cannot_go_to_a_disposable_archive(export, run):
    assert run("import", export({"conversations.json": []}), "--demo").status == 2


def test_an_export_is_streamed():
    text = json.dumps(claude_ai(story(turns=50))).encode()
    file = io.BytesIO(b"[" + b",".join([text] * 2500) + b"]")
    tracemalloc.start()

    count = sum(1 for _ in splitting.objects_in(file, ""))

    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 2500
    assert peak < len(text) * 2500 / 2


@given(
    st.lists(st.dictionaries(st.text(max_size=5), st.text(max_size=30) | st.integers(), max_size=3)),
    st.sampled_from([None, 1]),
)
def test_splitting_gives_back_each_object_wherever_the_pieces_end(objects, indent):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(splitting, "_PIECE_CHARACTERS", 7)
        file = io.BytesIO(json.dumps(objects, indent=indent, ensure_ascii=False).encode())
        assert [json.loads(text) for text, _ in splitting.objects_in(file, "")] == objects


def test_the_documented_plugin_adds_a_reader_and_a_broken_one_stops_nothing(home, tmp_path):
    write("claude", home)
    guide = (PROJECT / "docs/adding-a-reader.md").read_text()
    (site := tmp_path / "site").mkdir()
    (site / "tern_reader.py").write_text(guide.split("```python\n")[1].partition("```")[0])
    (info := site / "tern_reader-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: tern-reader\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[workbench.readers]\ntern = tern_reader:Tern\nlost = missing:Reader\n")
    (home / ".tern/logs").mkdir(parents=True)
    (home / ".tern/logs/a.jsonl").write_text(guide.split("```json\n")[1].partition("```")[0])

    ran = subprocess.run(
        [
            sys.executable,
            "-m",
            "workbench",
            "sql",
            "--csv",
            "select agent, title, requests from sessions order by 1 desc",
        ],
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )

    assert ran.stdout.splitlines()[1] == "tern,Fix the fares,1"
    assert ran.stdout.splitlines()[2].startswith("claude,")
    assert "missing:Reader: cannot be loaded" in ran.stderr


def test_a_regenerated_answer_replaces_the_one_in_an_earlier_export(export, run, rows):
    old, new = chatgpt(story(turns=1)), chatgpt(story(turns=1))
    again = {"author": {"role": "assistant"}, "content": {"parts": ["Better"]}}
    new["mapping"]["again"] = {"parent": "s1t1-3", "message": again}
    new |= {"current_node": "again", "update_time": old["update_time"] + 60}

    for name, chat in [("old.zip", old), ("new.zip", new)]:
        run("import", export({"conversations.json": [chat]}, name))

    assert rows("select text from messages where role = 'assistant'") == [("Better",)]
    assert run("cost").err == ""

"""Paths and neighbours against a plain search, and the files that agents touch."""

from itertools import pairwise

import polars as pl
import pytest
from conftest import notebook_page
from demo_memory import new_store
from hypothesis import given
from hypothesis import strategies as st
from transcripts import Claude

import workbench
from workbench.codegraph import CodeGraph

NAMES = list("abcdefghijkl")


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11), st.sampled_from(["calls", "uses"])), max_size=25))
def test_paths_are_shortest_and_each_edge_is_seen_from_both_ends(edges):
    schema = {"source": pl.Int32, "target": pl.Int32, "kind": pl.String}
    graph = CodeGraph(
        pl.DataFrame({"symbol_id": NAMES}), pl.DataFrame(edges, schema, orient="row").with_columns(line=pl.lit(1))
    )
    links = {(NAMES[a], NAMES[b]) for source, target, _ in edges for a, b in ((source, target), (target, source))}
    hops, frontier = {"a": 0}, {"a"}
    while frontier := {b for a, b in links if a in frontier} - hops.keys():
        hops |= dict.fromkeys(frontier, max(hops.values()) + 1)

    for name in NAMES:
        if (path := graph.path("a", name)) is None:
            assert name not in hops
        else:
            steps = path["symbol_id"].to_list()
            assert (steps[0], steps[-1], len(steps) - 1) == ("a", name, hops[name])
            assert set(pairwise(steps)) <= links
    assert sorted(graph.callers("a")["symbol_id"]) == sorted(
        NAMES[a] for a, b, kind in edges if (b, kind) == (0, "calls")
    )
    assert sorted(graph.callees("a")["symbol_id"]) == sorted(
        NAMES[b] for a, b, kind in edges if (a, kind) == (0, "calls")
    )


@pytest.fixture
def project(tmp_path):
    """`main` calls `parse` twice, and both files have a `helper`."""
    with new_store(tmp_path / "shop/.tracedecay/tracedecay.db") as store:
        for name, path in (("main", "src/a.py"), ("parse", "src/b.rs"), ("helper", "src/a.py"), ("helper", "src/b.rs")):
            row = f"f:{name}@{path}", name, f"{path}::{name}", path
            store.execute("insert into nodes values (?, 'function', ?, ?, ?, 0, 9, null)", row)
        for target, line in (("f:parse@src/b.rs", 1), ("f:parse@src/b.rs", 2), ("f:gone", 3)):
            store.execute("insert into edges values ('f:main@src/a.py', ?, 'calls', ?)", (target, line))
    return tmp_path / "shop"


def test_a_symbol_goes_by_its_id_or_its_one_name(project):
    graph = workbench.open(path=project).code_graph()
    assert graph.callers("parse").select("name", "line").rows() == [("main", 2), ("main", 3)]
    assert graph.path("src/a.py::helper", "main") is None
    with pytest.raises(workbench.UsageError, match="2 symbols are named"):
        graph.callers("helper")


def test_reads_and_edits_count_for_their_own_project_only(project, home, monkeypatch):
    def work(session, folder, *calls):
        transcript = Claude(session, cwd=str(folder)).user("Go")
        for number, (name, arguments) in enumerate(calls):
            transcript.call(f"{session}{number}", name, arguments)
        transcript.write(home)

    edit = {"file_path": f"{project}/src/b.rs", "old_string": "a", "new_string": "b"}
    shell = "cat > src/a.py; sed -n '1,20p' src/b.rs && head -n 5 ./src/b.rs | grep x src/a.py"
    work("here", project, ("Read", {"file_path": f"{project}/src/a.py"}), ("Edit", edit), ("Bash", {"command": shell}))
    work("below", project / "src", ("Bash", {"command": "cat a.py"}))
    work("tree", tree := project / ".claude/worktrees/fix", ("Read", {"file_path": f"{tree}/src/a.py"}))
    work("other", "/code/blog", ("Read", {"file_path": "/code/blog/src/a.py"}))
    monkeypatch.chdir(project)

    touched = notebook_page("code-graph").panels["Files that agents touch"].frame

    assert touched.select("path", "reads", "edits").rows() == [("src/a.py", 3, 0), ("src/b.rs", 2, 1)]

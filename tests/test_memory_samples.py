"""The sample memory stores, against their labels and the figures that were worked out apart from Workbench."""

import json
from collections import Counter

import numpy as np
import pytest
from conftest import contents, notebook_page, recorded
from remembering import sqlite

import workbench
from workbench import memory
from workbench.memory import hrr

STORES = {
    "v14": ("tracedecay/v14", "tracedecay.db"),
    "v18": ("tracedecay/v18", "tracedecay.db"),
    "v40": ("tracedecay/v40", "tracedecay.db"),
    "hermes": ("hermes", "memory_store.db"),
}
RISKY = ("number", "negation", "superseded", "swapped", "other_subject", "subset")


@pytest.fixture
def store(sample_store):
    return lambda name: sample_store(STORES[name][0]) / STORES[name][1]


@pytest.mark.parametrize("name", ["v14", "hermes"])
def test_the_plan_by_the_labels(name, store, run):
    before = contents((path := store(name)).parent)
    labels = recorded("hermes/labels.json")
    planted = {frozenset((pair["older"], pair["newer"])): pair["label"] for pair in labels["pairs"]}

    plan = run("memory", "plan", "--store", path, "--json").json

    deleted = [frozenset((action["fact_id"], action["duplicate_of"])) for action in plan["actions"]]
    reviewed = {frozenset((match["a_id"], match["b_id"])): match["reason"] for match in plan["review"]}
    assert [planted.get(pair) for pair in deleted] == ["duplicate"] * 5
    assert {pair for pair, label in planted.items() if label == "duplicate"} <= {*deleted, *reviewed}
    assert sum(planted.get(pair) in RISKY for pair in reviewed) >= 19
    assert len(plan["review"]) <= 80
    for label, reason in {"number": "number", "negation": "negation", "swapped": "order"}.items():
        assert {reviewed[pair] for pair in planted if planted[pair] == label} == {reason}
    flagged = Counter((one["kind"], labels["facts"][str(one["fact_id"])]) for one in plan["hygiene_candidates"])
    assert {label: count for (kind, label), count in flagged.items() if kind in ("secret", "transient")} == {
        "secret": 2,
        "secret_missed": 1,
        "transient": 4,
    }
    assert flagged["superseded", "superseded"] == 4
    assert not any(secret in json.dumps(plan) for secret in ("sk-test-0", "real-password", "placeholderplace"))
    assert contents(path.parent) == before


@pytest.mark.parametrize("name", ["v14", "v18"])
def test_tracedecays_similarities_and_projection(name, store, run):
    path, want = store(name), recorded("tracedecay/expected.json")[f"memory_{name}"]

    every = run("memory", "similar", "--store", path, "--threshold=-1", "--stored-only", "--json").json

    scores = {frozenset((row["a_id"], row["b_id"])): row["similarity"] for row in every["rows"]}
    assert (every["count"], len(scores)) == (want["vectored"], want["cosine"]["pairs"])
    assert [min(scores.values()), np.mean(list(scores.values()))] == pytest.approx(
        [want["cosine"]["min"], want["cosine"]["mean"]], abs=1e-6
    )
    for pair in want["planted_pairs"]:
        assert scores[frozenset((pair["older"], pair["newer"]))] == pytest.approx(pair["cosine"], abs=1e-6)
    # tracedecay sees only ASCII words, so to it two equal Chinese facts are merely related.
    alike = [row for row in every["rows"] if row["similarity"] >= 0.85]
    assert {row["classification"] for row in alike if not row["a_content"].isascii()} <= {"likely_duplicate"}
    classes = Counter(row["classification"] if row["a_content"].isascii() else "related" for row in alike)
    assert classes == want["cosine"]["classes_at_least_085"]

    rows = sqlite(path, "select fact_id, hrr_vector from memory_facts where hrr_vector is not null")
    points, explained = memory.project([hrr.from_blob(blob, "real") for _, blob in rows])
    assert explained == pytest.approx(want["pca"]["variance_share"], abs=1e-4)
    theirs = np.array([want["pca"]["points"][str(fact_id)] for fact_id, _ in rows])
    assert np.abs(points / np.abs(points).max()) == pytest.approx(np.abs(theirs), abs=0.02)


def test_hermess_similarities(store):
    path, want = store("hermes"), recorded("hermes/expected.json")["memory_store"]
    rows = workbench.open(stores=path).memory.similar(-1).rows

    scores = {frozenset((row.a_id, row.b_id)): row.similarity for row in rows}
    assert {least: sum(row.similarity >= float(least) for row in rows) for least in want["similarity"]["at_least"]} == (
        want["similarity"]["at_least"]
    )
    assert np.mean(list(scores.values())) == pytest.approx(want["similarity"]["mean"], abs=1e-8)
    for pair in want["planted_pairs"]:
        assert scores[frozenset((pair["older"], pair["newer"]))] == pytest.approx(pair["similarity"], abs=1e-7)


@pytest.mark.parametrize("name", ["v14", "hermes"])
def test_encoding_a_fact_gives_the_vector_that_its_store_has(name, store):
    (loaded,) = workbench.open(stores=store(name)).memory.stores(with_vectors=True)
    encode = memory.hermes_vector if name == "hermes" else memory.tracedecay_vector
    for fact, vector in zip(loaded.facts, loaded.stored, strict=True):
        if fact.has_vector:
            difference = np.exp(1j * encode(fact.content, fact.entity_names)) - np.exp(1j * vector)
            assert np.abs(difference).max() <= (1e-9 if name == "hermes" else 0)


@pytest.mark.parametrize("name", ["v14", "v18"])
def test_tracedecays_overview(name, store):
    want = recorded("tracedecay/expected.json")[f"memory_{name}"]

    panels = notebook_page("memory", store(name)).panels

    figures = panels["figures"].frame.row(0, named=True)
    assert (figures["facts"], figures["entities"]) == (want["facts"], want["entities"])
    assert panels["Banks"].frame.height == want["banks"]
    assert {str(tenth): count for tenth, count in panels["Trust"].frame.rows()} == want["trust_histogram"]
    coverage = panels["Categories and HRR coverage"].frame.select("category", "facts", "vectors", "status")
    assert {category: rest for category, *rest in coverage.rows()} == want["coverage"]
    assert panels["Growth"].frame["total"].max() <= want["facts"]


def test_hermess_overview(store):
    want = recorded("hermes/expected.json")["memory_store"]

    panels = notebook_page("memory", store("hermes")).panels

    assert panels["figures"].frame.select("facts", "entities").row(0) == (want["facts"], want["linked_entities"])
    assert panels["Entities"].frame["facts"].sum() == want["links"]
    assert dict(panels["Banks"].frame.select("bank", "facts").rows()) == want["bank_fact_counts"]
    coverage = panels["Categories and HRR coverage"].frame
    assert dict(coverage.select("category", "facts").rows()) == want["categories"]
    assert coverage.filter(status="stale_bank")["category"].to_list() == ["general"]


def test_the_newest_generation_is_encoded_here_and_never_written(store, run):
    before = contents((path := store("v40")).parent)
    history = workbench.open(stores=path)
    fact_id = history.sql("select min(fact_id) from facts").item()

    assert history.memory.similar().facts == history.memory.map().frame.height == 21
    ran = run("memory", "delete", fact_id, "--store", path, "--yes")
    assert (ran.status, "user_version 40" in ran.out) == (1, True)
    assert contents(path.parent) == before
    assert "outside SQLite" in notebook_page("code-graph", path).panels["header"].html(is_live=False)


def test_the_code_graphs_figures(store):
    want = recorded("tracedecay/expected.json")["graph"]

    page = notebook_page("code-graph", store("v14"))

    assert page.panels["figures"].frame.select("symbols", "edges", "files").row(0) == tuple(want["totals"].values())
    assert dict(page.sql("select kind, count(*) from selected group by 1").rows()) == want["nodes_by_kind"]
    assert dict(page.panels["Kinds of edge"].frame.rows()) == want["edges_by_kind"]
    assert (
        list(map(list, page.panels["Hubs"].frame.select("symbol", "degree").head(3).rows())) == want["top3_id_degree"]
    )
    assert [page.graph.neighbours(symbol).height for symbol, _ in want["top3_id_degree"]] == [53, 17, 11]
    for start, end, hops in want["path_from_to_hops"]:
        path = page.graph.path(start, end)
        assert (None if path is None else path.height - 1) == hops

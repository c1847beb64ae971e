"""HRR vectors, similarity and projection, against published values and plain NumPy."""

from hashlib import sha256

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workbench import UsageError, memory
from workbench.memory import hrr

# From tracedecay's own tests: SHA-256 of the vector's bytes, for the fact and for its text alone.
DIGESTS = [
    ("", [], "0c08ff5e22e7be2347afb9f78422791d", "e593b72f6e003502f1349297be6864ab"),
    ("a b", [" "], "0c08ff5e22e7be2347afb9f78422791d", "e593b72f6e003502f1349297be6864ab"),
    ("duplicate duplicate words", ["SQLite", "sqlite", "Grafeo"],
     "2de528046e516045c693b05a64cae2cb", "a432fed6f54c020a9295fa4aa163994a"),
    ("Grüße 東京 naïve café", ["Ünïcode", "東京"],
     "1b37fe065aec12b6900dabb6f798212d", "8b31db77b36075fbfc50140812250700"),
    (
        "src/memory/encoding.rs crate::memory::encoding v1.2", ["path/to/file.rs", "crate::memory"],
        "d1f062a392f72a47b4bd48e2091ac17b", "01126c766c9a8c83f1c51f791be3c849",
    ),
]  # fmt: skip
SIMILARITIES = [
    ("Use pnpm for installs", "Bananas ripen faster in paper bags", -0.024456, -0.014437),
    ("Use pnpm for installs", "use pnpm for installs.", 0.743727, 1),
    ("The request timeout is 30 seconds", "The request timeout is 60 seconds", 0.841016, 0.733204),
    ("The upload job retries 3 times", "The upload job retries 5 times", 1, 0.724511),
    ("Run migrations before the deploy", "Never run migrations before the deploy", 0.916926, 0.839944),
    ("We use Redis for caching sessions", "We no longer use Redis for caching sessions", 0.864022, 0.758703),
    ("The gateway calls the ledger", "The ledger calls the gateway", 1, 1),
    ("Use pnpm", "The docs site cannot use pnpm because its host only supports yarn", 0.426549, 0.328359),
    ("Используем pnpm для сборки", "Никогда не запускай pnpm от root", 0.129493, 0.145578),
    ("部署前必须先运行数据库迁移", "部署前必须先运行数据库迁移。", 1, -0.013609),
]


@pytest.mark.parametrize(("content", "entities", "of_fact", "of_text"), DIGESTS)
def test_tracedecays_encoder_bit_for_bit(content, entities, of_fact, of_text):
    assert sha256(memory.tracedecay_vector(content, entities).tobytes()).hexdigest().startswith(of_fact)
    assert sha256(hrr.tracedecay_text(content).tobytes()).hexdigest().startswith(of_text)


def test_hermess_encoder():
    assert hrr.phase_atom("hello")[:3].tolist() == [5.946572398037931, 5.294247067989562, 4.877387788881639]
    text, fact = (
        hrr.hermes_text("Use pnpm for installs"),
        memory.hermes_vector("Acme Corp uses Postgres", ["Acme Corp"]),
    )
    assert text[:3] == pytest.approx([4.955022024865458, 2.7817860599476103, 5.831077418098022], abs=1e-14)
    assert fact[:3] == pytest.approx([4.619923103138427, 1.63895168110811, 1.4053539256348204], abs=1e-14)


@pytest.mark.parametrize(("a", "b", "cosine", "phase"), SIMILARITIES)
def test_each_kind_of_vector_gets_its_own_similarity(a, b, cosine, phase):
    assert memory.similarity(memory.tracedecay_vector(a), memory.tracedecay_vector(b)) == pytest.approx(
        cosine, abs=1e-6
    )
    assert memory.similarity(memory.hermes_vector(a), memory.hermes_vector(b)) == pytest.approx(phase, abs=1e-6)
    assert memory.similarity(a, b) == pytest.approx(cosine, abs=1e-5)


@pytest.mark.parametrize(("kind", "encode"), [("real", hrr.tracedecay_text), ("phase", hrr.hermes_text)])
def test_a_value_comes_back_out_of_a_bundle_by_its_key(kind, encode):
    keys, values = ([encode(f"{word}{number}") for number in range(4)] for word in ("key", "value"))
    record = memory.bundle([memory.bind(*pair, kind) for pair in zip(keys, values, strict=True)], kind)
    assert [memory.nearest(values, memory.unbind(record, key, kind), 1, kind)[0][0] for key in keys] == [0, 1, 2, 3]


def clustered(seed, count, width, spread):
    rng = np.random.default_rng(seed)
    centres = rng.standard_normal((count // 3 + 1, width))
    return centres[rng.integers(len(centres), size=count)] + spread * rng.standard_normal((count, width))


@settings(max_examples=40)
@given(
    st.integers(0, 99), st.sampled_from([0, 1, 2, 60, 2100]), st.sampled_from([3, 256]), st.floats(0.05, 0.7),
    st.sampled_from([0.5, 0.85, 0.97]), st.sampled_from(["real", "phase"]),
)  # fmt: skip
def test_all_pairs_are_exactly_those_of_a_full_product(seed, count, width, spread, threshold, kind):
    vectors = clustered(seed, count, width, spread)
    if kind == "phase":
        vectors = vectors * 2 % (2 * np.pi)
        scores = (np.exp(1j * vectors) @ np.exp(-1j * vectors).T).real / width
    else:
        unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        scores = unit @ unit.T

    a, b, found = memory.similar_pairs(vectors, threshold, kind)

    assert np.array_equal(np.sort(a * count + b), np.flatnonzero(np.triu(scores >= threshold, 1)))
    assert np.allclose(found, scores[a, b])
    assert (np.diff(found) <= 0).all()


def test_vectors_that_are_alike_only_at_their_start_or_end():
    vectors = np.zeros((4, 512))
    vectors[0, -1] = vectors[1, -1] = vectors[2, -2] = vectors[3, 0] = 1
    assert [column.tolist() for column in memory.similar_pairs(vectors, 1)] == [[0], [1], [1]]


@pytest.mark.parametrize(("count", "width"), [(30, 8), (40, 700), (900, 600), (600, 900)])
def test_the_projection_is_that_of_an_exact_svd(count, width):
    vectors = clustered(count, count, width, 1) + 5
    left, sizes, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)

    points, explained = memory.project(vectors, kind="real")

    exact = left[:, :2] * sizes[:2]
    assert np.allclose(points * np.sign((points * exact).sum(axis=0)), exact, atol=1e-6)
    assert np.allclose(explained, sizes[:2] ** 2 / (sizes**2).sum())


@pytest.mark.parametrize("vectors", [[], [[1, 2]], [[1, 2], [1, 2]]])
def test_too_few_different_vectors_lie_at_the_origin(vectors):
    points, explained = memory.project(vectors)
    assert (points.shape, points.any(), explained.any()) == ((len(vectors), 2), False, False)


def test_frames_texts_and_lists_are_all_vectors():
    rows = [[1.0, 0.0], [0.0, 2.0], [3.0, 0.1]]
    for data in (rows, pl.DataFrame({"vector": rows, "id": list("abc")}), pl.DataFrame(rows, orient="row")):
        assert [column.tolist() for column in memory.similar_pairs(data)[:2]] == [[0], [2]]
    texts = pl.DataFrame({"content": ["red fox", "blue whale", "fox red"]})
    assert memory.nearest(texts, "a blue whale", 1)[0].tolist() == [1]


@pytest.mark.parametrize("data", [[[1, 2], [1]], [[1, float("nan")]], [[1, None]], [[[1]]]])
def test_what_is_not_a_matrix_is_refused(data):
    with pytest.raises(UsageError, match="vector"):
        memory.similar_pairs(data)

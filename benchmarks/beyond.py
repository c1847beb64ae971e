"""A backup, a push to PostgreSQL and queries on Spark, each once, with a check of what they give."""

import os
import shutil
from collections.abc import Iterator

from corpus import Corpus
from figures import Figure
from measuring import WORKBENCH, Command, seconds, size_of
from setting import Setting


def measure(setting: Setting) -> Iterator[Figure]:
    corpus, options = setting.corpus, setting.options
    corpus.archive_anew()
    yield from _backing_up(corpus)
    if options.spark:
        yield from _on_spark(corpus, options.spark)
    if options.postgresql:
        yield from _pushing(corpus, options.postgresql)


def _command(corpus: Corpus, *arguments: str, **variables: str) -> Command:
    """It may reach the network."""
    made = Command([WORKBENCH, *arguments], corpus.home, isolation=[])
    made.environment |= {"WORKBENCH_BACKUP_PASSPHRASE": "a passphrase for a benchmark"} | variables
    return made


def _backing_up(corpus: Corpus) -> Iterator[Figure]:
    folder = corpus.home / "backups"
    folder.mkdir()
    other = {"WORKBENCH_HOME": str(folder / "restored")}
    yield _command(corpus, "backup", str(folder / "one")).figure("A backup of the corpus's archive")
    name = f"A restore of its {size_of(folder) / 1e6:.0f} MB"
    yield _command(corpus, "restore", str(folder / "one"), **other).figure(name)
    assert _command(corpus, "cost", "--json", **other).output() == corpus.cost.output()
    shutil.rmtree(folder)


def _pushing(corpus: Corpus, address: str) -> Iterator[Figure]:
    import psycopg

    push = _command(corpus, "push", address)
    yield push.figure("A first push to PostgreSQL")
    with psycopg.connect(address) as connection:
        ((tokens,),) = connection.execute("select sum(output_tokens) from workbench.spend").fetchall()
    assert tokens == sum(row["output_tokens"] for row in corpus.truth["usage"])
    yield push.figure("One with nothing new")
    with corpus.growing() as grow:
        grow()
        yield push.figure("One after a transcript grew")
        yield _command(corpus, "push", address, "--text", "*").figure("One that adds all text")
    yield _command(corpus, "search", corpus.truth["needles"][0], "--team", address).figure("A search by words there")


def _on_spark(corpus: Corpus, address: str) -> Iterator[Figure]:
    for name in ("cost", "explain", "cache-misses"):
        there = _command(corpus, name, "--engine", address, PYTHONPATH=os.environ.get("SPARK_CLIENT", ""))
        assert there.output() == corpus.command(name).output()
        yield Figure(f"`{name}` on Spark", seconds(there.output), "s")

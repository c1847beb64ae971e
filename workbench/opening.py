"""`workbench.open()`: the one way in."""

from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from workbench import magic, spark
from workbench.config import load_config
from workbench.errors import UsageError
from workbench.files import workbench_home
from workbench.history import History
from workbench.scope import choose_scope


def open(  # noqa: A001
    *,
    demo: bool = False,
    stores: str | Path | Iterable[str | Path] = (),
    team: str | Path | None = None,
    path: str | Path | None = None,
    tz: str | None = None,
    engine: str | None = None,
    reveal: bool = False,
    sync: bool = True,
) -> History:
    """Find the agents' transcripts, archive what is new, and return the history.

    Args:
        demo: Open an invented history instead, in a disposable archive.
        stores: Read only these folders, transcripts, SQLite stores or chat exports, into a disposable archive.
        team: Read only what has been pushed to this folder or bucket, or to the one of this name in `config.toml`.
        path: The project whose own stores and agent folders are read too.
        tz: The zone in which days are cut. The default is that of `config.toml`, or else the system's.
        engine: A Spark Connect server, as `sc://HOST`, that answers `sql`, `cost` and `why` in place of DuckDB.
        reveal: Show secrets in text instead of masking them.
        sync: Whether to archive what is new first.
    """
    config = load_config(workbench_home())
    stores = [stores] if isinstance(stores, str | Path) else stores
    if team is None:
        scope = choose_scope(config, demo=demo, stores=stores, path=path)
    elif demo or path or list(stores):
        raise UsageError("--team reads only what has been pushed, so it cannot go with --demo, --store or --path.")
    else:
        from workbench.team.targets import scope_of_team

        scope = scope_of_team(config, str(team))
    if engine is not None:
        scope = replace(scope, engine=spark.parse_address(engine))
    if scope.engine and reveal:
        raise UsageError("Secrets are never sent to Spark, so --reveal cannot go with --engine.")
    history = History(replace(scope, zone=tz or scope.zone), config, reveal=reveal)
    if sync and not history.scope.is_synced_elsewhere:
        report = history.sync()
        for problem in report.problems:
            if scope.team or problem in scope.problems or problem.startswith(tuple(report.failed_files)):
                history.warn(problem)
    magic.register(history)
    return history

"""`workbench push`, up to the point where the kinds of target part ways."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from workbench.config import patterns_of
from workbench.errors import UsageError
from workbench.team.origins import Origin, OwnState, TakenError
from workbench.team.outgoing import Outgoing, Pushed
from workbench.team.postgres import loader
from workbench.team.publishing import Publisher
from workbench.team.targets import address_of, scheme_of, target_at, text_patterns

if TYPE_CHECKING:
    from workbench.history import History


def push(
    history: "History", target: str, *, text: Iterable[str], dry_run: bool, full: bool, new_origin: bool
) -> Pushed:
    scope, config = history.scope, history.config
    if scope.is_disposable and not scope.is_demo:
        raise UsageError(
            "A push sends your own archive, so it cannot go with --store or --team. See `workbench import`."
        )
    if new_origin and dry_run:
        raise UsageError("Give either --new-origin or --dry-run.")
    address = address_of(config, target)
    patterns = [*text_patterns(config, address), *patterns_of(text if isinstance(text, str) else list(text))]
    if history.catalog.tombstones(only_pending=True):  # Forgetting was cut short.
        from workbench.archive.erasing import erase

        erase(history.catalog, [])

    def send(origin: Origin) -> Pushed:
        rules = history.price_book.key, config.accounts
        outgoing = Outgoing(history.catalog, history.connect_apart, rules, origin, patterns, config.push.max_session_mb)
        match scheme_of(address):
            case "postgresql" | "postgres":
                pushed = loader(outgoing, state, address, history).push(dry_run=dry_run, full=full)
            case _:
                pushed = Publisher(outgoing, state, target_at(address), scope.is_demo).push(dry_run=dry_run, full=full)
        pushed.notes += [f'No project matches "{one}", so it sends no text.' for one in outgoing.unmatched_patterns]
        return pushed

    with history.catalog.writing("push"):
        before = (state := OwnState(history.catalog)).origin(config.push)
        is_restored = before.id in state.inherited()
        try:
            pushed = send(state.origin(config.push, is_new=new_origin))
        except TakenError:
            if not is_restored:
                raise
            pushed = send(state.origin(config.push, is_new=True))  # The target is ahead of the backup.
    if pushed.origin.id != before.id:
        pushed.notes.append(
            f"This {'restored ' * is_restored}archive goes on as a new origin. What was sent as {before.id} stays, "
            "with any text, and counts once. `workbench forget` still reaches the sessions that this archive has"
            + ("." if is_restored else ", unless another copy of it goes on pushing as that origin.")
        )
    return pushed

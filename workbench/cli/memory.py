"""`workbench memory`."""

from argparse import Namespace
from collections import Counter
from contextlib import suppress
from pathlib import Path

from msgspec.structs import asdict

from workbench.api.rows import Table
from workbench.cli.opening import open_history, warn_of
from workbench.cli.output import (
    command,
    confirm,
    in_scope,
    print_aligned,
    print_csv,
    print_json,
    require_terminal,
    say,
    warn,
)
from workbench.errors import UsageError, WorkbenchError
from workbench.formatting import counted, printable
from workbench.memory.memories import Memories
from workbench.memory.operations import Operation, Outcome
from workbench.memory.patches import patch_command
from workbench.memory.plans import Plan
from workbench.memory.similarities import Pair
from workbench.memory.stores import digest_of
from workbench.readers.sqlite import ENDINGS

_SHOWN = 20


def similar(options: Namespace) -> None:
    limit = options.limit or (_SHOWN if options.format == "text" else None)
    found = _memories(options).similar(options.threshold, options.within, stored_only=options.stored_only, limit=limit)
    if options.format == "json":
        print_json({"count": found.facts, "pairs": found.pairs, "rows": [pair._asdict() for pair in found.rows]})
    elif options.format == "csv":
        print_csv(Table(list(Pair._fields), list(found.rows)))
    else:
        for pair in found.rows:
            say(f"{pair.similarity:.3f}  {pair.classification}; difference: {pair.difference}  ({pair.store})")
            say(f"  {pair.a_id}: {pair.a_content}")
            say(f"  {pair.b_id}: {pair.b_content}")
        cut = f" These are the first {len(found.rows):,}." if len(found.rows) < found.pairs else ""
        among = f"{counted(found.pairs, 'pair')} among {counted(found.facts, 'fact')}"
        print(f"{among} at {options.threshold:g} or more.{cut}")


def paraphrases(options: Namespace) -> None:
    memories = _memories(options)
    matches = memories.paraphrases(options.threshold, options.within)
    rows = [
        (one, memories.suggest_merge(one) if options.suggest and not one.has_secret else None)
        for one in matches[: options.limit]
    ]
    if options.format == "json":
        print_json({"pairs": len(matches), "rows": [asdict(one) | {"merged": text} for one, text in rows]})
        return
    for one, text in rows:
        say(f"{one.similarity:.3f}  difference: {one.reason}  ({one.store})")
        say(f"  {one.a_id}: {one.a_content}")
        say(f"  {one.b_id}: {one.b_content}")
        if text:
            words = ["memory", "merge", one.a_id, one.b_id, "--in", one.store, f"--text={text}"]
            say(f"  The model suggests: {command(options, *words)}")
    print(f"{counted(len(matches), 'pair')}, beyond those of `workbench memory plan`. Nothing was changed.")


def plan(options: Namespace) -> None:
    memories = _memories(options)
    made = memories.plan(options.within, save=False)
    out = Path(options.out).expanduser().absolute() if options.out else memories.plan_file
    if options.out and out.exists() and not _is_a_plan(out):
        raise UsageError(f"{out} exists, and is not a plan. Save the plan somewhere else.")
    made.save(out)
    if options.format == "json":
        print_json(made)
        return
    if not made.facts:
        print("There are no facts, so there is nothing to do.")
        return
    _print_deletes(made, _SHOWN)
    for store, reason in memories.refusals(options.within).items():
        if any(action.store == store for action in made.actions):
            say(f"  Those in {store} cannot be applied: {reason}.")
    print(f"\nTo review: {len(made.review):,}")
    for match in made.review[:_SHOWN]:
        say(f"  {match.reason}{f' of {len(match.family)} facts' if match.family else ''}  ({match.store})")
        say(f"    {match.a_id}: {match.a_content}")
        say(f"    {match.b_id}: {match.b_content}")
    kinds = Counter(one.kind for one in made.hygiene_candidates)
    print(f"\nHygiene: {', '.join(f'{count:,} {kind}' for kind, count in kinds.items()) or 'nothing found'}")
    for one in made.hygiene_candidates[:_SHOWN]:
        say(f"  {one.kind}  {one.fact_id}: {one.content}  ({one.store})")
    if made.across:
        print(f"\nAcross stores or headings, and left alone: {counted(len(made.across), 'pair')}")
    print(f"\nNothing was changed. Each list shows up to {_SHOWN}; --json and the Memory page have them all.")
    if made.actions and not options.demo:
        say(f"`{command(options, 'memory', 'apply', *filter(None, [options.out]))}` carries out the deletes.")
    if (made.review or made.hygiene_candidates) and not options.demo:
        say(in_scope("For the rest: `workbench memory delete ID`, or `workbench memory merge KEEP ID`.", options))


def apply(options: Namespace) -> int:
    memories = _memories(options, must_find=False)
    saved = memories.saved_plan(options.plan)
    if options.store or options.demo:
        named = {store.path for store in memories.stores()}
        for path in {action.path for action in saved.actions} - named:
            raise UsageError(f"The plan is for {path}, which this command does not name. Nothing was changed.")
    if saved.actions and not options.yes:
        require_terminal()
        _print_deletes(saved, len(saved.actions))
        confirm(f"Delete {counted(len(saved.actions), 'fact')} for good?")
    return _report(memories.apply(saved), memories, options)


def delete(options: Namespace) -> int:
    return _perform([Operation("delete", [key]) for key in options.ids], options)


def merge(options: Namespace) -> int:
    return _perform([Operation("merge", options.ids, options.kept, options.text)], options)


def _perform(operations: list[Operation], options: Namespace) -> int:
    memories = _memories(options)
    store = memories.one_store(options.within, option="--in")
    if not options.yes:
        require_terminal()
        facts = {fact.fact_id: fact for fact in store.facts}
        for operation in operations:
            for key in filter(facts.__contains__, [operation.kept_id or "", *operation.fact_ids]):
                operation.digests[key] = digest_of(facts[key])
                (shown,) = memories.mask([facts[key].content])
                say(f"{'keep  ' if key == operation.kept_id else 'delete'} {key}: {shown}")
        confirm(f"Delete from {store.path} for good?")
    return _report(memories.perform(operations, store.name), memories, options)


def _is_a_plan(path: Path) -> bool:
    with suppress(WorkbenchError):
        return path.suffix not in ENDINGS and bool(Plan.load(path))
    return False


def _memories(options: Namespace, *, must_find: bool = True) -> Memories:
    history = open_history(options)
    warn_of(history, history.scope.problems)
    if must_find and not history.attachments.memory_stores():
        failures = [f"{store.path}: {store.error}" for store in history.attachments.descriptions() if store.error]
        if history.scope.team:
            raise UsageError("Memory is never pushed, so a team has none. Leave out --team.")
        if history.scope.is_disposable:
            raise WorkbenchError(next(iter(failures), "--store names no memory store or memory file."))
        warn("No memory store or memory file was found. `workbench doctor` lists the places searched.")
    return history.memory


def _print_deletes(made: Plan, count: int) -> None:
    print(f"Safe to delete: {len(made.actions):,} of {counted(made.facts, 'fact')}")
    for action in made.actions[:count]:
        say(f"  delete {action.fact_id}: {action.content}  ({action.store})")
        say(f"    keep {action.duplicate_of}: {action.kept_content}")


def _report(outcomes: list[Outcome], memories: Memories, options: Namespace) -> int:
    files = {one.store: str(one.detail) for one in outcomes if one.status == "patch"}
    texts = memories.mask([Path(file).read_text(encoding="utf-8").partition("\n")[2] for file in files.values()])
    patches = [{"store": one, "file": files[one], "text": text} for one, text in zip(files, texts, strict=True)]
    if options.format == "json":
        print_json({"rows": outcomes, "patches": patches})
    elif outcomes:
        cells = [
            [one.op, ", ".join(map(str, one.fact_ids)), one.store, one.status, one.detail or ""] for one in outcomes
        ]
        print_aligned(["Operation", "Fact", "Store", "Result", "Detail"], cells, [False] * 5)
        for patch in patches:
            print("", *map(printable, patch["text"].split("\n")), sep="\n")
            say(f"The file is unchanged. To change it: {patch_command(patch['store'], patch['file'])}")
    else:
        print("There is nothing to do.")
    return int(any(one.status == "refused" for one in outcomes))

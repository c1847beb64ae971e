"""Check a whole store in one pass, without changing it."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from io import BytesIO
from typing import BinaryIO

from msgspec import Struct

from workbench.ledger.canonical import Record, read_record
from workbench.ledger.chain import Chain, Encoder
from workbench.ledger.checkpoints import Checkpoint, Claim, Signatures
from workbench.ledger.keys import KEY_ID_LENGTH
from workbench.ledger.problems import Problem
from workbench.ledger.state import VARIANTS, State, Variant
from workbench.ledger.store import Store
from workbench.ledger.witness import Pins, Witness

Visit = Callable[[int, int, Record, Encoder], None]  # An event's number and line, the event, and how to encode it.

_RESET = "If you restored it on purpose, run `workbench ledger trust --reset`."


class Verdict(Struct):
    ok: bool
    path: str
    failures: list[Problem]
    warnings: list[Problem]
    event_count: int  # Up to any break in the chain.
    signed_events: int
    last_event_hash: str | None
    checkpoints: list[Checkpoint]  # The last is the newest.
    state_variant: str | None = None
    incident_id: str | None = None

    @property
    def is_new(self) -> bool:
        """Its chain holds, and nothing says that it was ever signed."""
        return [one.code for one in self.failures] == ["never_signed"]

    @property
    def is_sound(self) -> bool:
        return self.ok or self.is_new

    def signs(self, count: int, event_hash: str | None) -> bool:
        """Whether one of its checkpoints ends at that event."""
        return self.ok and any(
            (one.event_count, one.last_event_hash) == (count, event_hash) for one in self.checkpoints
        )


def verify(
    store: Store, witness: Witness, visit: Visit | None = None, *, is_quick: bool = False, checks_head: bool = True
) -> Verdict:
    """Nothing that `visit` is shown may be used unless the verdict is sound.

    The chain commits to all content, so the state's hash shows only a signer's own mistake. It is taken for the
    newest checkpoint alone, as each would need a pass of its own. `is_quick` leaves it out if that one has
    passed before, and does not test again how the events that have passed are spelled.
    """
    with ExitStack() as stack:
        # Writers only add, or else replace the file, so they need not wait for the pass.
        with store.locked(to_write=False):
            pins, signatures = witness.pins(), Signatures(store)
            file = stack.enter_context(store.events.open("rb")) if store.events.exists() else BytesIO()
            size = file.seek(0, os.SEEK_END)
            file.seek(0)
        signed = [one for one in signatures.checkpoints if one.signer]
        newest = signed[-1] if signed else Checkpoint("", event_count=0)
        claims = signatures.claims + [Claim(pins.event_count, pins.last_event_hash, "rolled_back", "")] * checks_head
        state = State(newest.event_count or 0, newest.last_event_hash)
        chain, count, last_hash = Chain(file, size, pins.event_count * (is_quick and checks_head)), 0, None
        seen: dict[int, tuple[int | None, str | None]] = {claim.number: (None, None) for claim in claims}
        checks_state = not (is_quick and newest.checkpoint_id in pins.checkpoints)
        stated, awaited = state.count if checks_state else 0, set(pins.written if checks_head else ())
        for count, (line, event, encode) in enumerate(chain, 1):
            last_hash = event["hash"]
            if count in seen:
                seen[count] = line, last_hash
            if awaited:
                awaited.discard(last_hash)
            if count <= stated:
                state.add(event, encode)
            if visit:
                visit(count, line, event, encode)
        failures = [*filter(None, [chain.failure]), *signatures.failures]
        is_whole = not chain.failure or chain.failure.code == "torn_line"  # Then all that is left has been read.
        judged = (claim for claim in claims if claim.number <= count or is_whole)
        failures += filter(None, (_refutation(claim, count, *seen[claim.number]) for claim in judged))
        failures += _signing_faults(signatures, pins, state.count, checks_head=checks_head)
        if awaited and not failures:
            cause = f"an event that was added here, and not signed yet, has been changed or removed. {_RESET}"
            failures.append(Problem("unsigned_event_lost", cause))
        variant = None
        if checks_state and not failures and not (variant := _variant(store, file, size, state, newest)):
            cause = "its hash of the state does not fit the events, in any known version of the format."
            failures.append(Problem("state_hash_mismatch", cause, file=newest.file))
    warnings = [*chain.warnings.values(), *signatures.warnings]
    if not failures and (tail := count - state.count):
        cause = f"{f'the last {tail:,} events are' if tail > 1 else 'the last event is'} not signed yet."
        warnings.insert(0, Problem("unsigned_tail", f"{cause} Run `workbench ledger checkpoint`."))
    verdict = Verdict(
        not failures, str(store.folder), failures, warnings, count, 0 if failures else state.count, last_hash,
        signatures.checkpoints, variant,
    )  # fmt: skip
    if verdict.ok:
        witness.remember(set() if pins.signers else signatures.own_keys, signed)
    elif not verdict.is_new:
        verdict.incident_id = witness.report(failures)
    return verdict


def _refutation(claim: Claim, count: int, line: int | None, found: str | None) -> Problem | None:
    if claim.number <= count and found == claim.event_hash:
        return None
    what = f"has only {count:,}" if claim.number > count else f"has other events up to line {line}"
    if claim.code == "rolled_back":
        return Problem(
            claim.code, f"{claim.number:,} signed events were seen here before, but it {what}. {_RESET}", line
        )
    if claim.number <= count:
        return Problem(claim.code, f"the events up to here are not those that {claim.file} signs.", line)
    code = claim.code if claim.line else "signed_events_missing"
    return Problem(code, f"it signs {claim.number:,} events, but the ledger {what}.", claim.line, claim.file)


def _signing_faults(signatures: Signatures, pins: Pins, signed_count: int, *, checks_head: bool) -> Iterator[Problem]:
    if not signatures.checkpoints:
        if signatures.receipts or (pins.event_count and checks_head):
            yield Problem("checkpoint_not_found", "it has been signed, but no checkpoint is left.", file="checkpoints")
        else:
            yield Problem(
                "never_signed", "nothing is signed yet. Run `workbench ledger checkpoint`.", file="checkpoints"
            )
    elif checks_head and signed_count < pins.event_count and not signatures.failures:
        cause = f"{pins.event_count:,} events were signed before, and now only {signed_count:,} are. {_RESET}"
        yield Problem("rolled_back", cause, file="checkpoints")
    elif checks_head and not signatures.failures:
        for name in sorted(set(pins.checkpoints) - {one.checkpoint_id for one in signatures.checkpoints}):
            yield Problem("checkpoint_missing", f"it was seen here before. {_RESET}", file=f"checkpoints/{name}.json")
    trusted = set(pins.signers) or signatures.own_keys
    for signer, file in {one.signer: one.file for one in signatures.checkpoints}.items():
        if signer and signer not in trusted:
            key_id, whose = signer[:KEY_ID_LENGTH], "a pinned one" if pins.signers else "one of the store's own"
            cause = f"its signer {key_id} is not {whose}. If you know it, run `workbench ledger trust {key_id}`."
            yield Problem("unknown_signer", cause, file=file)


def _variant(store: Store, file: BinaryIO, size: int, state: State, newest: Checkpoint) -> str | None:
    """The name of the one that gives the checkpoint's hash."""
    if state.hexdigest() == newest.state_hash:
        return VARIANTS[0].name
    others = list(VARIANTS[1:])
    with suppress(ValueError, KeyError):  # Each release of Total Recall hashes its own version.
        version = str(read_record(store.folder / "state/current.json")["version"])
        others.append(Variant(f"A, of version {version}", version, True))
    states = {variant.name: State(state.count, newest.last_event_hash, variant) for variant in others}
    file.seek(0)
    for _, (_, event, encode) in zip(range(state.count), Chain(file, size), strict=False):
        for one in states.values():
            one.add(event, encode)
    return next((name for name, one in states.items() if one.hexdigest() == newest.state_hash), None)

"""The commands and options under `workbench ledger`."""

from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from typing import Any

from workbench.cli.ledger.transfer_options import add_transfer_commands
from workbench.cost.selection import RANGES

Group = Any  # What `add_subparsers` returns.


def add_ledger_commands(
    top: Group, command: Callable[..., ArgumentParser], group: Callable[..., Group], positive: Callable[[str], int]
) -> None:
    def action(
        name: str, handler: str, summary: str, within: Group = top, formats: Sequence[str] = ()
    ) -> ArgumentParser:
        added = command(name, f"ledger.{handler}", summary, ["json", *formats], within)
        added.add_argument("--format", choices=["text", "md", "json", *formats], help="the same as --json and so on")
        return added

    def writing(parser: ArgumentParser, session_id: str) -> ArgumentParser:
        parser.add_argument("--session-id", default=session_id, metavar="ID", help=f"the default is {session_id}")
        parser.add_argument("--scope", default="private", help="private, group_safe, internal, shared_team or public")
        return parser

    def with_text(parser: ArgumentParser) -> Group:
        texts = parser.add_mutually_exclusive_group(required=True)
        texts.add_argument("--text", help="what to store")
        texts.add_argument("--file", help="take the text from this file, or - for standard input")
        parser.add_argument("--metadata", metavar="JSON", help="an object to store with it")
        return texts

    def reading(parser: ArgumentParser, limit: int | None = None, *, is_timed: bool = True) -> ArgumentParser:
        parser.add_argument("--scope", action="append", help="only events of this scope; repeatable")
        if limit:
            parser.add_argument("--limit", type=positive, default=limit, help=f"the default is {limit}")
        if is_timed:
            parser.add_argument("--at-time", metavar="TIME", help="as things stood then; a day means its end")
        return parser

    ingest = writing(action("ingest", "writing:ingest", "add a note, or many"), "default")
    with_text(ingest).add_argument("--jsonl", metavar="FILE", help="one object with kind and text a line, or -")
    ingest.add_argument("--kind", default="note", help="such as note, decision, promise or task")
    ingest.add_argument("--source", default="manual", help="where it came from")

    documents = group("documents", "text files", top)
    added = writing(action("ingest", "writing:documents", "add files and folders", documents), "documents")
    added.add_argument("paths", nargs="+", metavar="PATH")

    sources = group("sources", "meetings, messages and the like", top)
    source = writing(action("ingest", "writing:source", "add one, with its own date", sources), "working-context")
    with_text(source)
    source.add_argument("--type", required=True, help="such as meeting, email, slack, github or ticket")
    source.add_argument("--occurred-at", metavar="TIME", help="when it takes effect")
    source.add_argument("--title", default="", help="such as a mail's subject")
    source.add_argument("--actor", default="", help="who wrote or said it")
    source.add_argument("--participant", action="append", default=[], help="repeatable")

    external = group("external", "text from outside, which waits in quarantine", top)
    with_text(added := action("ingest", "writing:quarantine", "put text in quarantine", external))
    added.add_argument("--source", default="manual", help="where it came from")
    action("list", "writing:quarantined", "list the items", external, ["csv"])
    promote = action("promote", "writing:promote", "add an item to the ledger", external)
    promote.add_argument("--session-id", default="default", metavar="ID", help="the session that it joins")
    reject = action("reject", "writing:reject", "turn an item down", external)
    reject.add_argument("--reason", default="", help="a note to keep with it")

    checkpoint = action("checkpoint", "checking:checkpoint", "sign all the events")
    checkpoint.add_argument("--label", default="", help="a note to keep with it")
    verify = action("verify", "checking:verify", "check every event, checkpoint and receipt")
    verify.add_argument("--receipts", action="store_true", help="they are checked in any case")
    trust = action("trust", "checking:trust", "accept a signer or a restore, or run the trust gate")
    choices = trust.add_mutually_exclusive_group(required=True)
    choices.add_argument("key", nargs="?", metavar="KEY_ID", help="a signer to accept, or `verify` for the gate")
    choices.add_argument("--reset", action="store_true", help="accept that the store was restored to an earlier state")
    action("health", "checking:health", "the state of the chain, signatures, index and incidents")
    action("repair", "checking:repair", "mend torn and glued lines, and drop nothing").add_argument(
        "--dry-run", action="store_true", help="only say what it would do"
    )
    index = group("index", "Total Recall's SQLite index", top)
    action("status", "checking:index_status", "compare it with the ledger", index)
    action("rebuild", "checking:index_rebuild", "write it anew", index)
    incidents = group("incidents", "failed checks", top)
    action("list", "checking:incidents", "list them", incidents, ["csv"])
    resolve = action("resolve", "checking:resolve", "close one", incidents)

    seal = action("seal", "seals:seal", "sign a digest of a period's requests and cost")
    seal.add_argument("--since", metavar="DATE", help="the first day")
    seal.add_argument("--until", metavar="DATE", help="the last day")
    seal.add_argument("--range", help=RANGES)
    seal.add_argument("--check", nargs="?", const="", metavar="ID", help="compare all seals, or one, with the history")

    search = reading(action("search", "recalling:search", "find events", formats=["csv"]), 12, is_timed=False)
    search.add_argument("words", nargs="*", metavar="TEXT", help='words, "a phrase" or a prefix*')
    search.add_argument("--session-id", metavar="ID", help="only this session")
    rehydrate = reading(action("rehydrate", "recalling:rehydrate", "print verified context"), is_timed=False)
    rehydrate.add_argument("--query", help="what to recall; the default is the session's newest events")
    rehydrate.add_argument("--mode", default="keyword", help="keyword, or resume for the last turns")
    rehydrate.add_argument("--max-chars", type=positive, default=8000, metavar="N", help="the default is 8000")
    handoff = group("handoff", "resume a session, here or on another machine", top)
    packet = action("export", "recalling:packet", "sign, and save a resume packet", handoff)
    for parser in (checkpoint, verify, rehydrate, packet):
        parser.add_argument("--session-id", default="default", metavar="ID", help="as it was given to `ingest`")

    knowledge = group("knowledge", "what follows from the events", top)
    query = reading(action("query", "knowledge:query", "answer with cited events", knowledge, ["csv"]), 8)
    freshness = reading(
        action("freshness", "knowledge:freshness", "what is stale or superseded", knowledge, ["csv"]), 200
    )
    freshness.add_argument("--category", help="such as promise, decision, policy or task")
    graph = group("graph", "files, words and decisions, by session", knowledge)
    inspect = reading(action("inspect", "knowledge:inspect", "an entity's edges", graph, ["csv"]), 40)
    traverse = reading(action("traverse", "knowledge:traverse", "what lies near an entity", graph, ["csv"]), 40)
    traverse.add_argument("--depth", type=positive, default=2, help="how many edges away; the default is 2")
    timeline = reading(action("timeline", "knowledge:timeline", "what was known then, and later", graph, ["csv"]), 40)
    for parser in (freshness, inspect, traverse, timeline):
        parser.add_argument("--entity", default="", help="only what speaks of this")
    reading(action("show", "knowledge:truth", "print it", group("truth", "what holds now", knowledge), ["csv"]))
    synthesize = group("synthesize", "summaries to add to the ledger", knowledge)
    action("run", "knowledge:synthesis", "propose some", synthesize)
    adopt = action("promote", "knowledge:promote", "add one", synthesize)
    action("run", "knowledge:evaluate", "measure it", group("evaluate", "the knowledge's quality", knowledge), ["csv"])
    learning = group("learning", "what recent events might change", top)
    review = reading(
        action("review", "knowledge:review", "suggest, and change nothing", learning, ["csv"]), 80, is_timed=False
    )
    review.add_argument("--since", metavar="TIME", help="only events written from then on")
    review.add_argument("--session-id", metavar="ID", help="a name for the review")

    vault = group("vault", "the ledger as Obsidian notes", top)
    export = reading(action("export", "vault:export", "write a vault", vault), 500, is_timed=False)
    export.add_argument("--out", required=True, metavar="DIR", help="the vault's folder")
    preview = action("import-preview", "vault:preview", "show which edited notes would be added", vault)
    preview.add_argument("--vault", required=True, metavar="DIR", help="its folder")
    preview.add_argument("--note", action="append", help="only this one; repeatable")
    preview.add_argument("--scope", default="private", help="the scope that they will have")
    accept = action("import-promote", "vault:promote", "add the notes of a preview", vault)
    for parser in (promote, reject, resolve, adopt, accept):
        parser.add_argument("id", metavar="ID")

    federation = group("federation", "other workspaces' ledgers", top)
    register = action("register", "federation:register", "name one, and the scopes that may be read", federation)
    remove = action("remove", "federation:remove", "forget one", federation)
    for parser in (register, remove):
        parser.add_argument("name", metavar="NAME")
    register.add_argument("folder", metavar="PATH")
    register.add_argument("--scope", action="append", help="repeatable; the default is public")
    register.add_argument("--role", default="agent", help="a note on whose it is")
    register.add_argument("--description", default="", help="a note on what it holds")
    action("list", "federation:targets", "list them", federation, ["csv"])
    ask = reading(action("query", "federation:query", "an answer from each, kept apart", federation, ["csv"]), 8)
    ask.add_argument("--target", action="append", default=[], metavar="NAME", help="repeatable; the default is all")
    ask.add_argument("--authorize", action="store_true", help="allow this query to read them")
    for parser in (query, ask):
        parser.add_argument("--query", required=True, help="the question")
        parser.add_argument("--mode", default="normal", help="normal, or strict for signed and current events only")

    add_transfer_commands(top, handoff, action, group, positive)

"""Their options."""

from argparse import ArgumentParser
from collections.abc import Callable
from typing import Any

from workbench.cli.actions import with_arguments

GROUPS = {
    "provider": "set up models for chat, extraction and embedding",
    "recall": "keep what was learned in sessions, tied to its messages",
    "conversation": "what was asked with `workbench ask`",
}
_JOBS = ("chat", "extraction", "embedding")
_TABLE = ["json", "csv"]


def add_asking_commands(command: Callable[..., ArgumentParser], positive: Callable[[str], int]) -> None:
    embed = command("embed", "assistant.providers:embed", "build the index for search by meaning", ["json"])
    embed.add_argument("--rebuild", action="store_true", help="embed everything anew")
    embed.add_argument("--delete", action="store_true", help="remove the index")
    ask = command("ask", "assistant.asking:ask", "ask a model about the history; it can only read", ["json"])
    ask.add_argument("question", nargs="*", metavar="QUESTION", help="with none, read it from standard input")
    ask.add_argument("--resume", metavar="ID", help="go on with this conversation, or with the `last`")
    ask.add_argument("--plan", action="store_true", help="run no step until it is approved")
    ask.add_argument("--approve", action="store_true", help="with --resume: run the steps that wait")
    ask.add_argument("--max-steps", type=positive, metavar="N", help="for this turn")
    ask.add_argument("--max-usd", metavar="DOLLARS", help="for this turn")


def add_assistant_commands(
    groups: dict[str, Any], command: Callable[..., ArgumentParser], positive: Callable[[str], int]
) -> None:
    def action(words: str, summary: str, formats: list[str] | None = None) -> ArgumentParser:
        """From such as `recall approve ID...`."""
        group, name, *arguments = words.split()
        module = {"provider": "providers", "recall": "recalling", "conversation": "asking"}[group]
        parser = command(name, f"assistant.{module}:{group}_{name}", summary, formats or ["json"], groups[group])
        return with_arguments(parser, arguments)

    add = action("provider add NAME", "add openai, anthropic, gemini, openrouter, ollama, llama-cpp, or any with --url")
    add.add_argument("--url", default="", help="its address")
    add.add_argument("--kind", default="", choices=["", "openai", "anthropic", "gemini"], help="the API that it speaks")
    add.add_argument("--key-variable", default="", metavar="NAME", help="the variable that holds its key")
    add.add_argument("--ask-key", action="store_true", help="ask for its key, and keep that in the system's keyring")
    for job in _JOBS:
        add.add_argument(f"--{job}", metavar="MODEL", help=f"use this model of its for {job}")
    action("provider list", "the providers, and the model for each job", _TABLE)
    action("provider models NAME", "the models that one offers, with their prices", _TABLE)
    action("provider key NAME", "keep its key in the system's keyring")
    action("provider use JOB MODEL", "test a model, as PROVIDER:MODEL, and give it a job; `none` unsets that")
    action("provider test", "send each job's model a few words")
    action("provider remove NAME", "remove one, with its key")

    entry = action("recall add SESSION TEXT", "add an entry, and approve it")
    entry.add_argument("--message", action="append", required=True, help="its id or number; repeatable")
    entry.add_argument("--kind", default="fact", help="fact, decision, procedure, preference, warning…")
    entry.add_argument("--title", default="", help="a short name for it")
    entry.add_argument("--trigger", default="", help="when it applies")
    listing = action("recall list", "the entries, each with its trust", _TABLE)
    listing.add_argument("--status", choices=["unreviewed", "approved", "rejected", "superseded"], help="only these")
    search = action("recall search TEXT...", "find entries, the best first", _TABLE)
    search.add_argument("--trusted", action="store_true", help="only trusted ones; it fails unless the ledger verifies")
    search.add_argument("--limit", type=positive, default=10, help="how many to show")
    brief = action("recall brief [TEXT...]", "the trusted entries as Markdown for an agent")
    brief.add_argument("--max-bytes", type=positive, default=4000, metavar="N", help="its greatest size")
    for parser in (search, brief):
        parser.add_argument("--project", help="only this project")
        modes = parser.add_mutually_exclusive_group()
        for mode, meaning in {"semantic": "by meaning", "hybrid": "by words and meaning"}.items():
            modes.add_argument(f"--{mode}", dest="mode", action="store_const", const=mode, help=f"rank {meaning}")
    approve = action("recall approve ID...", "approve entries, and sign that in the ledger")
    approve.add_argument("--supersedes", metavar="ID", help="the entry that this one replaces")
    action("recall reject ID...", "reject entries")
    action("recall delete ID", "erase an entry's text")
    imported = action("recall import FILE", "add those of agentsview's sessions.db, or of JSON lines")
    imported.add_argument("--approve", action="store_true", help="approve those that were reviewed there")
    action("recall export", "print all as JSON lines")
    action("recall extract SESSION...", "have the extraction model propose entries")

    action("conversation list", "the conversations", _TABLE)
    action("conversation show ID", "print one")
    action("conversation compact ID", "have the model go on from a summary")
    action("conversation delete ID", "erase one")
    action("conversation save ID [FILE]", "save one as a notebook")

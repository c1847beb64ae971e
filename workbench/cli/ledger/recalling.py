"""Search a ledger, and give an agent its context back."""

from argparse import Namespace

from workbench.cli.ledger.opening import EVENT_COLUMNS, open_ledger, report
from workbench.formatting import counted


def search(options: Namespace) -> int:
    words, limit = " ".join(options.words), options.limit
    found = open_ledger(options).search(words, session_id=options.session_id, scopes=options.scope, limit=limit)
    lines = []
    for row in found["rows"]:
        mark = "signed" if row["is_signed"] else "UNSIGNED"
        lines += [" · ".join([mark, row["timestamp"], row["kind"], row["session_id"], row["source_ref"]])]
        lines += [f"  {row['snippet']}", ""]
    cut = f" These are the first {limit:,}; --limit shows more." * (found["total"] > limit)
    return report(options, found, [*lines, f"{counted(found['total'], 'hit')}.{cut}"], [*EVENT_COLUMNS, "snippet"])


def rehydrate(options: Namespace) -> int:
    result = open_ledger(options).rehydrate(
        options.session_id, options.query, mode=options.mode, scopes=options.scope, max_characters=options.max_chars
    )
    return report(options, result, result["context_block"].split("\n"))


def packet(options: Namespace) -> int:
    path = open_ledger(options).write_packet(options.session_id)
    return report(options, {"packet": path}, [f"Signed the ledger, and saved {path}"])

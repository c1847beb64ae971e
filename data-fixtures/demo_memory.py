"""The demo's memory: a tracedecay store of invented facts and symbols for one project, and two Markdown files."""

import json
import random
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, date, datetime, time
from hashlib import sha256
from pathlib import Path
from typing import Any

from workbench.memory import hrr
from workbench.stores.facts import entities_in

FACTS = {
    "decision": """
        Amounts are integers in minor units, and never floats
        Amounts are integers in minor units, and never floats.
        Invoice totals are rounded once, after tax
        Invoice totals are rounded per line, before tax
        Each ledger entry has one debit and one credit of the same amount
        Ledger entries are immutable, so a mistake is reversed by a new entry
        Balances are read from the accounts table
        Balances are no longer read from the accounts table
        A failed charge is retried 3 times
        A failed charge is retried 5 times
        Webhook deliveries time out after 10 seconds
        Webhook deliveries time out after 30 seconds
        Refunds may exceed the captured amount
        Refunds may never exceed the captured amount
        Invoice numbers have no gaps within a legal entity
        A finalised invoice is corrected by a Credit Note
        Proration counts whole days in the customer's time zone
        The Payment Gateway is called with an idempotency key
        Exchange rates are fixed when an invoice is finalised
        Draft invoices are deleted after 90 days
        The Tax Service is the only source of tax rates
    """,
    "code_area": """
        Rounding lives in billing/money.py
        Rounding lives in  billing/money.py.
        Currency exponents are a table in billing/money.py
        Invoice lines are built in billing/invoices.py
        The invoice list query in billing/invoices.py needs the customer index
        Leap days are handled in billing/proration.py
        The backfill in billing/ledger/migrate.py is safe to run twice
        The backfill in billing/ledger/migrate.py works in batches of 500 invoices
        Postings are checked for balance in billing/ledger/entries.py
        Running balances are cached by billing/ledger/balances.py
        The dunning job calls the notifier
        The notifier calls the dunning job
        Signatures of the Payment Gateway are verified in billing/webhooks.py
        Partial refunds are split across lines in billing/refunds.py
        Calls to the Tax Service are cached for an hour in billing/tax.py
        The Admin Console gets its types from the OpenAPI file
    """,
    "tool": """
        Run `make test` before every commit
        run `make test` before every commit.
        Before every commit, run `make test`
        `make test` needs Postgres on its default port
        Schema changes are generated with `alembic revision`
        Never edit a merged `alembic revision` by hand
        Dependencies are installed with pip
        Dependencies are installed with uv instead of pip
        The Admin Console is built with `pnpm build`
        The sandbox of the Payment Gateway accepts the key sk-test-424242424242
        The local database has DB_PASSWORD=demo-only-0000
        The dev server is listening on localhost:8012
        The stuck backfill had pid 31877
        A dump of the slow query plan is in /tmp/invoice-list-plan.txt
    """,
    "project": """
        The orders queue is drained by the fulfilment worker every minute
        The refunds queue is drained by the payout worker every minute
        The emails queue is drained by the mailer worker every minute
        The exports queue is drained by the reporting worker every minute
        The disputes queue is drained by the evidence worker every minute
        The Finance Team closes the books on the third working day
        The Finance Team signs off each change to the ledger
        No release goes out while the Finance Team closes the books
        Annual plans are a third of revenue
        Customers in the EU get reverse-charge invoices if their VAT id is valid
        The Admin Console is used by support staff only
        The Tax Service is down for maintenance on Sunday mornings
        A Credit Note takes its number from its own series
        The staging database is restored from a masked copy each night
    """,
    "user_pref": """
        **Always** write the failing test first
        Always write the failing test first
        Prefer plain functions over classes
        Prefer classes over plain functions
        Keep pull requests under 400 lines
        Commit messages say why, in the imperative
        Explain a query plan before adding an index
        Ask before adding a dependency
        Ask before adding a dependency that has native code
        Use table-driven tests for rounding cases
    """,
}
# Each file's symbols, and the files that it uses.
CODE = {
    "billing/money.py": ("Money Currency MINOR_UNITS round_half_even allocate convert format_amount", ""),
    "billing/database.py": ("Session transaction execute fetch_one fetch_all advisory_lock", ""),
    "billing/accounts.py": ("Account get_account open_account close_account legacy_balance", "money database"),
    "billing/tax.py": ("TaxRate TaxProvider rate_for apply_tax is_reverse_charge validate_vat_id", "money"),
    "billing/proration.py": ("Period days_in_period prorate unused_share next_anchor", "money"),
    "billing/ledger/entries.py": ("Entry Posting post_entry reverse_entry is_balanced entries_for", "money database"),
    "billing/ledger/balances.py": ("balance_of balance_at refresh_cache trial_balance", "entries database money"),
    "billing/invoices.py": (
        "Invoice Line create_draft add_line compute_total finalise next_number list_invoices void_invoice",
        "money tax proration entries database accounts",
    ),
    "billing/gateway.py": ("Gateway RETRY_LIMIT charge capture send_refund idempotency_key with_retry", "money"),
    "billing/refunds.py": ("Refund refund_invoice split_refund issue_credit_note", "invoices gateway entries money"),
    "billing/dunning.py": ("overdue_invoices schedule_retry send_reminder suspend", "invoices gateway accounts"),
    "billing/webhooks.py": ("verify_signature dispatch on_paid on_disputed", "invoices refunds entries database"),
    "billing/ledger/migrate.py": (
        "BATCH_SIZE backfill backfill_batch compare_balances cut_over", "entries balances accounts invoices database",
    ),
    "billing/api.py": ("get_invoice post_invoice post_refund post_webhook", "invoices refunds balances webhooks"),
    "tests/test_invoices.py": ("test_total test_leap_day test_gapless_numbers", "invoices proration money"),
    "tests/test_ledger.py": ("test_backfill_twice test_refund_balances test_reversal", "migrate entries balances"),
    "admin/src/client.ts": ("ApiClient request fetchInvoice createRefund formatMoney", ""),
    "admin/src/pages.tsx": ("renderInvoice renderRefundForm renderBalance useInvoice", "client"),
}  # fmt: skip
INSTRUCTIONS = {
    ".claude/CLAUDE.md": """# How I work

- Always write the failing test first
- Keep pull requests under 300 lines
- Say what you did not check

## Git

- Never force-push to `main`
- Rebase feature branches, and squash fixups
- Never force-push to `main`.
""",
    ".claude/projects/-home-demo-code-storefront/memory/MEMORY.md": """# Storefront

- Facet state lives in the URL, and is parsed in src/search/facets.tsx
- A guest cart is merged into the saved one at sign-in
- The Payment Gateway is called with an idempotency key
""",
}


@contextmanager
def new_store(path: Path) -> Iterator[sqlite3.Connection]:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as store, store:
        store.executescript(f"begin; {Path(__file__).with_name('tracedecay_schema.sql').read_text(encoding='utf-8')}")
        yield store


def add_fact(store: sqlite3.Connection, content: str, entities: Iterable[str] = (), **columns: Any) -> int:
    names = list(entities)
    vector = hrr.to_blob(hrr.tracedecay_vector(content, names), "real", is_single=True)
    row = {"content": content, "hrr_vector": vector} | columns
    insert = f"insert into memory_facts ({', '.join(row)}) values ({', '.join('?' * len(row))})"
    fact_id = store.execute(insert, list(row.values())).lastrowid or 0
    for name in names:
        store.execute("insert or ignore into memory_entities values (null, ?1, lower(?1), 0)", (name,))
        link = "select ?, entity_id from memory_entities where normalized_name = lower(?)"
        store.execute(f"insert into memory_fact_entities {link}", (fact_id, name))
    return fact_id


def write_demo_memory(home: Path, today: date) -> None:
    folder = home / ".tracedecay/projects/billing-api"
    with new_store(folder / "tracedecay.db") as store:
        _add_facts(store, int(datetime.combine(today, time(), UTC).timestamp()))
        _add_code(store)
    (folder / "store_manifest.json").write_bytes(b'{"project_root": "/home/demo/code/billing-api"}')
    for name, text in INSTRUCTIONS.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text, encoding="utf-8")


def _add_facts(store: sqlite3.Connection, now: int) -> None:
    rng = random.Random(0)
    for category, lines in FACTS.items():
        texts = [line.strip() for line in lines.strip().splitlines()]
        for text, age in zip(texts, sorted(rng.sample(range(88 * 86400), len(texts)), reverse=True), strict=True):
            helpful, unhelpful = rng.choice([0, 0, 0, 1, 2, 3, 5, 9]), rng.choice([0, 0, 0, 0, 0, 1, 3])
            fact_id = add_fact(
                store, text, entities_in(text), category=category, helpful_count=helpful, unhelpful_count=unhelpful,
                trust_score=round(0.5 + 0.05 * helpful - 0.1 * unhelpful, 2), created_at=now - age,
                updated_at=now - age, retrieval_count=helpful + unhelpful + rng.randint(0, 20),
            )  # fmt: skip
            logged = now - age, fact_id, json.dumps({"category": category})
            store.execute("insert into memory_oplog values (null, ?, 'add', ?, ?)", logged)
        rows = store.execute("select hrr_vector from memory_facts where category = ?", (category,)).fetchall()
        vectors: list[Any] = [hrr.from_blob(blob, "real") for (blob,) in rows][: -2 if category == "tool" else None]
        bank = hrr.to_blob(sum(vectors) / len(vectors), "real", is_single=True)  # type: ignore[arg-type]
        store.execute("insert into memory_banks values (?, ?, ?, ?)", (category, bank, len(vectors), now))


def _add_code(store: sqlite3.Connection) -> None:
    rng = random.Random(0)
    files: dict[str, list[tuple[str, str]]] = {}
    for path, (names, used) in CODE.items():
        own = files[Path(path).stem] = []
        for line, name in zip(range(8, 999, 23), names.split(), strict=False):
            kind = "const" if name.isupper() else "class" if name[0].isupper() else "function"
            symbol = f"{kind}:{sha256(f'{path}:{kind}:{name}:{line}'.encode()).hexdigest()[:32]}"
            row = (
                symbol,
                kind,
                name,
                f"{path}::{name}",
                path,
                line,
                line + 20,
                f"{name}(…)" if kind == "function" else None,
            )
            store.execute("insert into nodes values (?, ?, ?, ?, ?, ?, ?, ?)", row)
            pools = [own, own, *(files[stem] for stem in used.split())]
            for pool in rng.choices(pools, k=rng.randint(2, 4)) if kind == "function" else []:
                for target, its_kind in rng.sample(pool, bool(pool)):
                    edge = symbol, target, "calls" if its_kind == "function" else "uses", line + rng.randint(1, 19)
                    store.execute("insert into edges values (?, ?, ?, ?)", edge)
            own.append((symbol, kind))

"""The commands under `workbench ledger` that take a ledger beyond this machine."""

from argparse import ArgumentParser
from collections.abc import Callable
from typing import Any


def add_transfer_commands(
    top: Any, handoff: Any, action: Callable[..., ArgumentParser], group: Callable[..., Any],
    positive: Callable[[str], int],
) -> None:  # fmt: skip
    def flag(parser: ArgumentParser, name: str, meaning: str) -> None:
        parser.add_argument(name, action="store_true", help=meaning)

    backup, sync = group("backup", "encrypted copies, and remotes", top), group("sync", "compare with a remote", top)
    device, lease = group("device", "the machines that share it", top), group("lease", "one writer at a time", top)

    export = action("export", "backups:export", "write the ledger to one file, unencrypted")
    export.add_argument("--out", required=True, metavar="FILE", help="such as ledger.tar.gz")
    flag(export, "--overwrite", "even if the file exists")
    takers = [
        action("import", "backups:restore", "take an export or a backup, once it has passed its check"),
        action("restore", "backups:restore", "the same as `ledger import`", backup),
    ]
    for parser in takers:
        parser.add_argument("file", metavar="FILE")
        parser.add_argument("--trust", action="append", default=[], metavar="KEY_ID", help="accept this signer")
        flag(parser, "--include-keys", "take its signing key, if the store has none")
    run = action("run", "backups:run", "sign and encrypt the ledger, and delete older backups", backup)
    run.add_argument("--out-dir", required=True, metavar="PLACE", help="a folder or an fsspec address")
    status = action("status", "backups:status", "list the backups", backup, ["csv"])
    status.add_argument("--out-dir", metavar="PLACE", help="the default is every place that this ledger has used")
    flag(status, "--check", "read each, and compare it with its hash")

    push = action("push", "remotes:push", "send the ledger to a remote", backup)
    pull = action("pull", "remotes:pull", "take the remote's newer events", backup)
    check = action("check", "remotes:check", "say which side is ahead", sync)
    fork = action("fork-import", "remotes:fork_import", "put another branch's events in quarantine", sync)
    fork.add_argument("source", metavar="SOURCE", help="a remote, an export or a backup")

    acquire = action("acquire", "remotes:acquire", "become the one device that may push", lease)
    release = action("release", "remotes:release", "give that up", lease)
    holder = action("status", "remotes:holder", "say who holds it", lease)
    steal = action("steal", "remotes:steal", "take it from its holder", lease)
    flag(steal, "--force", "needed: what the holder has not pushed will be a fork")

    issue = action("issue", "remotes:issue", "push, give up the lease, and write a file for the other machine", handoff)
    issue.add_argument("--session-id", default="default", metavar="ID", help="the session to resume there")
    accept = action("accept", "remotes:accept", "pull, check, take the lease, and print the session's context", handoff)
    accept.add_argument("file", metavar="FILE")
    accept.add_argument("--target", metavar="PLACE", help="where the remote is, if not in the file's folder")
    accept.add_argument("--max-chars", type=positive, default=12_000, metavar="N", help="of the context")

    own = action("init", "devices:init", "show this device, and how to approve it on another", device)
    action("list", "devices:listed", "list them", device, ["csv"])
    approve = action("approve", "devices:approve", "let one open later backups, and believe its pushes", device)
    approve.add_argument("id", nargs="?", metavar="DEVICE_ID")
    for key in ("--public-key", "--x25519-public-key"):
        approve.add_argument(key, metavar="HEX", help="as `device init` prints it there")
    action("revoke", "devices:revoke", "end that", device).add_argument("id", metavar="DEVICE_ID")

    for parser in (own, approve):
        parser.add_argument("--label", help="a name for it")
    for parser in (push, pull, check, acquire, release, holder, steal, issue):
        parser.add_argument("--target", required=True, metavar="PLACE", help="a folder or an fsspec address")
    for parser in (acquire, steal, accept):
        parser.add_argument("--ttl", type=positive, default=3600, metavar="SECONDS", help="how long the lease lasts")
    for parser in (*takers, pull):
        flag(parser, "--replace", "even if this ledger has diverged or is damaged; it is set aside")
    for parser in (export, run, push, issue):
        flag(parser, "--include-keys", "with the private key that signs checkpoints")
    for parser in (run, push):
        parser.add_argument("--keep", type=int, default=14, metavar="N", help="the default is 14; 0 keeps all")
        parser.add_argument("--keep-days", type=int, metavar="DAYS", help="also delete those that are older")
        flag(parser, "--this-device-only", "even with no passphrase and no other approved device")
    for parser in (*takers, run, push, pull, fork, issue, accept):
        parser.add_argument("--passphrase-file", metavar="FILE", help="or set WORKBENCH_BACKUP_PASSPHRASE")

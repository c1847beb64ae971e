"""`workbench backup` and `workbench restore`."""

from argparse import Namespace
from datetime import UTC, datetime

from workbench import backup
from workbench.backup.saving import file_for
from workbench.cli.ledger.passphrases import with_passphrase
from workbench.cli.opening import open_history, sync_aloud
from workbench.cli.output import print_json, say, warn
from workbench.errors import UsageError
from workbench.files import workbench_home
from workbench.formatting import counted


def back_up(options: Namespace) -> None:
    _require_own_folder(options)
    # Refuse a mistake before a long sync.
    if not (folder := file_for(options.target, datetime.now(UTC), overwrite=options.overwrite).parent).exists():
        warn(f"There is no folder {folder} yet, so this makes a new one.")

    def save(passphrase: str | None) -> backup.Saved:
        if passphrase and not options.no_sync:
            sync_aloud(open_history(options), text=True, will_query=False, needs_sessions=False)
        return backup.back_up(options.target, passphrase, overwrite=options.overwrite)

    saved = with_passphrase(options, save, is_new=True)
    if options.format == "json":
        print_json(saved._asdict())
    else:
        say(f"Wrote {saved.path}: {counted(saved.files, 'file')} in {saved.size / 1e6:,.1f} MB.")
        print("Nothing but its passphrase opens it.")


def restore(options: Namespace) -> None:
    _require_own_folder(options)
    choices = {"replace": options.replace, "dry_run": options.dry_run}
    done = with_passphrase(options, lambda passphrase: backup.restore(options.file, passphrase, **choices))
    made = f"{done.created_at:%Y-%m-%d %H:%M} UTC"
    if options.format == "json":
        print_json(done._asdict())
    elif done.is_restored:
        say(f"Restored {counted(done.sessions or 0, 'session')} and your state of {made} to {workbench_home()}.")
    else:
        print(f"The backup of {made} is whole: {counted(done.files, 'file')}, {done.size / 1e6:,.1f} MB unpacked.")
    if done.is_restored:
        _tell_consequences(done, made)


def _tell_consequences(done: backup.Restored, made: str) -> None:
    if done.set_aside:
        warn(f"What was here, with any later settings, marks and ledger events, is now in {done.set_aside}.")
        warn("It is not encrypted, and if it is damaged `workbench forget` misses it. Delete it once you are sure.")
    if done.missing_sessions:
        lacking = counted(done.missing_sessions, "session")
        warn(f"The backup lacks {lacking} that you had. A sync adds again those whose transcripts still exist.")
    if done.still_forgotten is None:
        warn(f"Nothing here tells what you forgot after {made}. Any such session is back: forget it again.")
    elif done.still_forgotten:
        warn(f"Forgotten since the backup, and not brought back: {counted(done.still_forgotten, 'session')}.")
    if done.keeps_login:
        warn("The login and the viewers' links are as they were here, and not the backup's.")


def _require_own_folder(options: Namespace) -> None:
    if options.demo or options.store or options.team_target:
        raise UsageError("A backup is of your own Workbench folder, so it cannot go with --demo, --store or --team.")

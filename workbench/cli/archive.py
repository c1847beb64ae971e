"""`workbench sync` and `workbench import`."""

from argparse import Namespace

from workbench.cli.opening import open_history, sync_aloud, warn_of
from workbench.cli.output import print_json
from workbench.formatting import counted, printable


def sync(options: Namespace) -> None:
    history = open_history(options)
    report = sync_aloud(history, text=True, will_query=False)
    history.keep_up(index=not options.no_index)
    size = history.catalog.size()
    if options.format == "json":
        files = {"files_found": report.files_found, "files_read": len(report.files_read)}
        print_json({**files, "problems": report.problems, "archive_bytes": size})
    else:
        print(
            f"Found {counted(report.files_found, 'file')}, of which {len(report.files_read):,} had changed. "
            f"The archive holds {size / 1e6:,.1f} MB."
        )


def import_path(options: Namespace) -> int:
    history = open_history(options)
    imported = history.import_path(options.file)
    warn_of(history, imported.problems)
    if options.format == "json":
        print_json(imported._asdict())
    else:
        sessions = f"{counted(imported.sessions, 'session')} of {', '.join(imported.agents) or 'no agent'}"
        print(printable(f"Imported {options.file}: {sessions}, {imported.new_sessions:,} of them new."))
    return int(bool(imported.failed_files))

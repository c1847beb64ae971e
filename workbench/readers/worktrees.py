"""Project folders: a linked git worktree is traced to its repository, while it is still on disk."""

import os
import re
from functools import cache

from workbench.regexes import regex

_LINK = regex(r"gitdir: (.+?)(?:[/\\]\.(?:git|bare))?[/\\]worktrees[/\\][^/\\\n]+$")


@cache
def repository_of(folder: str) -> str | None:
    """The main checkout of the linked worktree that holds `folder`, if one does."""
    # A network path from a transcript is never opened.
    if not os.path.isabs(folder) or folder.startswith(("//", "\\\\")):
        return None
    link = os.path.join(folder, ".git")
    if not os.path.exists(link):
        parent = os.path.dirname(folder)
        return repository_of(parent) if parent != folder else None
    if not os.path.isfile(link) or not os.access(link, os.R_OK):
        return None
    with open(link, encoding="utf-8", errors="replace") as file:
        match = _LINK.match(file.readline(4096).strip())
    return os.path.normpath(os.path.join(folder, match[1])) if match else None


def folder_of_uri(uri: str | None) -> str | None:
    """The path in a `file:` address, which may have been written on another system."""
    from urllib.parse import unquote, urlsplit

    return re.sub(r"^/(?=[A-Za-z]:)", "", unquote(urlsplit(uri).path)) if uri and uri.startswith("file:") else None

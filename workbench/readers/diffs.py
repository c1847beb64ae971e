"""Count the lines that an edit adds and removes."""

from collections.abc import Iterable


def line_count(text: str) -> int:
    return text.count("\n") + (not text.endswith("\n")) if text else 0


def diff_counts(lines: Iterable[str]) -> tuple[int, int]:
    """Lines added and removed by the body of a diff."""
    signs = [line[:1] for line in lines]
    return signs.count("+"), signs.count("-")


def replacement_counts(old: str, new: str) -> tuple[int, int]:
    """Lines added and removed when `old` becomes `new`, less those that they share at either end."""
    before, after = (text.removesuffix("\n").split("\n") if text else [] for text in (old, new))
    for _ in range(2):
        while before and after and before[-1] == after[-1]:
            del before[-1], after[-1]
        before.reverse()
        after.reverse()
    return len(after), len(before)

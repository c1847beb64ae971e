"""Which part of a long list is on show."""

from typing import Any, NamedTuple


class Paging(NamedTuple):
    """The `page` setting holds a panel's title and a number, or only the number for a list without a title."""

    title: str
    setting: str
    size: int

    def number(self, total: int) -> int:
        title, _, number = self.setting.rpartition(" ")
        wanted = int(number) if title == self.title and number.isdecimal() and len(number) < 9 else 1
        return max(min(wanted, -(-total // self.size)), 1)

    def shown(self, total: int) -> slice:
        start = (self.number(total) - 1) * self.size
        return slice(start, min(start + self.size, total))

    def pager(self, total: int) -> dict[str, Any]:
        """The values of the pager's template."""
        shown, prefix = self.shown(total), f"{self.title} ".lstrip()
        count = shown.stop - shown.start
        return {"page": self.number(total), "start": shown.start, "count": count, "total": total, "prefix": prefix}

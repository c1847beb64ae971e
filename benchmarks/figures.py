"""What a benchmark finds, and the table of it."""

from collections.abc import Mapping
from typing import NamedTuple

HEADER = ["| Figure | Measured | Target | | Beside it |", "|---|--:|--:|---|---|"]


class Figure(NamedTuple):
    name: str
    value: float
    unit: str = ""
    at_most: float | None = None
    beside: str = ""

    @property
    def is_missed(self) -> bool:
        return self.at_most is not None and self.value > self.at_most

    def row(self) -> str:
        if self.at_most is None:
            return f"| {self.name} | {spelled(self.value, self.unit)} | | | {self.beside} |"
        value, target = spelled(self.value, self.unit), spelled(self.at_most, self.unit)
        return f"| {self.name} | {value} | {target} | {'**missed**' if self.is_missed else 'met'} | {self.beside} |"


def spelled(value: float, unit: str = "") -> str:
    return f"{value:,.0f} {unit}".strip() if value >= 100 else f"{value:.3g} {unit}".strip()


def listed(values: Mapping[str, float], unit: str = "s") -> str:
    return ", ".join(f"{name} {spelled(value, unit)}" for name, value in values.items())


def ratio(name: str, values: Mapping[str, float], at_most: float | None = None, unit: str = "s") -> Figure:
    """The first of the values over the least of the others."""
    ours, *others = values.values()
    return Figure(name, ours / min(others), "", at_most, listed(values, unit))

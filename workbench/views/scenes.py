"""Points, and links between them: a canvas to explore on a live page, and a chart elsewhere."""

from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from workbench.views.theme import CHART_CONFIG, OTHER

_STATIC_POINTS = 2000
_STATIC_LABELS = 30
_LAYOUT_STEPS = 160
_GRAVITY = np.array([0.9, 1.3], np.float32)  # A canvas is wider than it is tall.


class Colouring(NamedTuple):
    codes: NDArray[Any]  # For each point, its place in `legend`.
    legend: list[tuple[str, str]]  # Name and colour.


@dataclass(frozen=True)
class Scene:
    key: str  # The view is fitted anew when this changes.
    points: NDArray[Any]
    colouring: Colouring
    describe: Callable[[int], str]
    choose: Callable[[int, bool], dict[str, str]]  # The settings that a click, or a double click, on a point makes.
    marked: Sequence[int] = ()
    region: Sequence[float] | None = None  # The box that is selected. Empty if one could be.
    edges: Sequence[tuple[int, int]] = ()
    path: Sequence[int] = ()
    radii: Sequence[float] = ()
    labels: Mapping[int, str] = field(default_factory=dict)  # The first win where they overlap.
    is_directed: bool = False

    def for_browser(self) -> dict[str, object]:
        """Texts stay here until the pointer is on one."""
        return {
            "key": self.key,
            "points": b64encode(self.points.astype("<f4").tobytes()).decode(),
            "codes": b64encode(self.colouring.codes.astype(np.uint8).tobytes()).decode(),
            "palette": [colour for _, colour in self.colouring.legend],
            "labels": list(map(list, self.labels.items())),
            "edges": list(map(list, self.edges)),
            "region": self.region if self.region is None else list(self.region),
            "isDirected": self.is_directed,
        } | {name: list(getattr(self, name)) for name in ("marked", "path", "radii")}

    def as_chart(self) -> dict[str, Any]:
        """A Vega-Lite specification, with an even sample of a large map."""
        places, colours = self.points.tolist(), [colour for _, colour in self.colouring.legend]
        dots = [
            _at(places[index])
            | {"colour": colours[self.colouring.codes[index]], "size": 3 * self.radii[index] ** 2 if self.radii else 30}
            for index in range(0, len(places), -(-len(places) // _STATIC_POINTS))
        ]
        links = [_at(places[a]) | {"x2": places[b][0], "y2": places[b][1]} for a, b in self.edges]
        names = [_at(places[index]) | {"text": text} for index, text in list(self.labels.items())[:_STATIC_LABELS]]
        as_given = {"colour": {"field": "colour", "scale": None}, "size": {"field": "size", "scale": None}}
        layers: list[tuple[Any, Any, Any]] = [
            (links, {"type": "rule", "color": OTHER, "opacity": 0.3}, {end: {"field": end} for end in ("x2", "y2")}),
            (dots, {"type": "circle", "opacity": 0.85}, {"color": as_given["colour"], "size": as_given["size"]}),
            (names, {"type": "text", "dy": -12, "color": "#4b5563", "fontSize": 10}, {"text": {"field": "text"}}),
        ]
        axes = {axis: {"field": axis, "type": "quantitative", "axis": None, "scale": {"zero": False}} for axis in "xy"}
        return {
            "height": 480,
            "config": CHART_CONFIG,
            "layer": [{"data": {"values": rows}, "mark": mark, "encoding": axes | more} for rows, mark, more in layers],
        }


def _at(place: list[float]) -> dict[str, Any]:
    return {"x": place[0], "y": place[1]}


def by_name(names: Sequence[str | None], colours: Mapping[str, str]) -> Colouring:
    """Names that have no colour are drawn as one."""
    present = set(names)
    legend = [(name, colour) for name, colour in colours.items() if name in present][:250]
    places = {name: place for place, (name, _) in enumerate(legend)}
    codes = np.array([places.get(name or "", len(legend)) for name in names], np.uint8)
    return Colouring(codes, legend + [("other", OTHER)] * bool(present - places.keys()))


def by_amount(amounts: NDArray[Any], steps: Sequence[tuple[float, str, str]], lacking: str) -> Colouring:
    """`steps` has the least amount, name and colour of each class. NaN, or less than all, is `lacking`."""
    codes = np.searchsorted([least for least, _, _ in steps], np.nan_to_num(amounts, nan=-np.inf), side="right")
    return Colouring(codes, [(lacking, OTHER), *((name, colour) for _, name, colour in steps)])


class Layout:
    """Places the nodes of a network by springs and repulsion. One that was placed before starts where it was."""

    def __init__(self) -> None:
        self._nodes: list[str] = []
        self._points: NDArray[Any] = np.empty((0, 2), np.float32)

    def place(self, nodes: list[str], edges: Sequence[tuple[int, int]]) -> NDArray[Any]:
        if nodes != self._nodes:
            before = dict(zip(self._nodes, self._points, strict=True))
            is_known = np.array([node in before for node in nodes], bool)
            points = np.random.default_rng(0).normal(0, 1, (len(nodes), 2)).astype(np.float32)
            heat = np.sqrt(len(nodes)) / 2
            if is_known.sum() * 4 > len(nodes):
                points[is_known] = [before[node] for node in nodes if node in before]
                anchors = {
                    new: old for edge in edges for new, old in (edge, edge[::-1]) if is_known[old] > is_known[new]
                }
                points[list(anchors)] += points[list(anchors.values())]
                heat /= 5
            else:
                points *= heat
            self._nodes, self._points = nodes, _settled(points, np.array(edges, np.intp).reshape(-1, 2), heat)
        return self._points


def _settled(points: NDArray[Any], edges: NDArray[Any], heat: float) -> NDArray[Any]:
    ends, others = edges.ravel(), edges[:, ::-1].ravel()
    degrees = np.bincount(ends, minlength=len(points))
    # The links of a hub are slack, or it would pull all its neighbours into a knot.
    stiffness = 1.2 / np.sqrt(np.maximum(degrees[ends], degrees[others]))
    masses = (np.sqrt(degrees + 1) / 1.5).astype(np.float32)
    for reach in np.linspace(heat, 0.02, _LAYOUT_STEPS):
        squares = (points**2).sum(axis=1)
        repulsion = masses[:, None] * masses / np.maximum(squares[:, None] + squares - 2 * points @ points.T, 0.01)
        np.fill_diagonal(repulsion, 0)
        force = points * repulsion.sum(axis=1)[:, None] - repulsion @ points - points * _GRAVITY * masses[:, None]
        spans = points[others] - points[ends]
        np.add.at(force, ends, (spans * (np.hypot(*spans.T) * stiffness)[:, None]).astype(np.float32))
        strength = np.hypot(*force.T)[:, None] + 1e-9
        points += force / strength * np.minimum(strength / 4, reach)
    return points

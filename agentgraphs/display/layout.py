"""Where the boxes and arrows of a diagram go. Grandalf puts them in layers."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

from grandalf.graphs import Edge, Graph, Vertex  # type: ignore[import-untyped]
from grandalf.layouts import SugiyamaLayout  # type: ignore[import-untyped]

Point = tuple[float, float]
Link = tuple[str, str]

_MARGIN = 6
_BETWEEN_BOXES = 14
_LAYERS_ACROSS = 5
_LOOP = 26


@dataclass(frozen=True)
class Layout:
    """One connected part of a diagram."""

    width: float
    height: float
    corners: dict[str, Point]
    """The top left of each box."""
    paths: dict[Link, str]
    """Each arrow, as SVG path data."""


@lru_cache(maxsize=32)  # A live view draws the same shape many times, in other colours.
def lay_out(ids: tuple[str, ...], links: tuple[Link, ...], size: Point) -> list[Layout]:
    """Boxes go into layers in the order of `ids`, so an arrow to an earlier one points back."""
    vertices = [Vertex(name) for name in ids]
    pairs = {tuple(sorted(map(ids.index, link))) for link in links if link[0] != link[1]}
    parts = Graph(vertices, [Edge(vertices[a], vertices[b]) for a, b in sorted(pairs)]).C
    parts.sort(key=lambda part: min(map(vertices.index, part.sV)))
    return [_lay_out_part(part, ids, links, size) for part in parts]


def _lay_out_part(part: Any, ids: tuple[str, ...], links: tuple[Link, ...], size: Point) -> Layout:
    """Layers go from left to right, unless there are so many that downwards fits better."""
    views = {vertex.data: SimpleNamespace(w=0, h=0) for vertex in part.sV}
    for vertex in part.sV:
        vertex.view = views[vertex.data]
    layered = SugiyamaLayout(part)
    layered.init_all()
    breadth = max(sum(vertex in part.sV for vertex in layer) for layer in layered.layers)
    across = len(layered.layers) <= max(_LAYERS_ACROSS, breadth)
    thick, long = size[::-1] if across else size
    for view in views.values():
        view.w, view.h = thick, long
    layered.xspace = _BETWEEN_BOXES
    layered.yspace = min(44 + 3 * breadth, 160) if across else 30
    layered.draw()
    widest = [v.data for v in max(layered.layers, key=len) if v in part.sV]
    if widest and ids.index(widest[0]) > ids.index(widest[-1]):  # Mirror it, so that E1 is first.
        for vertex in (vertex for layer in layered.layers for vertex in layer):
            vertex.view.xy = -vertex.view.xy[0], vertex.view.xy[1]

    def route(link: Link) -> list[Point]:
        """Points as (sideways, onwards), from the edge of one box to the edge of the other."""
        (x, y), (to_x, to_y) = views[link[0]].xy, views[link[1]].xy
        if link[0] == link[1]:
            side = x + thick / 2
            return [(side, y - long / 4), (side + _LOOP, y), (side, y + long / 4)]
        half = long / 2 if to_y > y else -long / 2
        shift = half / abs(half) * thick / 7 if link[::-1] in links else 0
        bends = sorted(passes.get(frozenset(link), ()), key=lambda point: point[1] * half)
        through = [(side + shift, on + end) for side, on in bends for end in (-half, half)]
        return [(x + shift, y + half), *through, (to_x + shift, to_y - half)]

    passes = {
        frozenset(vertex.data for vertex in edge.v): [
            stops[rank].view.xy for rank in sorted(stops)[1:-1]
        ]
        for edge, stops in layered.ctrls.items()
    }
    routes = {link: route(link) for link in links if link[0] in views}
    boxes = {name: (v.xy[0] - thick / 2, v.xy[1] - long / 2) for name, v in views.items()}
    points = [*boxes.values(), *((x + thick, y + long) for x, y in boxes.values())]
    points += [point for points_of in routes.values() for point in points_of]
    left, top = (min(values) - _MARGIN for values in zip(*points, strict=True))
    right, bottom = (max(values) + _MARGIN for values in zip(*points, strict=True))

    def place(point: Point) -> Point:
        x, y = round(point[0] - left, 1), round(point[1] - top, 1)
        return (y, x) if across else (x, y)

    def curve(points: list[Point], is_loop: bool) -> str:
        if is_loop:
            start, (far, _), end = points
            controls = [(far, start[1]), (far, end[1]), end]
        else:
            controls = []
            for (x, y), (to_x, to_y) in pairwise(points):
                controls += [(x, (y + to_y) / 2), (to_x, (y + to_y) / 2), (to_x, to_y)]
        first, *rest = ("{},{}".format(*place(point)) for point in [points[0], *controls])
        return f"M{first} C{' '.join(rest)}"

    return Layout(
        *place((right, bottom)),
        corners={name: place(corner) for name, corner in boxes.items()},
        paths={link: curve(points, link[0] == link[1]) for link, points in routes.items()},
    )

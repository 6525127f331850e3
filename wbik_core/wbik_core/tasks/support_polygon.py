"""Keep the centre of mass over the contacts."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.attributes import as_names, requiring
from wbik_core.errors import InputError, UnknownNameError
from wbik_core.model.geometry import sole_points
from wbik_core.model.robot import Robot
from wbik_core.tasks.rows import Slot
from wbik_core.tasks.task import Task

MAX_POINTS = 64


class SupportPolygonTask(Task):
    """Keeps the centre of mass, seen from above, `margin` inside the convex hull of the active contacts' points.

    It moves no foot by itself only if the feet have tasks of a higher priority.

    Args:
        contacts: Links, whose soles are found in their collision geometry, or a mapping from links to
            their points (n, 3). All are active at first.
        margin: In metres.
    """

    kind = "support_polygon"
    one_sided = True
    default_gain = 3.0  # braking faster than sqrt(g / height) would push the centre of pressure past the margin

    margin = requiring("from 0 to 10 metres", lambda value: isinstance(value, int | float) and 0 <= value <= 10)

    def __init__(
        self,
        contacts: Iterable[str] | Mapping[str, ArrayLike | None],
        *,
        margin: float = 0.02,
        name: str = "balance",
        max_speed: float = 0.1,
        **options: Any,
    ) -> None:
        super().__init__(name=name, max_speed=max_speed, **options)
        given = contacts if isinstance(contacts, Mapping) else dict.fromkeys(as_names(contacts, "contacts"))
        self._points = {link: None if points is None else self._as_points(points) for link, points in given.items()}
        self.margin, self._active = margin, tuple(given)
        if not given:
            raise InputError(f"task {name!r} needs a contact")

    @property
    def contacts(self) -> tuple[str, ...]:
        return tuple(self._points)

    @property
    def active(self) -> tuple[str, ...]:
        """The contacts that carry weight. Assign to switch them."""
        return self._active

    @active.setter
    def active(self, links: Iterable[str]) -> None:
        self._active = self.check_active(links)
        self.revision += 1

    def check_active(self, links: Iterable[str]) -> tuple[str, ...]:
        chosen = tuple(dict.fromkeys([links] if isinstance(links, str) else links))
        for link in chosen:
            if link not in self._points:
                raise UnknownNameError("contact", link, self._points)
        if sum(3 if (points := self._points[link]) is None else len(points) for link in chosen) < 3:
            raise InputError(f"task {self.name!r} needs three contact points or more to stand on")
        return chosen

    def polygon(self, robot: Robot, q: Array) -> Array:
        """The hull's corners (n, 3) in the world, anticlockwise."""
        soles, poses = self.soles(robot), robot.frame_poses(q, self._active)
        points = np.vstack(
            [soles[link] @ pose[:3, :3].T + pose[:3, 3] for link, pose in zip(self._active, poses, strict=True)]
        )
        return polygon_around(points)

    def rows(self, robot: Robot, q: Array) -> tuple[int, int]:
        return sum(map(len, self.soles(robot).values())), 0

    def describe(self, robot: Robot, slot: Slot) -> None:
        robot.require_mass()
        self.check_active(self._active)
        entries = [(link, point) for link, points in self.soles(robot).items() for point in points]
        if len(entries) > MAX_POINTS:
            raise InputError(f"task {self.name!r} has more than {MAX_POINTS} contact points")
        for info, (link, point) in zip(slot.info, entries, strict=True):
            body, offset = robot.frame(link)
            info["column"], info["vector"], info["target"] = body, offset[:3] @ [*point, 1.0], link in self._active
        slot.record["margin"] = self.margin

    def soles(self, robot: Robot) -> dict[str, Array]:
        """Each contact's points (n, 3), in its link's frame."""
        soles = {link: sole_points(robot, link) if points is None else points for link, points in self._points.items()}
        self._points = dict(soles)
        return soles

    def _as_points(self, value: ArrayLike) -> Array:
        points = self._finite(value, "contact points")
        if not points.size or points.size % 3:
            raise InputError(f"the contact points of task {self.name!r} must be three numbers each")
        return points.reshape(-1, 3)


def polygon_around(points: Array) -> Array:
    """Those of the (n, 3) points that are corners of their convex hull seen from above, anticlockwise."""
    return np.asarray(points[_hull(points[:, :2].tolist())] if len(points) > 1 else points)


def _hull(points: list[list[float]]) -> list[int]:
    """The corners' indices, anticlockwise, by the monotone chain. SciPy's hull may open a file on each call."""
    order, corners = sorted(range(len(points)), key=points.__getitem__), []
    for side in (order, order[::-1]):
        chain: list[int] = []
        for index in side:
            while len(chain) > 1:
                (ax, ay), (bx, by), (x, y) = points[chain[-2]], points[chain[-1]], points[index]
                if (bx - ax) * (y - ay) > (by - ay) * (x - ax):
                    break
                chain.pop()
            chain.append(index)
        corners += chain[:-1]
    return corners

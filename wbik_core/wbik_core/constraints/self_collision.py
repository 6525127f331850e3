"""The collision constraint."""

import dataclasses
import warnings
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.collision.obstacles import Obstacle
from wbik_core.collision.pairs import LinkPair, Pairs, choose_pairs
from wbik_core.collision.scene import Clearance, CollisionScene
from wbik_core.collision.shapes import CollisionShapes
from wbik_core.constraints.constraint import Constraint
from wbik_core.errors import InputError, UnknownNameError
from wbik_core.files import PathLike
from wbik_core.kernels.collision import pairs as collision
from wbik_core.model.robot import Robot

MAX_OBSTACLES = 1000


class GeometryWarning(UserWarning):
    """A link's visual geometry stands in for its collision geometry, or a mesh is missing."""


class SelfCollision(Constraint):
    """Keeps the robot's links `margin` from each other, and from any obstacles. It outranks every task.

    An approach slows to the margin, and a start inside it backs out. It never makes a step infeasible:
    where the limits leave no way to keep the margin, the step comes as near as it can. One serves one
    robot, in any number of solvers.

    Args:
        margin: In metres, between the shapes.
        shapes: `CollisionShapes`, or the path of saved ones. By default they are fitted to the URDF's geometry.
        pairs: The pairs of links to watch; an empty list watches obstacles alone. By default they come from
            the SRDF, or else from sampling.
        ignore: Pairs of links that are never watched.
        reference: A configuration that is known to be good. A pair that is inside the margin there gets a
            smaller one. By default a pair must be inside both at the first configuration and at all zeros.
        gain: The rate at which an approach slows, in 1/s.
        max_speed: How fast it backs out, in m/s.
    """

    kind = "collision"

    def __init__(
        self,
        *,
        margin: float = 0.02,
        shapes: CollisionShapes | PathLike | None = None,
        pairs: Iterable[LinkPair] | None = None,
        ignore: Iterable[Sequence[str]] = (),
        reference: ArrayLike | None = None,
        gain: float | None = None,
        max_speed: float = 0.2,
        name: str = "collision",
        enabled: bool = True,
    ) -> None:
        super().__init__(name=name, gain=gain, max_speed=max_speed, enabled=enabled, tolerance=5e-4)
        if not (isinstance(margin, int | float) and 0 <= margin <= 10):
            raise InputError(f"the collision margin must be from 0 to 10 metres, not {margin!r}")
        self._margin, self._reference = float(margin), reference
        self._shapes = shapes if shapes is None or isinstance(shapes, CollisionShapes) else CollisionShapes.load(shapes)
        self._given = None if pairs is None else _as_pairs(pairs)
        self._ignored = set(map(frozenset, _as_pairs(ignore)))
        self._obstacles: dict[str, Obstacle] = {}
        self._robot: Robot | None = None
        self._pairs: Pairs | None = None
        self._watch: CollisionScene | None = None

    @property
    def margin(self) -> float:  # type: ignore[override]
        return self._margin

    @property
    def shapes(self) -> CollisionShapes:
        self._bound()
        assert self._shapes
        return self._shapes

    @property
    def pairs(self) -> Pairs:
        """Which pairs are watched, which have smaller margins, and why the others are left out."""
        self._bound()
        assert self._pairs
        return self._pairs

    @property
    def obstacles(self) -> Mapping[str, Obstacle]:
        return MappingProxyType(self._obstacles)

    def bind(self, robot: Robot, q: ArrayLike | None = None) -> "SelfCollision":
        """Fit the shapes and choose the pairs, with q as the first configuration. A solver's first step does this."""
        if self._robot is not None and self._robot.description.text != robot.description.text:
            raise InputError(f"this collision constraint belongs to robot {self._robot.name!r}")
        if self._robot is None:
            if self._shapes is None:
                self._shapes = CollisionShapes.fit(robot)
                if self._shapes.warnings:
                    warnings.warn("; ".join(self._shapes.warnings), GeometryWarning, stacklevel=2)
            poses = [robot.configuration(), robot.configuration() if q is None else q]
            references = np.array([robot.checked(p) for p in (poses if self._reference is None else [self._reference])])
            free = ~np.isin(robot.velocity_names, robot.locked)
            self._pairs = choose_pairs(robot, self._shapes, self._margin, references, free, self._given, self._ignored)
            for name, obstacle in self._obstacles.items():
                self.check(name, obstacle, robot)
            self._robot = robot
        return self

    def notes(self) -> list[str]:
        """What a user should know before relying on it: the pairs, the smaller margins and the warnings."""
        pairs, worst = self.pairs, max(self.shapes.errors.values(), default=0.0)
        left_out = ", ".join(f"{len(listed)} {reason}" for reason, listed in pairs.left_out.items())
        notes = [f"watching {len(pairs.watched)} pairs of links" + (f"; left out: {left_out}" if left_out else "")]
        notes += [f"the fitted shapes stick out by up to {1e3 * worst:.0f} mm"] * (worst > 0)
        notes += [
            f"{a} and {b} are near at rest or in a squat, so their margin is {1e3 * m:.0f} mm"
            for (a, b), m in pairs.smaller_margins.items()
        ]
        notes += [
            f"{a} and {b} are housings, which may come as near as their real surfaces allow" for a, b in pairs.housings
        ]
        return notes + self.shapes.warnings

    def check(self, name: str, obstacle: Obstacle, robot: Robot | None = None) -> None:
        """Raise if `add` would."""
        if not (isinstance(name, str) and name and isinstance(obstacle, Obstacle)):
            raise InputError("an obstacle needs a name, and must be a Sphere, a Capsule, a Box or the Ground")
        if len(self._obstacles) >= MAX_OBSTACLES and name not in self._obstacles:
            raise InputError(f"there can be at most {MAX_OBSTACLES} obstacles")
        if (robot := robot or self._robot) and obstacle.attached_to:
            robot.frame(obstacle.attached_to)

    def add(self, name: str, obstacle: Obstacle) -> None:
        """Add an obstacle, or replace the one of that name, also while running."""
        self.check(name, obstacle)
        self._obstacles[name] = obstacle
        self.revision += 1

    def move(self, name: str, pose: ArrayLike) -> None:
        self.add(name, dataclasses.replace(self._obstacle(name), pose=pose))

    def remove(self, name: str) -> None:
        self._obstacle(name)
        del self._obstacles[name]
        self.revision += 1

    def clearance(self, q: ArrayLike) -> Clearance:
        """The nearest pair at q. Pairs with a smaller margin count only once they are inside it."""
        robot = self._bound()
        self._watch = self._watch or self.watch(np.ones(robot.nv, bool))
        q = robot.checked(q)
        self._watch.update(self._obstacles, q)
        return self._watch.clearance(q)

    def watch(self, free: Array) -> CollisionScene:
        """A scene for one solver, in which the `free` (nv,) entries of a velocity can move."""
        return CollisionScene(self._bound(), self.pairs, self._margin, free)

    def rows(self, robot: Robot, q: Array) -> tuple[int, int]:
        return collision.MAX_ROWS, 0

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_watch": None}

    def _bound(self) -> Robot:
        if self._robot is None:
            raise InputError("the collision constraint has no robot yet: step a solver with it, or call bind(robot)")
        return self._robot

    def _obstacle(self, name: str) -> Obstacle:
        if name not in self._obstacles:
            raise UnknownNameError("obstacle", name, self._obstacles)
        return self._obstacles[name]


def _as_pairs(pairs: Iterable[Sequence[str]]) -> list[LinkPair]:
    listed = [(pair,) if isinstance(pair, str) else tuple(pair) for pair in pairs]
    if any(len(pair) != 2 or pair[0] == pair[-1] for pair in listed):
        raise InputError("each pair must be two different links")
    return [(pair[0], pair[-1]) for pair in listed]

"""The collision constraint."""

import copy
import math
import os
import warnings
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from numbers import Real
from types import MappingProxyType
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.attributes import refusing, requiring
from wbik_core.collision.link_rules import NO_RULES, LinkRules
from wbik_core.collision.obstacles import Mesh, Obstacle, PointCloud
from wbik_core.collision.pairs import LinkPair, Pairs, choose_pairs
from wbik_core.collision.scene import Clearance, CollisionScene, only_moved
from wbik_core.collision.shapes import CollisionShapes, LiveShapes
from wbik_core.constraints.constraint import Constraint
from wbik_core.errors import InputError, UnknownNameError
from wbik_core.files import PathLike
from wbik_core.kernels import COLLISION_ROWS
from wbik_core.model.robot import Robot
from wbik_core.tasks.rows import Slot
from wbik_core.transforms import as_array

MAX_OBSTACLES = 1000
MAX_PIECES, MAX_POINTS = 4000, 2_000_000  # of all meshes together, and of all clouds

T = TypeVar("T", bound="SelfCollision")


class GeometryWarning(UserWarning):
    """A link's visual geometry stands in for its collision geometry, or a mesh is missing."""


@refusing("give it to the constructor", ("ignore", "reference"))
@refusing(
    "it has no target", ("target", "velocity", "check_target", "check_velocity", "write_target", "write_velocity")
)
class SelfCollision(Constraint):
    """Keeps the robot's links `margin` from each other, and from any obstacles. It outranks every task.

    An approach slows to the margin, and a start inside it backs out. It never makes a step infeasible:
    where the limits leave no way to keep the margin, the step comes as near as it can. One serves any
    number of solvers, and any `Robot`s of one model, whatever their bases, limits and locked joints.
    `shapes`, `gain`, `max_speed`, `tolerance` and `enabled` can be assigned while running; the rest is fixed.

    Args:
        margin: In metres, between the shapes.
        shapes: `CollisionShapes`, or the path of saved ones. By default they are fitted to the URDF's geometry.
        pairs: The pairs of links to check; with an empty list only obstacles are. By default they come from
            the SRDF, or else from sampling.
        ignore: Pairs of links that are never checked.
        reference: A configuration that is known to be good. A pair that is inside the margin there gets a
            smaller one. By default a pair must be inside both at the first configuration and at all zeros.
        gain: The rate at which an approach slows, in 1/s.
        max_speed: How fast it backs out, in m/s.
    """

    kind = "collision"
    _rules = NO_RULES

    max_angular_speed = requiring("left as it is, since distances have no angles", lambda value: value == math.inf)
    angular_tolerance = requiring("left as it is, since distances have no angles", lambda value: value == 1e-3)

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
        if not (isinstance(margin, Real) and 0 <= float(margin) <= 10):
            raise InputError(f"the collision margin must be from 0 to 10 metres, not {margin!r}")
        self._margin: float = float(margin)
        self._reference: Array | None = None if reference is None else as_array(reference, "the reference")
        self._shapes: CollisionShapes | None = None if shapes is None else _as_shapes(shapes)
        self._given: list[LinkPair] | None = None if pairs is None else _as_pairs(pairs)
        self._ignored: set[frozenset[str]] = set(map(frozenset, _as_pairs(ignore)))
        self._obstacles: dict[str, Obstacle] = {}
        self._robot: Robot | None = None  # the one that was last bound
        self._robots: dict[int, Robot] = {}  # the same, for each length of a configuration
        self._pairs: dict[Hashable, Pairs] = {}  # by `pairs_key`
        self._bindings: dict[Hashable, tuple[Robot, Array]] = {}  # the robot and the references of each
        self._scenes: dict[Hashable, CollisionScene] = {}  # of `_scene_at`

    @property
    def margin(self) -> float:  # type: ignore[override]
        """The distance to keep, in metres."""
        return self._margin

    @property
    def shapes(self) -> CollisionShapes:
        """The links' shapes. Assigning them, or a link's entry in their `capsules`, chooses the pairs again."""
        self._bound()
        assert self._shapes
        return LiveShapes(self._shapes, self)

    @shapes.setter
    def shapes(self, value: CollisionShapes | PathLike) -> None:
        shapes = _as_shapes(value).checked()
        pairs = {key: self._choose_pairs(shapes, *arguments) for key, arguments in self._bindings.items()}
        self._shapes, self._pairs = shapes, pairs
        self.revision += 1

    @property
    def pairs(self) -> Pairs:
        """Which pairs are checked, which have smaller margins and why the others are left out, for the last robot."""
        return self.pairs_of(self._bound())

    @property
    def obstacles(self) -> Mapping[str, Obstacle]:
        """By name. `add`, `move` and `remove` change them."""
        return MappingProxyType(self._obstacles)

    def bind(self, robot: Robot, q: ArrayLike | None = None) -> "SelfCollision":
        """Fit the shapes and choose a robot's pairs, with q as the first configuration. A solver does this itself."""
        if self._robot is not None and self._robot.description.fingerprint != robot.description.fingerprint:
            raise InputError(f"this collision constraint belongs to another model, of robot {self._robot.name!r}")
        if (key := pairs_key(robot)) not in self._pairs:
            for name, obstacle in self._obstacles.items():
                self.check(name, obstacle, robot)
            shapes = self._shapes or CollisionShapes.fit(robot)
            if self._shapes is None and shapes.warnings:
                warnings.warn("; ".join(shapes.warnings), GeometryWarning, stacklevel=2)
            shapes, references = shapes.checked(), self._references(robot, q)
            self._pairs[key] = self._choose_pairs(shapes, robot, references)
            self._shapes, self._bindings[key] = shapes, (robot, references)
        self._robot = self._robots[robot.nq] = robot
        return self

    def pairs_of(self, robot: Robot) -> Pairs:
        """`pairs` for one of its robots."""
        if (key := pairs_key(robot)) not in self._pairs:
            self.bind(robot)
        return self._pairs[key]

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
            raise InputError("an obstacle needs a name, and must be a Sphere, Capsule, Box, Ground, Mesh or PointCloud")
        moved = name in self._obstacles and self._obstacles[name].geometry() is obstacle.geometry()
        if not moved and (isinstance(obstacle, Mesh | PointCloud) or len(self._obstacles) >= MAX_OBSTACLES):
            check_totals({**self._obstacles, name: obstacle}.values())
        if (robot := robot or self._robot) and obstacle.attached_to:
            robot.frame(obstacle.attached_to)

    def add(self, name: str, obstacle: Obstacle) -> None:
        """Add an obstacle, or replace the one of that name, also while running."""
        self.check(name, obstacle)
        if name in self._obstacles and not only_moved(self._obstacles[name], obstacle):
            del self._obstacles[name]  # scenes are quickest to take a new shape at the end
        self._obstacles[name] = obstacle
        self.revision += 1

    def move(self, name: str, pose: ArrayLike) -> None:
        """Give an obstacle a new pose, in the world or in the link that holds it."""
        self._obstacles[name] = self._obstacle(name).at(pose)
        self.revision += 1

    def remove(self, name: str) -> None:
        self._obstacle(name)
        del self._obstacles[name]
        self.revision += 1

    def set_link_rules(self, rules: LinkRules) -> None:
        """Lay a planning scene's rules over `pairs` and the margins, in place of the last ones."""
        if rules != self._rules:
            self._rules = rules
            self.revision += 1

    def clearance(self, q: ArrayLike, robot: Robot | None = None) -> Clearance:
        """The nearest pair at q. Links with a smaller margin count only once they are inside it.

        Args:
            robot: Whose configuration q is. By default the last one bound that has as many coordinates.
        """
        robot = robot or self._bound()
        if len(self._robots) > 1 and np.size(q) != robot.nq and robot is self._robot:
            robot = self._robots.get(np.size(q), robot)
        q = robot.checked(q)
        return self._scene_at(robot, q).clearance(q)

    def error(self, robot: Robot, q: Array) -> Array:
        """How far each contact is inside its margin, in metres: shape (256,). The other rows are zero or less."""
        return self._evaluate(robot, q, "error")[0]

    def new_scene(self, robot: Robot, free: Array | None = None) -> CollisionScene:
        """A scene for one solver, in which the `free` (nv,) entries of a velocity can move; by default all."""
        free = np.ones(robot.nv, bool) if free is None else free
        return CollisionScene(
            robot, self.pairs_of(robot), self._margin, free, self._rules, self._bindings[pairs_key(robot)][1]
        )

    def updated(self, scene: CollisionScene, q: Array) -> CollisionScene:
        """A scene with the obstacles as they are now, and the robot at q: this one, unless shapes or rules changed."""
        if scene.pairs.tables is not self.pairs_of(scene.robot).tables or scene.rules != self._rules:
            scene = self.new_scene(scene.robot, scene.free)
        scene.update(self._obstacles, q)
        return scene

    def watch(self, free: Array) -> CollisionScene:
        """`new_scene` for the robot that was last bound."""
        return self.new_scene(self._bound(), free)

    def rows(self, robot: Robot, q: Array) -> tuple[int, int]:
        return COLLISION_ROWS, 0

    def __copy__(self: T) -> T:
        """One with obstacles of its own."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _scenes={})
        vars(twin).update(
            {name: copy.copy(getattr(self, name)) for name in ("_obstacles", "_robots", "_pairs", "_bindings")}
        )
        return twin

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._pairs = {key: pairs.read_only() for key, pairs in self._pairs.items()}

    def _choose_pairs(self, shapes: CollisionShapes, robot: Robot, references: Array) -> Pairs:
        free = ~np.isin(robot.velocity_names, robot.locked)
        return choose_pairs(robot, shapes, self._margin, references, free, self._given, self._ignored).read_only()

    def _runs_in_python(self) -> bool:
        return self._overrides(SelfCollision, "error", "jacobian")

    def _write_arguments(self, robot: Robot, q: Array, slot: Slot) -> None:
        slot.record["tables"] = self._scene_at(robot, q).pinned[1]

    def _scene_at(self, robot: Robot, q: Array) -> CollisionScene:
        """The scene for queries outside a solver, with the obstacles as they are now."""
        key = pairs_key(robot)
        scene = self._scenes[key] = self.updated(self._scenes.get(key) or self.new_scene(robot), q)
        return scene

    def _references(self, robot: Robot, q: ArrayLike | None) -> Array:
        """The configurations at which pairs may rest inside the margin."""
        if self._reference is None:
            return np.array([robot.configuration(), robot.configuration() if q is None else robot.checked(q)])
        if self._robot is None:
            return np.array([robot.checked(self._reference)])
        joints = self._reference[len(self._reference) - len(robot.joint_names) :]  # it may be for another base
        return np.array([np.r_[robot.configuration()[: robot.joint_start], joints]])

    def _bound(self) -> Robot:
        if self._robot is None:
            raise InputError("the collision constraint has no robot yet: step a solver with it, or call bind(robot)")
        return self._robot

    def _obstacle(self, name: str) -> Obstacle:
        if name not in self._obstacles:
            raise UnknownNameError("obstacle", name, self._obstacles)
        return self._obstacles[name]


def with_held_masses(robot: Robot, constraints: Iterable[Constraint]) -> Robot:
    """The robot with the masses of the objects that it holds as payloads. Objects of one name count once."""
    held = {
        name: (each.attached_to, each.mass, tuple((each.pose @ [*each.center_of_mass(), 1.0])[:3].tolist()))
        for constraint in constraints
        if isinstance(constraint, SelfCollision)
        for name, each in constraint._obstacles.items()
        if each.mass and each.attached_to
    }
    return _with_payloads(robot, tuple(held.values())) if held else robot


@lru_cache(maxsize=16)
def _with_payloads(robot: Robot, payloads: tuple[tuple[Any, ...], ...]) -> Robot:
    return robot.replace(payloads=(*robot.payloads, *payloads))


@lru_cache(maxsize=64)
def pairs_key(robot: Robot) -> Hashable:
    """All that a robot's pairs depend on."""
    limits = robot.limits.lower.tobytes(), robot.limits.upper.tobytes()
    semantics = frozenset(robot.disabled_pairs), robot.has_collision_matrix
    return robot.description.fingerprint, robot.base, frozenset(robot.locked), limits, semantics


def check_totals(obstacles: Collection[Obstacle]) -> None:
    """Raise if a scene of these obstacles would be too large."""
    if len(obstacles) > MAX_OBSTACLES:
        raise InputError(f"there can be at most {MAX_OBSTACLES} obstacles")
    if sum(len(each.geometry().shapes) for each in obstacles if isinstance(each, Mesh)) > MAX_PIECES:
        raise InputError(f"the meshes can have at most {MAX_PIECES} convex pieces in all")
    if sum(len(each.points) for each in obstacles if isinstance(each, PointCloud)) > MAX_POINTS:
        raise InputError(f"the clouds can have at most {MAX_POINTS} points in all")


def _as_shapes(value: Any) -> CollisionShapes:
    if not isinstance(value, CollisionShapes | str | os.PathLike):
        raise InputError(f"shapes must be CollisionShapes or the path of saved ones, not {value!r:.60}")
    return value if isinstance(value, CollisionShapes) else CollisionShapes.load(value)


def _as_pairs(pairs: Iterable[Sequence[str]]) -> list[LinkPair]:
    listed = [(pair,) if isinstance(pair, str) else tuple(pair) for pair in pairs]
    if any(len(pair) != 2 or pair[0] == pair[-1] for pair in listed):
        raise InputError("each pair must be two different links")
    return [(pair[0], pair[-1]) for pair in listed]

"""Where a biped or a mobile base should stand, for its hands to reach their targets."""

import math
from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.planning.forecast import Forecaster
from wbik_core.planning.space import Sliced, finished
from wbik_core.solver.solver import Solver
from wbik_core.tasks.frame import FrameTask
from wbik_core.tasks.position import PositionTask
from wbik_core.tasks.task import Task
from wbik_core.transforms import inverse, rotation_vector
from wbik_core.walking.biped import Biped
from wbik_core.walking.footsteps import moved, spatial
from wbik_core.walking.route import CHECK_COST, Router
from wbik_core.walking.task_copies import TaskCopies, in_world
from wbik_core.walking.walker import Walker
from wbik_core.walking.wheels import Wheels

HEADINGS, TRIES = 16, 14  # how many headings are ranked, and how many places are tried
AHEAD = (0.1, 0.2, 0.0, 0.3, 0.4)  # metres from the hands at rest to their targets, from the best on
MET = 2e-3  # metres and radians
TURN_COST, OFFSET_COST, TRAVEL_COST = 1.0, 3.0, 0.06  # in the ranking: of a radian, a metre and a second

Hand = FrameTask | PositionTask


class StanceSearch:
    """Ranks places by how near to their rest the hands would be there, and tries the best with the solver's tasks.

    Args:
        router: It must hold the posture in which the robot arrives.
    """

    def __init__(self, solver: Solver, router: Router) -> None:
        self._solver, self._router, robot = solver, router, solver.robot
        self._copies = TaskCopies(robot, solver.tasks)
        standing = Solver(
            robot,
            self._copies.of.values(),
            constraints=solver.constraints,
            dt=solver.dt,
            locked=[*solver.locked, *["base"] * (robot.base == "planar")],
            rest=solver.rest,
            trunk_stiffness=solver.trunk_stiffness,
        )
        self._forecaster = Forecaster(standing)

    def reaches(self, q: Array, hands: Collection[Hand]) -> Sliced[bool]:
        """Whether the hands get to their targets from q without a step. The other tasks hold what they have at q."""
        self._copies.forget()
        self._copies.follow(q)
        for task, twin in self._copies.of.items():
            twin.velocity, twin.max_speed, twin.max_angular_speed = None, math.inf, math.inf
            if task not in hands and in_world(task):
                twin.hold()
        return (yield from self._forecaster.run(q, [self._copies.of[hand] for hand in hands])).error < MET

    def places(self, start: Array, hands: Collection[Hand]) -> Sliced[list[Array]]:
        """The planar poses that are most worth trying for a robot at `start`. All are clear of the obstacles."""
        robot, rest = self._solver.robot, self._router.placed(np.zeros(3))
        if self._solver.rest is not None:
            rest[robot.joint_start :] = self._solver.rest[robot.joint_start :]
        easy, targets = [hand.pose(robot, rest) for hand in hands], [_world_target(hand) for hand in hands]
        easy = [hand.reference_offset @ pose for hand, pose in zip(hands, easy, strict=True)]
        middle, wanted = (np.mean(poses, axis=0)[:2, 3] for poses in (easy, targets))
        fit = np.sum([target[:3, :3] @ pose[:3, :3].T for pose, target in zip(easy, targets, strict=True)], axis=0)
        matching = math.atan2(fit[1, 0] - fit[0, 1], fit[0, 0] + fit[1, 1]) if any(map(_turns, hands)) else start[2]
        ranked: list[tuple[float, int, Array]] = []
        for yaw in matching + np.arange(HEADINGS) * math.tau / HEADINGS:
            frame, strain = inverse(spatial(moved(np.append(wanted, yaw), (*-middle, 0.0)))), 0.0
            for hand, pose, target in zip(hands, easy, targets, strict=True):
                seen = frame @ target
                strain += OFFSET_COST * math.dist(seen[:2, 3], pose[:2, 3])
                strain += TURN_COST * _turns(hand) * math.hypot(*rotation_vector(seen[:3, :3] @ pose[:3, :3].T))
            for rank, ahead in enumerate(AHEAD):
                place = moved(np.append(wanted, yaw), (-middle[0] - ahead, -middle[1], 0.0))
                travel = TRAVEL_COST * self._router.least_seconds(start, place)
                ranked.append((strain / len(hands) + travel + 0.25 * rank, len(ranked), place))
                yield 4 * CHECK_COST
        clear = list[Array]()
        for _, _, place in sorted(ranked):
            if len(clear) < TRIES and self._router.nearest(place).distance > self._router.room / 2:
                clear.append(place)
            yield CHECK_COST
        return clear

    def search(self, start: Array, hands: Collection[Hand]) -> Sliced[tuple[Array, list[Array]] | None]:
        """A planar pose from which the hands reach their targets, and the route there from `start`."""
        for place in (yield from self.places(start, hands)):
            if (yield from self.reaches(self._router.placed(place), hands)):
                route = yield from self._router.route(start, place)
                if route:
                    return place, route
        return None


def find_stance(solver: Solver, q: ArrayLike, hands: Iterable[Task] | Task) -> Array | None:
    """The `x y yaw` at which the robot should stand for these tasks of the solver to meet their targets.

    That is of the point between a biped's ankles, or of a planar base. It is where the robot is if that will do, and
    else a place that has a route among the solver's obstacles. The solver has been run there, with its other tasks
    holding. None if no place was found.
    """
    robot, tasks = solver.robot, [hands] if isinstance(hands, Task) else list(hands)
    chosen, q = [task for task in tasks if isinstance(task, Hand) and is_hand(task)], robot.checked(q)
    if not tasks or len(chosen) < len(tasks) or not set(tasks) <= set(solver.tasks.values()):
        raise InputError("the hands must be frame or position tasks of the solver, with targets in the world")
    if robot.base == "planar":
        router, start = Wheels(solver).router, q[:3]
        router.hold(q, start, 0.0)
    else:
        walker = Walker(solver, Biped(robot))
        walker.survey(q)
        router, start = walker.router, walker.footing(q).middle()
    search = StanceSearch(solver, router)
    if finished(search.reaches(q, chosen)):
        return start
    found = finished(search.search(start, chosen))
    return found[0] if found else None


def is_hand(task: Task) -> bool:
    """Whether a task has a target in the world that a step could bring nearer."""
    return isinstance(task, Hand) and task.enabled and in_world(task) and task._target is not None


def _turns(hand: Hand) -> bool:
    return isinstance(hand, FrameTask) and bool(hand.rotation_axes)


def _world_target(hand: Hand) -> Array:
    return np.asarray(hand.reference_offset @ hand.target_pose())

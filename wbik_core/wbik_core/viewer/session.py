"""A robot that follows dragged targets, or joint sliders. It knows nothing of the page."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import yaml

from wbik_core.arrays import Array
from wbik_core.collision.obstacles import Ground
from wbik_core.config.build import build_controller, rest_configuration
from wbik_core.config.schema import Config, flatten
from wbik_core.config.starter import starter_config
from wbik_core.errors import InputError, ModelError, UnknownNameError, WbikError
from wbik_core.model.robot import Robot
from wbik_core.pose.options import METHODS
from wbik_core.transforms import as_pose, as_vector, inverse, make_pose
from wbik_core.viewer.feet import Feet
from wbik_core.viewer.figures import Limb, placed_tasks
from wbik_core.viewer.limb_ik import Attempt, LimbIK
from wbik_core.viewer.snapshot import Snapshot
from wbik_core.viewer.verdict import PoseVerdict
from wbik_core.viewer.whole_body import WholeBodyMotion

WHOLE_BODY, SLIDERS = "whole body", "joint sliders"
MODES = (WHOLE_BODY, SLIDERS, *METHODS)
LONGEST_ADVANCE = 0.1  # seconds; a slow machine runs slow instead of falling behind
FARTHEST = 1e3  # metres from the origin, of a target
FLOOR, FLOOR_MARGIN = "floor", 0.002  # the name of that obstacle; and metres, so that a hand can all but touch it


def starter_parameters(robot: Robot) -> dict[str, Any]:
    """What `wbik init` writes, without the model's files."""
    return flatten(yaml.safe_load(starter_config(robot, {}))["/**/wbik"]["ros__parameters"])


def default_parameters(robot: Robot) -> dict[str, Any]:
    """`starter_parameters`, but quick enough to keep up with a mouse, and clear of itself."""
    values = starter_parameters(robot)
    values |= {"limits.max_velocity": 4.0, "limits.max_acceleration": 60.0, "collision.enabled": True}
    return values | ({"base.commanded": True} if "base.commanded" in values else {})


class InteractiveSession:
    """The solver that a controller with these parameters would have, on an ideal robot that follows it exactly.

    Requests that are refused raise a `WbikError` and change nothing.

    Attributes:
        origin: Where the single-shot methods start: the first pose, or the last that was set by hand.
        goals: The targets that have been moved, each in its task's reference.
        priorities: As they were chosen. The tasks' own are shifted while a foot is up.
    """

    def __init__(self, parameters: Mapping[str, Any], robot: Robot) -> None:
        self.robot, self.notes, config = robot, list(robot.warnings), Config(parameters)
        try:  # the shapes are shown even where they are not avoided
            controller = build_controller(Config({**parameters, "collision.enabled": True}), robot)
        except WbikError as error:
            if not isinstance(error.__cause__, ModelError) or config.names("obstacles"):
                raise
            controller = build_controller(Config({**parameters, "collision.enabled": False}), robot)
            self.notes.append(f"collisions are not checked: {error.__cause__}")
        self.solver = solver = controller.solver
        self.tasks, self.collision, self.placed = solver.tasks, solver.collision, placed_tasks(solver.tasks)
        self.priorities = {name: task.priority for name, task in self.tasks.items()}
        self.feet = Feet(solver, controller.settings, rest_configuration(config, robot)[robot.joint_start :])
        self.limb_ik = LimbIK(robot, {name: task for name, task in self.placed.items() if isinstance(task, Limb)})
        self.mode, self._motion = WHOLE_BODY, WholeBodyMotion(solver, self.feet)
        self._first_targets = {name: task.target for name, task in self.tasks.items()}
        self.q: Array = self.feet.start.copy()
        self._playing: tuple[Array, float, bool] | None = None  # the arguments of `play`
        self._attempt: tuple[bool, Attempt] | None = None  # with whether it was for the position only
        self._paths: list[Array] = []
        self._add_floor()
        if self.collision:
            self.collision.enabled = config["collision.enabled"]
        self.reset()

    def reset(self) -> None:
        """Back to the first pose and the first targets. Priorities and switches stay."""
        self.set_configuration(self.feet.start)
        for name, target in self._first_targets.items():
            if target is not None:
                self.tasks[name].target = target

    def set_configuration(self, q: Array) -> None:
        """Put the robot in a pose, and the targets where that has them."""
        self.origin, self.goals = self.robot.checked(q).copy(), dict[str, Array]()
        self._jump(self.origin)
        for task in self.tasks.values():
            task.hold()
        self._fix_targets()

    def set_mode(self, mode: str) -> None:
        """One of `MODES`. The targets stay."""
        if mode not in MODES:
            raise UnknownNameError("mode", mode, MODES)
        self.mode = mode
        self._jump(self.q)
        for name in self.goals:
            with suppress(InputError):  # the last foot stays a contact, wherever a method has put it
                self.feet.release(name, self.q)

    def set_priority(self, name: str, priority: int | None) -> None:
        """None switches the task off. It keeps its target, for when it is switched on again."""
        task, stance = self.tasks[name], self.feet.stance
        if priority is None:
            self.feet.release(name, self.q)
        else:
            active = stance.active
            stance.restart()  # it renumbers the levels while a foot is up
            task.priority = self.priorities[name] = priority
            stance.apply(active)
        task.enabled = priority is not None
        self._fix_targets()
        self._interrupt()

    def set_joint(self, name: str, position: float) -> None:
        """Move one joint. A robot with feet then stands with their lowest point on the floor."""
        index, limits, q = self.robot.joint_index(name), self.robot.limits, self.q.copy()
        position = as_vector([position], 1, f"the position of {name!r}")[0]
        q[self.robot.joint_start + index] = np.clip(position, limits.lower[index], limits.upper[index])
        if self.feet.soles.points and self.robot.base == "floating":
            q[2] -= self.feet.soles.lowest(q)[0]
        self.set_configuration(q)

    def can_drag(self, name: str) -> bool:
        offered = self.placed if self.mode == WHOLE_BODY else self.limb_ik.limbs if self.mode in METHODS else {}
        return name in offered and self.tasks[name].enabled

    def drag(self, name: str, pose: Array) -> None:
        """Put a task's target at a pose in the world. A foot's is kept out of the floor."""
        if not self.can_drag(name):
            raise InputError(f"the target of {name!r} cannot be moved now")
        task, pose = self.placed[name], as_pose(pose, f"the target of {name!r}")
        if np.abs(pose[:3, 3]).max() > FARTHEST:
            raise InputError(f"the target of {name!r} must be within {FARTHEST:g} m")
        if self.mode == WHOLE_BODY:
            self.feet.release(name, self.q)
        self.goals[name] = inverse(task.reference_pose(self.robot, self.q)) @ self.feet.over_floor(name, pose, self.q)
        self._interrupt()

    def limb_goals(self, *, required: bool = False) -> dict[str, Array]:
        """Those of `goals` that a single-shot method can serve."""
        goals = {name: goal for name, goal in self.goals.items() if name in self.limb_ik.limbs}
        goals = {name: goal for name, goal in goals.items() if self.tasks[name].enabled}
        if required and not goals:
            raise InputError("move the target of a hand or a tool first")
        return goals

    def plan(self) -> None:
        """Take the limbs to their targets along a planned path."""
        if self.mode != WHOLE_BODY:
            raise InputError(f"a path is planned for the {WHOLE_BODY} solver")
        path = self._motion.plan(self.q).q
        self.play(path, self.solver.dt, keep_targets=True)
        limbs = [task for name, task in self.limb_ik.limbs.items() if task.enabled and name not in self.feet.links]
        shown = [*path[:: len(path) // 60 + 1], path[-1]]
        self._paths = [
            np.array([(self.robot.frame_pose(q, str(task.link)) @ task.offset)[:3, 3] for q in shown]) for task in limbs
        ]

    def play(self, frames: Array, dt: float, *, keep_targets: bool = False) -> None:
        """Show these configurations, `dt` apart, and go on from the last. Any other request ends that."""
        self._interrupt()
        self._playing, self._played = (frames, dt, keep_targets), 0.0

    def advance(self, seconds: float) -> None:
        """Take as many whole-body steps as fit in the time, or have a method solve for what has changed."""
        seconds, position_only = min(seconds, max(LONGEST_ADVANCE, self.solver.dt)), self.limb_ik.position_only
        is_solved = self._attempt is not None and self._attempt[0] == position_only
        if self._playing:
            self._advance_playing(seconds, *self._playing)
        elif self.mode == WHOLE_BODY:
            self.feet.update(self.q, self.goals, seconds)
            for name, goal in self.goals.items():
                if not self.feet.waits(name):
                    self.tasks[name].target = goal
            self.q = self._motion.advance(self.q, seconds)
        elif self.mode in METHODS and self.limb_goals() and not is_solved:
            self._attempt = position_only, self.limb_ik.solve(self.mode, self.origin, self.limb_goals())
            self.q = self._attempt[1].q.copy()

    def snapshot(self) -> Snapshot:
        """Every figure in it is measured at its configuration."""
        verdict = PoseVerdict(self.solver, self.q.copy(), self.goals)
        if self._playing:
            verdict.under_way("following a planned path" if self._paths else "playing the keyframes")
        elif self.mode == WHOLE_BODY:
            verdict.by_whole_body(self._motion, self.feet.stance.unloading)
        elif self.mode in METHODS:
            attempt = self._attempt and self._attempt[1]
            verdict.by_method(self.mode, attempt, self.limb_goals(), self.limb_ik.position_only)
        snapshot = verdict.snapshot(self.priorities, self.can_drag, self.feet.soles)
        snapshot.paths = self._paths
        return snapshot

    def _advance_playing(self, seconds: float, frames: Array, dt: float, keep_targets: bool) -> None:
        self._played += seconds
        frame, paths = min(int(self._played / dt), len(frames) - 1), self._paths
        if keep_targets:
            self._jump(frames[frame])
        else:
            self.set_configuration(frames[frame])
        self._playing, self._paths = (frames, dt, keep_targets) if frame < len(frames) - 1 else None, paths

    def _add_floor(self) -> None:
        collision, floors = self.collision, self.feet.soles.floors
        if collision is None:
            return
        if floors and not any(name == FLOOR or isinstance(each, Ground) for name, each in collision.obstacles.items()):
            collision.add(FLOOR, Ground(pose=make_pose((0, 0, min(floors.values()))), margin=FLOOR_MARGIN))
        # What rests on the ground is decided at the first configuration that a scene sees.
        collision.clearance(self.feet.start)
        self.solver.step(self.feet.start, only=())

    def _fix_targets(self) -> None:
        """Give each task that is on, and has no target, the one that the pose meets."""
        for task in self.tasks.values():
            if task.enabled and task.target is None:
                task.target = task.current(self.solver.loaded_robot, self.q)

    def _jump(self, q: Array) -> None:
        self.q = q.copy()
        self._motion.restart()
        self.feet.restart(q)
        self._interrupt()

    def _interrupt(self) -> None:
        self._playing, self._attempt, self._paths = None, None, []
        self._motion.forget_blockers()

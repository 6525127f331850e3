"""Find which of a controller's tasks are its hands, its trunk, its feet and its base."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.control.controller import Controller
from wbik_core.control.goals import JOGGED
from wbik_core.control.world import World
from wbik_core.errors import ConfigError, UnknownNameError
from wbik_core.model.limbs import Limb, find_limbs
from wbik_core.model.robot import Robot
from wbik_core.retarget.parts import SIDES, cross, length, nearest_axis
from wbik_core.tasks.frame import FrameTask
from wbik_core.tasks.position import PositionTask
from wbik_core.tasks.posture import PostureTask

REACH_SAMPLES = 2000
STRETCH = 0.95  # of its longest, the robot's arm when the operator's is straight


class Arm(NamedTuple):
    task: str
    limb: Limb
    shoulder: Array  # at rest
    reach: float  # from the shoulder to the task's link
    grip: Array  # 3x3: the tool's axes in those of a human's wrist


class Roles:
    """What teleoperation leads in a controller. Positions are in the robot's ground frame, at rest.

    Args:
        hands: Task names by side. By default each arm's first pose or position task; a lone arm is the right one.

    Attributes:
        rest: The rest configuration, standing at the origin.
        feet: The pose at rest of each foot's task.
        trunk: The tasks on links that carry the arms, on or off, but for the base's.
        posture, base: Those tasks, if there are any.
    """

    def __init__(self, controller: Controller, hands: Mapping[str, str]) -> None:
        self.robot = robot = controller.robot
        tasks, settings = controller.solver.tasks, controller.settings
        self.world = World(robot, settings, None)
        rest = robot.configuration() if controller.solver.rest is None else controller.solver.rest
        self.rest = self.world.stand(rest[robot.joint_start :])
        placed = {name: task for name, task in tasks.items() if isinstance(task, FrameTask | PositionTask)}
        self.feet = {
            name: task.pose(robot, self.rest) for name, task in placed.items() if task.link in settings.base.feet
        }
        limbs = {robot.frame(limb.tip).body: limb for limb in find_limbs(robot)}
        limb_of = {name: limbs.get(robot.frame(str(task.link)).body) for name, task in placed.items()}
        arms = {name: limb for name, limb in limb_of.items() if limb and name not in self.feet}
        if not hands:
            first = {limb: name for name, limb in reversed(arms.items())}
            ordered = sorted(first, key=lambda limb: -self._origin(limb, 1)[1])
            if len(ordered) not in (1, 2):
                raise ConfigError(f"the controller has pose or position tasks on {len(ordered)} arms: name the hands'")
            hands = dict(zip(SIDES[-len(ordered) :], (first[limb] for limb in ordered), strict=True))
        for side, name in hands.items():
            if side not in SIDES or name not in arms:
                raise UnknownNameError(
                    *(("side", side, SIDES) if side not in SIDES else ("task on an arm", name, arms))
                )
        if len({arms[name] for name in hands.values()}) < len(hands):
            raise ConfigError("both hands are given the same arm")
        self.arms = {side: self._arm(side, placed[hands[side]], arms[hands[side]]) for side in SIDES if side in hands}
        carriers = set.intersection(*(_ancestors(robot, arm.limb.joints[0]) for arm in self.arms.values()))
        self.posture = next((task for task in tasks.values() if isinstance(task, PostureTask) and task.enabled), None)
        on_root = [task for task in placed.values() if robot.frame(str(task.link)).body == robot.tree.base]
        self.base = on_root[0] if on_root and settings.base.commanded else None
        led = [task for task in tasks.values() if isinstance(task, JOGGED)]
        self.trunk = [task for task in led if task is not self.base and robot.frame(str(task.link)).body in carriers]

    def _origin(self, limb: Limb, index: int) -> Array:
        return self.robot.frame_pose(self.rest, self._link(limb, index))[:3, 3]

    def _link(self, limb: Limb, index: int) -> str:
        return self.robot.description.joints[limb.joints[min(index, len(limb.joints) - 1)]].child

    def _arm(self, side: str, task: FrameTask | PositionTask, limb: Limb) -> Arm:
        robot, link = self.robot, str(task.link)
        joints, samples = [robot.joint_index(name) for name in limb.joints], np.tile(self.rest, (REACH_SAMPLES, 1))
        low, high = (np.clip(each[joints], -np.pi, np.pi) for each in (robot.limits.lower, robot.limits.upper))
        samples[:, robot.joint_start :][:, joints] = np.random.default_rng(0).uniform(
            low, high, (REACH_SAMPLES, len(low))
        )
        reach = length(np.diff(robot.frame_positions(samples, [self._link(limb, 1), link]), axis=1)).max()
        # At rest the hand is taken to continue the forearm, with its back outwards.
        tool = robot.frame_pose(self.rest, link) @ task.offset
        along = nearest_axis((tool[:3, 3] - self._origin(limb, len(limb.joints) // 2)) @ tool[:3, :3] + 1e-9)
        outward = (tool[1, :3] * (1 if side == "left" else -1) + 1e-9) * (1 - np.abs(along))
        grip = np.array([along, cross(nearest_axis(outward), along), nearest_axis(outward)])
        return Arm(task.name, limb, self._origin(limb, 1), STRETCH * float(reach), grip)


def _ancestors(robot: Robot, joint: str) -> set[int]:
    """The bodies that carry a joint."""
    bodies = [robot.frame(robot.description.joints[joint].parent).body]
    while bodies[-1]:
        bodies.append(int(robot.tree.bodies["parent"][bodies[-1]]))
    return set(bodies)

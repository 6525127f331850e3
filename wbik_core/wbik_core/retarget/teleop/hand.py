"""One of the operator's hands, and the arm and fingers that follow it."""

import numpy as np

from wbik_core.arrays import Array
from wbik_core.control.goals import Action, Goal
from wbik_core.errors import InputError
from wbik_core.retarget.hands.retargeter import HandRetargeter
from wbik_core.retarget.teleop.clutch import Clutch
from wbik_core.retarget.teleop.filtering import KeypointFilter, PoseFilter
from wbik_core.retarget.teleop.roles import Arm
from wbik_core.retarget.teleop.settings import RobotState
from wbik_core.retarget.teleop.travel import Travel
from wbik_core.transforms import displacement, inverse, quaternion_of

LIFETIME = 0.25  # seconds after which the controller stops a task whose goals have ceased
AHEAD = 0.01  # seconds over which a goal's velocity is taken


def moving_goal(task: str, pose: Array, later: Array, frame: str) -> Goal:
    """The goal at a pose that is `later` after AHEAD."""
    return Goal(task, pose[:3, 3], quaternion_of(pose), frame, displacement(pose, later) / AHEAD, lifetime=LIFETIME)


class OperatorHand:
    """Turns a wrist into an arm's goals, and keypoints into finger positions.

    Attributes:
        engaged: The clutch.
        following: Whether the arm followed in the last update.
        trigger: How far a gripper is to close, if no keypoints say.
    """

    def __init__(self, arm: Arm, fingers: HandRetargeter | None, *, align: bool, timeout: float) -> None:
        self.arm, self.fingers, self._timeout = arm, fingers, timeout
        self._clutch, self.engaged = Clutch(arm.grip if align else None), False
        self.trigger: float | None = None
        self.forget()
        self.restart()

    def forget(self) -> None:
        self.wrist, self.keypoints = PoseFilter(self._timeout), KeypointFilter(self._timeout)

    def restart(self) -> None:
        self._tool: Array | None = None  # its goal in the ground frame, while it has one
        self._coupling: tuple[int, ...] = ()
        self._anew, self._fingers_started, self.following = True, False, False

    def goal(
        self, now: float, wrists: list[Array] | None, epoch: tuple[int, ...], state: RobotState, travel: Travel
    ) -> Goal | None:
        """The arm's goal.

        Args:
            wrists: The operator's wrist at the robot's scale in its ground frame, now and AHEAD; None if it is lost.
            epoch: Changes when the mapping of the wrist has jumped.
        """
        task, carried = self.arm.task, travel.drives and bool(travel.velocity.any())
        was_following, self.following = self.following, False
        self._anew |= not self.engaged
        if not (self.engaged or carried) or (was_following and not self.engaged):
            self._tool, had_goal = None, self._tool is not None
            return Goal(task, action=Action.HOLD) if had_goal else None
        if self._tool is None:  # only a task that holds tells where the tool is
            if task in state.busy or task not in state.targets:
                return Goal(task, action=Action.HOLD if task in state.busy else Action.ENABLE)
            self._tool = inverse(state.base @ travel.ground if travel.frame else travel.ground) @ state.targets[task]
        later = self._tool
        if self.engaged and wrists:
            if not was_following or self._coupling != (*epoch, self.wrist.losses):
                self._clutch.take_hold(now, wrists[0], self._tool, anew=self._anew)
                self._coupling, self._anew = (*epoch, self.wrist.losses), False
            self._tool, later = self._clutch.tool(now, wrists[0]), self._clutch.tool(now + AHEAD, wrists[1])
            self.following = True
        return moving_goal(task, travel.ground @ self._tool, travel.after(AHEAD) @ later, travel.frame)

    def move_ground(self, change: Array) -> None:
        """Keep the goal where it is in the world, while `change` takes poses from the old ground frame to a new one."""
        if self._tool is not None:
            self._tool, self.following = change @ self._tool, False

    def finger_positions(
        self, now: float, dt: float, joints: dict[str, float], max_velocity: float
    ) -> dict[str, float]:
        """Empty while the fingers hold. They start from `joints`."""
        live = self.keypoints.is_live(now)
        if not (self.fingers and self.engaged and dt > 0 and (live or self.trigger is not None)):
            return {}
        if not self._fingers_started:
            self.fingers.reset(joints)
            self._fingers_started = True
        if not live:
            return self.fingers.close(float(np.clip(self.trigger or 0.0, 0, 1)), dt, max_velocity=max_velocity)
        try:
            return self.fingers.step(self.keypoints.keypoints, dt, max_velocity=max_velocity)
        except InputError:  # trackers send a hand folded into a point or a line while they search for it
            self.keypoints.lose()
            return {}

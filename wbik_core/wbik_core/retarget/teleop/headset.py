"""Teleoperation from a head and two hands."""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.config.build import build_controller, find_parameter_file
from wbik_core.config.schema import Config, flatten, read_parameter_file
from wbik_core.control.controller import Controller
from wbik_core.control.goals import Action, Goal
from wbik_core.errors import ConfigError, InputError, UnknownNameError
from wbik_core.files import PathLike
from wbik_core.retarget.hands.keypoints import as_keypoints
from wbik_core.retarget.hands.retargeter import HandRetargeter
from wbik_core.retarget.parts import SIDES
from wbik_core.retarget.teleop import operator as human
from wbik_core.retarget.teleop.body import BodyPosture
from wbik_core.retarget.teleop.filtering import PoseFilter, Track
from wbik_core.retarget.teleop.hand import AHEAD, LIFETIME, OperatorHand, moving_goal
from wbik_core.retarget.teleop.operator import Operator
from wbik_core.retarget.teleop.roles import Arm, Roles
from wbik_core.retarget.teleop.settings import SETTINGS, RobotState, TeleopCommand, controller_parameters
from wbik_core.retarget.teleop.travel import Travel
from wbik_core.transforms import as_array, as_offset, as_vector, inverse, quaternion_of

FROM_OPENXR = np.array([[0.0, 0, -1, 0], [-1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
STILL = 0.05  # metres that the head may move during calibration
FARTHEST = 1e4  # metres from the tracker's origin
LONGEST_UPDATE = 0.1  # seconds: after a longer pause, nothing moves farther than in this time


class HeadsetTeleoperator:
    """Leads a controller's hands, fingers, body and base from a tracked head, two tracked hands and a stick.

    Give it each reading as it comes, and call `drive` before each of the controller's ticks; or `update`, if the
    controller runs elsewhere. Times are seconds on the controller's clock. A reading that is refused raises an
    `InputError`, and holds what it would have moved.

    Args:
        controller: Its robot and its tasks say what there is to lead.
        settings: Those of `SETTINGS`, such as `axes="openxr"` or `stick={"speed": 0.2}`.

    Attributes:
        controller: As given.
        operator: Their height and stance; None until they are calibrated.
        scale: Metres that the robot's hand moves for one of the operator's.
        tasks: The name of the task that each side leads.
        fingers: The `HandRetargeter` of each side that has one.
    """

    def __init__(self, controller: Controller, **settings: Any) -> None:
        self.settings = config = Config(settings, SETTINGS)
        self.controller, named = controller, {side: config[f"hands.{side}"] for side in SIDES}
        self._roles = roles = Roles(controller, {side: name for side, name in named.items() if name})
        if config["align"] and len(roles.arms) < 2:
            raise ConfigError("align needs two arms: a lone arm has no shoulder that stands for the operator's")
        self._hands = {
            side: OperatorHand(arm, self._fingers_of(arm), align=config["align"], timeout=config["timeout"])
            for side, arm in roles.arms.items()
        }
        self.tasks = {side: arm.task for side, arm in roles.arms.items()}
        self.fingers = {side: hand.fingers for side, hand in self._hands.items() if hand.fingers}
        self._body = BodyPosture(controller, roles) if len(roles.arms) == 2 and config["body"] else None
        self._travel = Travel(controller, roles, config["stick.speed"], config["stick.turn_rate"])
        self._head, self._time, self._leads_body, self._calibrations = (
            PoseFilter(config["timeout"]),
            -math.inf,
            False,
            0,
        )
        self._has_head = self._running = self._was_moving = False
        self.calibrate()

    @classmethod
    def from_config(
        cls, file: PathLike, parameters: Mapping[str, Any] | None = None, **settings: Any
    ) -> "HeadsetTeleoperator":
        """With a new `controller`, made as `Controller.from_config` does and set up for a headset.

        Args:
            parameters: The controller's, which override both the file's and `controller_parameters`.
        """
        given = read_parameter_file(find_parameter_file(file)) | (overrides := flatten(parameters or {}))
        return cls(build_controller(Config(given | controller_parameters(given) | overrides)), **settings)

    def calibrate(self) -> None:
        """Measure the operator anew, as soon as they stand still. Until then the robot holds."""
        self.operator: Operator | None = None
        self._standing: deque[tuple[float, Array]] = deque()
        self._problem, self._calibrations = "stand upright and still, and look ahead", self._calibrations + 1
        self.scale, self._neck, self._gaze = self.settings["scale"] or 1.0, np.zeros(3), np.eye(3)

    def set_pose(self, now: float, part: str, pose: ArrayLike, *, stamp: float | None = None) -> None:
        """Take the pose of the "head" or of the "left" or "right" wrist: 4x4, or `x y z qx qy qz qw`."""
        self._catch_up(now)
        if part in SIDES and part not in self._hands:
            return
        track = self._head if part == "head" else self._hand(part, "head").wrist
        with _refusing(f"the {part} pose", track):
            if np.shape(numbers := as_array(pose, "it")) not in ((7,), (4, 4)):
                raise InputError(f"it must be 4x4, or x y z qx qy qz qw, not of shape {numbers.shape}")
            if np.abs(matrix := as_offset(numbers, "it")).max() > FARTHEST:
                raise InputError(f"it is over {FARTHEST:g} m away")
            track.add(now, FROM_OPENXR @ matrix @ FROM_OPENXR.T if self.settings["axes"] == "openxr" else matrix, stamp)
        self._has_head |= part == "head"

    def set_keypoints(self, now: float, side: str, keypoints: ArrayLike, *, stamp: float | None = None) -> None:
        """Take a hand's keypoints, as `HandRetargeter.step` does."""
        self._catch_up(now)
        if side in SIDES and side not in self._hands:
            return
        hand = self._hand(side)
        with _refusing(f"the {side} keypoints", hand.keypoints):
            hand.keypoints.add(now, as_keypoints(keypoints, "they"), stamp)
        hand.trigger = None

    def set_trigger(self, side: str, closure: float) -> None:
        """Close a gripper, from 0 to 1, without keypoints."""
        if not (fingers := self._hand(side).fingers) or fingers.side:
            raise InputError(f"the {side} trigger: that arm has no gripper")
        self._hands[side].trigger = float(as_vector([closure], 1, f"the {side} trigger")[0])

    def set_clutch(self, side: str, engaged: bool) -> None:
        """Couple or release a hand. The body follows while either is engaged."""
        self._hand(side).engaged = bool(engaged)

    def set_stick(self, now: float, deflection: ArrayLike) -> None:
        """Take the stick: forwards, to the left and anticlockwise, each from -1 to 1. It lasts half a second."""
        self._catch_up(now)
        self._travel.set_stick(now, np.zeros(3))  # which stands if it is refused
        self._travel.set_stick(now, as_vector(deflection, 3, "the stick"))

    def drive(self, now: float) -> TeleopCommand:
        """`update` from the controller's state, and give it the goals and the walk. The caller sends the fingers."""
        controller = self.controller
        command = self.update(now, RobotState.of(controller.status(now), controller.robot.joint_start))
        if command.goals:
            controller.set_goals(now, command.goals)
        if command.velocity is not None and controller.settings.walking.enabled:
            controller.walk_at(now, command.velocity)
        return command

    def update(self, now: float, state: RobotState | None) -> TeleopCommand:
        """What to send now. `state` is None while the controller is not active; all then starts again where it is."""
        self._catch_up(now)
        dt, self._time = min(now - self._time, LONGEST_UPDATE), now
        views = self._watch(now)
        if state and state.walking and not self._running:  # where it stands is not known until it does
            state = None
        if state is None or not self._running:
            self._travel.restart()
            self._leads_body, self._running = False, state is not None
            for hand in self._hands.values():
                hand.restart()
        if state is None:
            return TeleopCommand([], {}, None)
        travel, goals, fingers = self._travel, list[Goal | None](), {}
        self._move_ground(now, dt, state)
        joints = dict(zip(self._roles.robot.joint_names, state.joints.tolist(), strict=True))
        for side, hand in self._hands.items():
            live = views and hand.wrist.is_live(now)
            wrists = (
                [self._wrist(side, hand.wrist.at(now, ahead), *view) for ahead, view in views.items()] if live else None
            )
            goals.append(hand.goal(now, wrists, (self._calibrations, self._head.losses), state, travel))
            if positions := hand.finger_positions(now, dt, joints, self.settings["max_finger_velocity"]):
                fingers[side] = positions
        goals += self._body_goals(now, state, views, fingers)
        moving, engaged = bool(travel.velocity.any()), any(hand.engaged for hand in self._hands.values())
        if (base := self._roles.base) and (moving or engaged):
            offset = base.pose(self._roles.robot, self._roles.rest)
            goals.append(moving_goal(base.name, travel.ground @ offset, travel.after(AHEAD) @ offset, ""))
        velocity = travel.velocity if (moving or self._was_moving) and not travel.drives else None
        self._was_moving = moving
        return TeleopCommand([goal for goal in goals if goal], fingers, velocity)

    def to_robot(self, side: str, wrist: Array) -> Array:
        """A wrist's 4x4 pose, from the tracker's frame with ROS's axes to the robot's scale and the frame of its goals.

        With `align`, that is where the hand goes.
        """
        operator = self.operator or Operator(human.USUAL_HEIGHT, np.eye(4))
        return np.asarray(self._travel.ground @ self._wrist(side, wrist, operator, self._neck))

    def status(self, now: float) -> str:
        """What the operator, the controller and each hand are doing, in words."""
        measured = f"an operator of {self.operator.height:.2f} m, scale {self.scale:.2f}" if self.operator else ""
        parts = [measured or (f"calibrating: {self._problem}" if self._has_head else "no head is tracked")]
        parts += ["the head is lost"] * (self._has_head and not self._head.is_live(now))
        parts += ["the controller is not active"] * (not self._running)
        for side, hand in self._hands.items():
            state = "following" if hand.following else "holding" if hand.engaged else "released"
            parts.append(f"{side} {state}" + ", not tracked" * (not hand.wrist.is_live(now)))
        return "; ".join(parts)

    def _fingers_of(self, arm: Arm) -> HandRetargeter | None:
        robot = self._roles.robot
        if not (self.settings["fingers"] and arm.limb.beyond):
            return None
        return HandRetargeter(robot.replace(locked=()), robot.description.joints[arm.limb.joints[-1]].child)

    def _hand(self, side: str, *others: str) -> OperatorHand:
        if side not in self._hands:
            raise UnknownNameError("tracked part", side, [*self._hands, *others])
        return self._hands[side]

    def _catch_up(self, now: float) -> None:
        if not math.isfinite(now):
            raise InputError("the time is not finite")
        if now < self._time - self.settings["timeout"]:  # the clock went back
            self._head, self._time, self._running = PoseFilter(self.settings["timeout"]), -math.inf, False
            self._standing.clear()
            for hand in self._hands.values():
                hand.forget()

    def _watch(self, now: float) -> dict[float, tuple[Operator, Array]]:
        """The operator and their neck in their stance, now and AHEAD; nothing while the hands must hold."""
        if not self._has_head:
            view = Operator(human.USUAL_HEIGHT, np.eye(4)), np.zeros(3)
            return {} if self.settings["align"] else {0.0: view, AHEAD: view}
        tracked, live = (
            [hand.wrist for hand in self._hands.values() if hand.wrist.is_live(now)],
            self._head.is_live(now),
        )
        if self.operator is None and live:
            self._measure(now, [wrist.at(now) for wrist in tracked])
        if self.operator is None:
            return {}
        if not live or len(self._hands) < 2:  # the hands go on from the last stance
            return dict.fromkeys((0.0, AHEAD), (self.operator, self._neck))
        views = {}
        for ahead in (0.0, AHEAD):
            head = self._head.at(now, ahead)
            operator = self.operator.after(head, [wrist.at(now, ahead) for wrist in tracked])
            views[ahead] = operator, operator.neck(head)
        self.operator, self._neck = views[0.0]
        return views

    def _measure(self, now: float, wrists: list[Array]) -> None:
        standing, head = self._standing, self._head.at(now)
        standing.append((now, head[:3, 3]))
        while np.linalg.norm(head[:3, 3] - standing[0][1]) > STILL:
            standing.popleft()
        if now - standing[0][0] < self.settings["calibration"]:
            return
        standing.clear()
        try:
            self.operator = Operator.measure(head, wrists, self.settings["height"])
        except InputError as error:
            self._problem = str(error)
            return
        reach = float(np.mean([arm.reach for arm in self._roles.arms.values()]))
        reach = reach if len(self._hands) == 2 else min(reach, human.ARM_LENGTH * human.USUAL_HEIGHT)
        self.scale = self.settings["scale"] or float(reach / (human.ARM_LENGTH * self.operator.height))
        self._calibrations += 1

    def _wrist(self, side: str, wrist: Array, operator: Operator, neck: Array) -> Array:
        """The wrist at the robot's scale in its ground frame. A crouch beyond the robot's is left out."""
        lowest, highest = self._body.heights if self._body else (0.0, 0.0)
        slack, rise = 2 * human.SWAY * operator.height * self.scale, self.scale * neck[2]
        sideways = human.HALF_SHOULDERS * (1 if side == "left" else -1)
        shoulder = operator.height * np.array([0.0, sideways, human.SHOULDER_HEIGHT - human.NECK_HEIGHT])
        pose = inverse(operator.stance) @ wrist
        pose[:3, 3] = self._hands[side].arm.shoulder + self.scale * (pose[:3, 3] - shoulder)
        pose[2, 3] -= rise - min(max(rise, lowest - slack), highest + slack / 2)
        return np.asarray(pose)

    def _move_ground(self, now: float, dt: float, state: RobotState) -> None:
        travel = self._travel
        before = state.base @ travel.ground if (walked := bool(travel.frame)) else travel.ground
        travel.update(now, dt, state)
        for hand in self._hands.values() if walked and not travel.frame else ():
            hand.move_ground(inverse(travel.ground) @ before)

    def _body_goals(
        self,
        now: float,
        state: RobotState,
        views: dict[float, tuple[Operator, Array]],
        fingers: dict[str, dict[str, float]],
    ) -> list[Goal]:
        """Those of the trunk and the posture, which includes the fingers that the controller commands."""
        body, roles, travel, goals = self._body, self._roles, self._travel, []
        robot, joints = roles.robot, {name: each for hand in fingers.values() for name, each in hand.items()}
        engaged, rates = any(hand.engaged for hand in self._hands.values()), {}
        if body and self.operator and engaged and not travel.frame:
            if not self._leads_body:
                body.start(now, state.joints)
            self._leads_body, (operator, neck) = True, views[0.0]
            lean = np.arcsin(np.clip(neck[:2] / (human.LEAN_ARM * operator.height), -1, 1))
            if self._head.is_live(now):
                self._gaze = operator.stance[:3, :3].T @ self._head.at(now)[:3, :3]
            if not body.follow(now, self.scale * neck[2], lean, self._gaze):
                return []
            for task in roles.trunk:
                pose = travel.ground @ task.reference_pose(robot, body.q) @ task.pose(robot, body.q)
                goals.append(Goal(task.name, pose[:3, 3], quaternion_of(pose), lifetime=LIFETIME))
            own = {name for hand in self.fingers.values() for name in hand.joint_names}
            columns = {name: index for index, name in enumerate(robot.joint_names) if name not in own}
            joints |= {name: body.q[robot.joint_start + index] for name, index in columns.items()}
            rates = {name: body.velocity[robot.tree.base + index] for name, index in columns.items()}
        elif self._leads_body:
            self._leads_body = False
            return [Goal(task.name, action=Action.HOLD) for task in (*roles.trunk, roles.posture) if task]
        if roles.posture:
            led = set(roles.posture.joint_names(robot)) & set(self.controller.commanded) - set(robot.locked)
            joints, rates = ({name: each for name, each in given.items() if name in led} for given in (joints, rates))
            goals += [Goal(roles.posture.name, joints=joints, joint_velocities=rates, lifetime=LIFETIME)] * bool(joints)
        return goals


@contextmanager
def _refusing(what: str, track: Track) -> Iterator[None]:
    """Name a reading that is refused, and count its track as lost."""
    try:
        yield
    except InputError as error:
        track.lose()
        raise InputError(f"{what}: {error}") from error

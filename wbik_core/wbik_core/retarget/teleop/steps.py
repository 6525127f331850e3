"""Walk a robot after an operator whose whole body is tracked."""

import numpy as np

from wbik_core.arrays import Array
from wbik_core.config.build import build_controller, build_robot
from wbik_core.config.schema import Config
from wbik_core.errors import ConfigError
from wbik_core.model.limbs import find_feet, find_limbs
from wbik_core.retarget.teleop.roles import Roles
from wbik_core.retarget.teleop.settings import RobotState, without_collision
from wbik_core.retarget.teleop.travel import Travel
from wbik_core.transforms import displacement, inverse, make_pose

RETRIES = 3  # of a walk that ends short, as when the arms get in its way
LEAST_STEP = 0.05, 0.2  # metres and radians by which the point between the feet moves in a step that counts


class StepFollower:
    """Each time that the operator's foot lands somewhere new, gives the place between their feet as a destination.

    The robot gets there in its own gait, so it keeps its balance whatever the operator's stride and pace.

    Attributes:
        hands: The names of the hands' tasks.
        height, legs: The root link's height, and the legs' joint positions, at rest.
    """

    def __init__(self, config: Config, description: str) -> None:
        if not config["walking.enabled"]:
            raise ConfigError("following the human's steps needs a controller with walking.enabled")
        controller = build_controller(Config(without_collision(config.values)), build_robot(config, description))
        roles = Roles(controller, {})
        self.hands, self._travel = [arm.task for arm in roles.arms.values()], Travel(controller, roles, 0.0, 0.0)
        self._ankles = make_pose(np.mean([foot[:3, 3] for foot in roles.feet.values()], axis=0) * (1, 1, 0))
        robot, joints = roles.robot, roles.robot.joint_positions(roles.rest)
        self.height = float(roles.rest[2])
        self.legs = {name: joints[name] for leg in find_feet(robot, find_limbs(robot)) for name in leg.joints}
        self._known = False
        self.restart()

    def restart(self) -> None:
        """Take the operator to stand, from the next frame, where the robot does."""
        self._to_world: Array | None = None
        self._destination: Array | None = None
        self._stance, self._contacts, self._retries = np.eye(4), [True, True], 0

    @property
    def walking(self) -> bool:
        return bool(self._travel.frame)

    @property
    def ground(self) -> Array:
        """The 4x4 pose between the robot's soles, while it stands."""
        return self._travel.ground

    def update(self, now: float, state: RobotState | None) -> None:
        """Take the controller's state; None while it is not active."""
        self._known = state is not None
        if state:
            walked = self.walking
            self._travel.update(now, 0.0, state)
            if walked and not self.walking and self._to_world is not None and self._retries:
                wanted, self._retries = self._to_world @ self._stance, self._retries - 1
                self._destination = wanted @ self._ankles if _differ(self.ground, wanted) else None
        else:
            self._travel.restart()
            self.restart()

    def follow(self, stance: Array, contacts: list[bool]) -> bool:
        """Take the operator's 4x4 stance, at the robot's scale. False while the robot's place is not known."""
        if self._to_world is None:
            if self.walking or not self._known:
                return False
            self._to_world, self._stance = self.ground @ inverse(stance), stance
        landed = any(now and not before for now, before in zip(contacts, self._contacts, strict=True))
        if (landed or all(contacts)) and _differ(self._stance, stance):
            self._retries = RETRIES
            self._stance, self._destination = stance, self._to_world @ stance @ self._ankles
        self._contacts = contacts
        return True

    def take_destination(self) -> Array | None:
        """The 4x4 pose for `Controller.walk_to`, once for each step."""
        destination, self._destination = self._destination, None
        return destination


def _differ(stance: Array, other: Array) -> bool:
    return bool((np.linalg.norm(displacement(stance, other).reshape(2, 3), axis=1) > LEAST_STEP).any())

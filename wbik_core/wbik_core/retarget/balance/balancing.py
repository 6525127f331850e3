"""Balance a retargeted motion, and measure what that changed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.extras import importing
from wbik_core.motion.contacts import Contact
from wbik_core.retarget.balance.settings import Balance
from wbik_core.retarget.robot.humanoid import HumanoidModel
from wbik_core.retarget.scene import ContactScene
from wbik_core.sim.settings import DAMPING_TIME, SimulationSettings, default_stiffness
from wbik_core.solver.trajectory import path_kinematics


class Balanced(NamedTuple):
    q: Array
    commands: Array
    servo: Array
    figures: dict[str, Array]  # `com_shift` and `balance_margin`


def balance_path(
    humanoid: HumanoidModel, scene: ContactScene, q: Array, contacts: Sequence[Contact], fps: float, options: Balance
) -> Balanced:
    with importing("pinocchio"):
        from wbik_core.retarget.balance.commands import servo_commands
        from wbik_core.retarget.balance.optimizer import Balancer

    (robot := humanoid.robot).require_mass()
    balancer = Balancer(humanoid, scene, q, contacts, fps, options.support_share)
    path = balancer.balanced()
    servo = default_stiffness(robot) * np.array([1, DAMPING_TIME]) if options.servo is None else np.array(options.servo)
    gains = SimulationSettings(stiffness=servo[0], damping=servo[1]).servos(robot)[:2]
    before, after = (path_kinematics(robot, each).coms[:, 0] for each in (q, path))
    figures = {"com_shift": np.linalg.norm(after - before, axis=1), "balance_margin": balancer.margins(path)}
    return Balanced(path, servo_commands(robot, path, fps, balancer.footing, *gains), servo, figures)

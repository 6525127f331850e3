"""Write your own task: an error and its Jacobian. This one sets the elbow's height while the hand holds still."""

import numpy as np

import wbik_core as wbik


class HeightTask(wbik.Task):
    """Put a link at a height, in metres."""

    def __init__(self, link, **options):
        super().__init__(**options)
        self.link = link

    def error(self, robot, q):
        """The target less the current value: one number for each row."""
        return np.array([self.target - robot.frame_pose(q, self.link)[2, 3]])

    def jacobian(self, robot, q):
        """How the current value changes with a velocity: (rows, robot.nv)."""
        return robot.frame_jacobian(q, self.link)[2:3]


robot = wbik.Robot.from_urdf("panda", locked=["panda_finger_joint1"])
joints = {"panda_joint2": -0.3, "panda_joint3": 0.2, "panda_joint4": -2.2, "panda_joint6": 1.9}
start = q = robot.configuration(joints)

hand = wbik.FrameTask("panda_hand_tcp", name="hand", priority=0)
elbow = HeightTask("panda_link4", name="elbow", target=0.58, priority=1, gain=5.0)
solver = wbik.Solver(robot, [hand, elbow], max_velocity=1.0)

for _ in range(1000):
    step = solver.step(q)
    q = step.q

before, after = (robot.frame_pose(each, "panda_link4")[2, 3] for each in (start, q))
print(f"{step.message}: the elbow went from {before:.3f} m to {after:.3f} m")
print(f"and the hand moved {1e3 * step.tasks['hand'].error:.3f} mm")

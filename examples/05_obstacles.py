"""Keep an arm clear of itself, of a table and of a ball that is in the way of its hand."""

import numpy as np

import wbik_core as wbik

robot = wbik.Robot.from_urdf("panda", locked=["panda_finger_joint1"])
joints = {"panda_joint1": -0.7, "panda_joint4": -2.2, "panda_joint6": 2.2, "panda_joint7": 0.8}
q = robot.configuration(joints)

# Capsules are fitted to the URDF's geometry at the first step, and cached for the next run.
collision = wbik.SelfCollision(margin=0.02)
collision.add("table", wbik.Ground())
collision.add("ball", wbik.Sphere(0.07, pose=(0.41, 0.0, 0.23)))

hand = wbik.PositionTask("panda_hand_tcp", name="hand", max_speed=0.3)
upright = wbik.OrientationTask("panda_hand_tcp", priority=1)
solver = wbik.Solver(robot, [hand, upright, wbik.PostureTask(priority=2)], constraints=[collision], max_velocity=1.5)

# The straight line to the other side goes through the ball. The hand slides round it: this is local
# avoidance, not planning, so a wall or a hollow would stop it.
hand.target = robot.frame_pose(q, "panda_hand_tcp")[:3, 3] * (1, -1, 1)
path = []
for _ in range(1200):
    step = solver.step(q)
    q = step.q
    path.append(q)

nearest = min((collision.clearance(each) for each in path), key=lambda clearance: clearance.distance)
print(f"{step.message}, at {np.round(robot.frame_pose(q, 'panda_hand_tcp')[:3, 3], 3)}")
print(f"the nearest that anything came: {1e3 * nearest.distance:.1f} mm, between {' and '.join(nearest.pair)}")

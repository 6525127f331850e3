"""Find joint positions that put an arm's tool at a pose, and learn why another pose has none."""

import wbik_core as wbik

robot = wbik.Robot.from_urdf("panda")  # an example robot's name, or the path of your own URDF
ik = wbik.PoseSolver(robot, tip="panda_hand_tcp")

# A position in metres and an xyzw quaternion, in the root link's frame: the gripper points down.
pose = wbik.make_pose((0.45, 0.1, 0.3), (1, 0, 0, 0))
result = ik.solve(pose, timeout=0.1)
print(f"{result.message}, {1e3 * result.position_error:.4f} mm from the goal")
for name in ik.joint_names:
    print(f"  {name}: {robot.joint_positions(result.q)[name]: .3f} rad")

# With the last answer as the seed, a nearby pose gives a nearby answer.
lower = wbik.make_pose((0.45, 0.1, 0.25), (1, 0, 0, 0))
nearby = ik.solve(lower, seed=result.q, timeout=0.1)
print(f"5 cm lower: no joint moves more than {abs(nearby.q - result.q).max():.3f} rad")

# A failure is false, and says why.
far = ik.solve(wbik.make_pose((2.0, 0.0, 0.3), (1, 0, 0, 0)))
if not far:
    print(f"2 m away: {far.message}")

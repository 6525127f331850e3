"""A humanoid reaches for something too far away. Its feet and its balance come first, so only the hand falls short."""

import wbik_core as wbik

FEET = ["left_ankle_roll_link", "right_ankle_roll_link"]
BENT = {"hip_pitch": -0.3, "knee": 0.6, "ankle_pitch": -0.3}  # straight knees cannot move a body up or down

robot = wbik.Robot.from_urdf("g1", base="floating")
start = q = robot.configuration({f"{side}_{joint}_joint": BENT[joint] for side in ("left", "right") for joint in BENT})

# Priority 0 is the highest. A task with no target holds where it is.
hand = wbik.PositionTask("left_wrist_yaw_link", name="hand", priority=2)
tasks = [
    *(wbik.FrameTask(foot, priority=0) for foot in FEET),
    wbik.SupportPolygonTask(FEET, margin=0.02, priority=1),
    hand,
    wbik.OrientationTask("torso_link", name="torso", priority=3),
    wbik.PostureTask(priority=4),
]
solver = wbik.Solver(robot, tasks, max_velocity=2.0)

for ahead in (0.4, 1.5):
    hand.target = (ahead, 0.2, 0.1)
    for _ in range(800):
        step = solver.step(q)
        q = step.q
    print(f"a target {ahead} m ahead:")
    for name, task in step.tasks.items():
        print(f"  {name:22} {task.status!s:13} error {task.error:.4f}, and {task.angular_error:.4f} rad")

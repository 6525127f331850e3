"""Follow a moving target, one small step at a time, inside the joints' limits of position and speed."""

import numpy as np

import wbik_core as wbik

robot = wbik.Robot.from_urdf("panda", locked=["panda_finger_joint1"])
q = robot.configuration({"panda_joint2": -0.3, "panda_joint4": -2.2, "panda_joint6": 1.9, "panda_joint7": 0.8})

hand = wbik.FrameTask("panda_hand_tcp", name="hand", priority=0)
posture = wbik.PostureTask(priority=1)  # takes what freedom the hand leaves, so the elbow does not drift
solver = wbik.Solver(robot, [hand, posture], dt=0.005, max_velocity=1.5)

start = robot.frame_pose(q, "panda_hand_tcp")
path, targets, worst = [], [], 0.0
for angle in np.linspace(0, 2 * np.pi, 600):  # three seconds
    target = start.copy()
    target[1:3, 3] += 0.1 * np.array([np.sin(angle), 1 - np.cos(angle)])
    hand.target = target

    step = solver.step(q)
    q = step.q  # on a real robot, send this
    path.append(q)
    targets.append(target)
    worst = max(worst, step.tasks["hand"].error)

print(f"{step.message}; the hand was never more than {1e3 * worst:.3f} mm from the circle")

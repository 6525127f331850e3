"""One slow step: shift the weight, lift a foot, put it down ahead. It is statically stable; there are no dynamics."""

import wbik_core as wbik

LEFT, RIGHT = "left_ankle_roll_link", "right_ankle_roll_link"
BENT = {"hip_pitch": -0.4, "knee": 0.8, "ankle_pitch": -0.4}

robot = wbik.Robot.from_urdf("g1", base="floating")
path = [robot.configuration({f"{side}_{joint}_joint": BENT[joint] for side in ("left", "right") for joint in BENT})]

stance, swing = wbik.FrameTask(RIGHT), wbik.FrameTask(LEFT, max_speed=0.2)
balance = wbik.SupportPolygonTask([LEFT, RIGHT], margin=0.015, priority=1)
com = wbik.ComTask(axes="xy", priority=2, max_speed=0.1)
torso, posture = wbik.OrientationTask("torso_link", priority=3), wbik.PostureTask(priority=4)
solver = wbik.Solver(robot, [stance, swing, balance, com, torso, posture], max_velocity=2.0)


def settle(phase, *, weight_on):
    """Bring the centre of mass to the middle of these feet, and wait until it and the swinging foot are there."""
    balance.active = weight_on
    com.target = balance.polygon(robot, path[-1]).mean(axis=0)
    for _ in range(2000):
        step = solver.step(path[-1])
        path.append(step.q)
        if all(step.tasks[task.name].status == "converged" for task in (swing, balance, com)):
            return print(f"{len(path) * solver.dt:5.2f} s  {phase}")
    raise SystemExit(f"stuck at '{phase}': {step.message}")


home = robot.frame_pose(path[0], LEFT)
settle("the weight is on the right foot", weight_on=[RIGHT])
swing.target = wbik.make_pose((0.0, 0.0, 0.05)) @ home
settle("the left foot is up", weight_on=[RIGHT])
swing.target = wbik.make_pose((0.15, 0.0, 0.05)) @ home
settle("it is ahead", weight_on=[RIGHT])
swing.target = wbik.make_pose((0.15, 0.0, 0.0)) @ home
settle("it is down", weight_on=[RIGHT])
settle("the weight is on both feet", weight_on=[LEFT, RIGHT])

"""Squat, lift a 2 kg box off a stool, walk a metre and put it on a table. It runs in MuJoCo, and friction holds it."""

from dataclasses import replace

import wbik_core as wbik
from wbik_core.control.goals import Action

HANDS, SERVO = {"left_hand": 1, "right_hand": -1}, {"stiffness": 500, "damping": 10}
AT_TABLE = wbik.make_pose((0.0, 1.0, 0.0), (0, 0, 1, 1))  # a metre to the left, and facing that way
controller = wbik.Controller.from_config(
    "g1.yaml",
    lookup=lambda frame: (AT_TABLE, 0.0),  # in place of TF
    start_enabled=True,
    servo=SERVO,
    walking={"enabled": True},
    planner={"enabled": False},  # so that the hands move along straight lines
    tasks={hand: {"max_speed": 0.25, "max_angular_speed": 0.8} for hand in HANDS}
    | {"stoop": {"link": "torso_link", "angle": 0.3}},  # the waist is too weak to lift from a deeper stoop
)
robot = controller.robot
arms = [link for link in robot.link_names if any(part in link for part in ("elbow", "wrist", "hand"))]
scene = {
    "stool": wbik.Box((0.14, 0.14, 0.42), pose=(0.31, 0.0, 0.21)),
    "box": wbik.Box((0.3, 0.3, 0.3), pose=(0.31, 0.0, 0.57), mass=2.0, touch_links=arms),
    "table": wbik.Box((1.0, 0.6, 0.6), pose=(0.0, 1.5, 0.3), margin=0.0),
}
controller.measure_joints(0.0, robot.joint_names, controller.solver.rest[7:])
controller.tick(0.0)  # which stands the robot on the ground
controller.set_obstacles(0.0, [wbik.ObstacleChange(*each) for each in scene.items()])
sim = wbik.Simulation(robot, controller.last_tick().step.q, obstacles=scene, **SERVO)


def run(goals, seconds):
    """Run the controller on the simulated robot for so long, and until it stands."""
    controller.set_goals(sim.time, goals)
    end = sim.time + seconds
    while sim.time < end or controller.walking:
        controller.measure_joints(sim.time, robot.joint_names, sim.q[7:])
        controller.measure_imu(sim.time, sim.imu().orientation)
        sim.step(controller.tick(sim.time).positions, controller.solver.dt)


def hands(x, z, apart, frame=""):
    return [wbik.Goal(hand, (x, side * apart / 2, z), (0, 0.15, 0, 1), frame) for hand, side in HANDS.items()]


run(hands(0.3, 0.62, 0.44), 3.0)  # squat
run(hands(0.3, 0.62, 0.32), 1.0)  # squeeze
held = replace(scene["box"], attached_to="left_wrist_yaw_link")  # its mass now counts in the balance
controller.set_obstacles(sim.time, [wbik.ObstacleChange("box", held, "world")])
run(hands(0.3, 0.9, 0.32), 3.5)  # lift
controller.walk_to(sim.time, AT_TABLE)
run([wbik.Goal(hand, action=Action.HOLD) for hand in HANDS], 0.0)  # hands with no goal are carried along
run(hands(0.33, 0.81, 0.32, "at_table"), 1.5)
controller.set_obstacles(sim.time, [wbik.ObstacleChange("box")])
run(hands(0.33, 0.81, 0.46, "at_table"), 1.5)  # let go
print("The box is at", sim.object_pose("box")[:3, 3].round(2))

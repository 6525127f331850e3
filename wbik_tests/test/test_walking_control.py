"""Walking in the controller and the node, and going to where a goal is in reach."""

import math
import signal

import numpy as np
import pytest
from geometry_msgs.msg import PoseArray, PoseStamped, TwistStamped

import wbik_core as wbik
from wbik_core.control.status import State
from wbik_core.testing import Judge, pose_error
from wbik_core.transforms import quaternion_of
from wbik_core.walking.footsteps import spatial
from wbik_ros.messages import pose_message
from wbik_ros.replay.simulation import SimulatedRobot
from wbik_ros.replay.testing import assert_replay
from wbik_tests.graph import Rig

FEET = ["left_ankle_roll_link", "right_ankle_roll_link"]
pytestmark = pytest.mark.filterwarnings("ignore::wbik_core.constraints.self_collision.GeometryWarning")


class Loop:
    """A controller at 100 Hz on a robot that follows it: kinematically, or in MuJoCo with `physics`."""

    def __init__(self, config="g1.yaml", physics=None, **parameters):
        parameters = {"walking": {"enabled": config != "tiago_dual.yaml"}, "rate": 100} | parameters
        self.controller = controller = wbik.Controller.from_config(config, start_enabled=True, **parameters)
        self.robot, self.judge, self.ideal = (
            controller.robot,
            Judge(controller.robot),
            SimulatedRobot(controller, {}, 0),
        )
        self.now, self.sim, self.heard, self.path, self.reasons = 0.0, None, True, [], set()
        self.run(0.02)
        self.sim = None if physics is None else wbik.Simulation(self.robot, self.path[-1], **physics)

    def run(self, seconds=60.0, until=None):
        for _ in range(round(100 * seconds)):
            self.now += 0.01
            if self.heard and self.sim:
                self.controller.measure_joints(self.now, self.robot.joint_names, self.sim.q[7:])
                self.controller.measure_imu(self.now, self.sim.imu().orientation)
            elif self.heard:
                self.ideal.measure(self.now)
            if command := self.controller.tick(self.now):
                self.last = command
                self.path.append(self.controller.last_tick().step.q)
            self.reasons.add(self.controller.reason)
            self.sim.step(self.last.positions, 0.01, ramp=True) if self.sim else self.ideal.follow(command)
            if until and until():
                return
        assert until is None, self.reasons

    def arrive(self):
        self.run(until=lambda: not self.controller.walking)

    def ankles(self, q=None):
        return np.array([self.judge.pose(self.path[-1] if q is None else q, foot)[:3, 3] for foot in FEET])


def test_changing_orders_on_an_imperfect_robot_in_physics():
    servo, rng = {"stiffness": 500, "damping": 10}, np.random.default_rng(2)
    loop = Loop(servo=servo, physics=servo | {"mass_error": 0.1, "delay": 0.01})
    for _ in range(6):
        loop.controller.walk_at(loop.now, rng.uniform(-1, 1, 3) * (0.4, 0.15, 0.6) * rng.integers(0, 2, 3))
        loop.run(rng.uniform(0.3, 1.2))
    loop.controller.walk_to(loop.now, (0.5, 0.2, 0.3))
    loop.arrive()
    loop.run(0.5)
    assert loop.reasons <= {"", "walking", "preparing to walk"}
    assert loop.ankles().mean(axis=0)[:2] == pytest.approx((0.5, 0.2), abs=3e-3)
    assert loop.ankles(loop.sim.q).mean(axis=0) == pytest.approx(loop.ankles().mean(axis=0), abs=0.1)
    assert loop.sim.tilt < 0.05


@pytest.mark.parametrize("cause", ["disable", "stale", "timeout", "stop"])
def test_every_stop_in_mid_step_ends_with_both_feet_down_and_the_world_where_it_was(cause):
    loop = Loop(walking={"enabled": True, "velocity_timeout": 1.0 if cause == "timeout" else 100.0})
    controller, ground = loop.controller, loop.ankles()[0, 2]
    controller.walk_at(loop.now, (0.3, 0.0, 0.0))
    loop.run(until=lambda: loop.ankles()[:, 2].max() > ground + 0.02)
    with pytest.raises(wbik.InputError, match="walking"):
        controller.set_goals(loop.now, [], {FEET[0]: False})
    loop.heard = cause != "stale"
    {"disable": controller.disable, "stop": controller.stop_walking}.get(cause, list)()
    loop.run(4.0, until=lambda: not controller.walking and (controller.state is State.ACTIVE or not controller.moving))
    left, right = stopped = loop.ankles()
    assert (left[2], right[2], left[0]) == pytest.approx((ground, ground, right[0]), abs=1e-3)
    assert left[0] > 0.1
    assert abs(np.diff(np.array(loop.path)[:, 7:], 2, axis=0)).max() <= 200 * 0.01**2 * 1.001
    loop.heard = True
    controller.disable()
    loop.run(0.5)
    controller.enable(loop.now)
    loop.run(0.1)
    assert loop.ankles() == pytest.approx(stopped, abs=2e-3)


def test_it_stops_for_an_obstacle_that_appears_and_goes_round_it():
    loop, post = Loop(), wbik.Capsule(0.05, 1.0, pose=(1.1, 0.0, 0.5))
    loop.controller.walk_to(loop.now, (1.7, 0.0, 0.0))
    loop.run(0.8)
    loop.controller.set_obstacles(loop.now, [wbik.ObstacleChange("post", post)])
    loop.arrive()
    assert loop.ankles().mean(axis=0)[:2] == pytest.approx((1.7, 0.0), abs=3e-3)
    assert np.linalg.norm(np.array(loop.path)[:, :2] - (1.1, 0.0), axis=1).min() > 0.2


@pytest.mark.parametrize(
    ("config", "link", "move"),
    [("g1.yaml", "left_wrist_yaw_link", (0.9, -0.5, -0.6)), ("tiago_dual.yaml", "arm_left_tool_link", (0.0, 1.2, 0.0))],
)
def test_it_goes_to_where_a_goal_is_in_reach(config, link, move):
    loop = Loop(config, base={"move_to_reach": True})
    goal = spatial(move) @ loop.judge.pose(loop.path[-1], link)
    loop.controller.set_goals(loop.now, [wbik.Goal("left_hand", goal[:3, 3], quaternion_of(goal))])
    loop.run(until=lambda: max(pose_error(loop.judge.pose(loop.path[-1], link), goal)) < 5e-3)
    assert math.dist(loop.path[0][:2], loop.path[-1][:2]) > 0.5


def test_the_stance_for_a_hand_over_a_table_is_clear_of_it_and_in_reach():
    loop = Loop()
    solver, q, hand = loop.controller.solver, loop.path[-1], loop.controller.solver.tasks["left_hand"]
    assert wbik.find_stance(solver, q, hand)[:2] == pytest.approx(loop.ankles().mean(axis=0)[:2], abs=1e-6)
    solver.collision.add("table", wbik.Box((0.6, 1.0, 0.7), pose=(2.0, 0.0, 0.35)))
    hand.target = wbik.make_pose((1.8, 0.1, 0.85))
    x, y, _ = wbik.find_stance(solver, q, hand)
    assert x < 1.6
    assert math.dist((x, y), (1.8, 0.1)) < 0.7
    hand.target = wbik.make_pose((1.8, 0.1, 3.0))
    assert wbik.find_stance(solver, q, hand) is None


def test_orders_are_refused_while_walking_is_off_and_when_they_are_bad():
    off, on = Loop(walking={"enabled": False}).controller, Loop().controller
    with pytest.raises(wbik.InputError, match=r"walking\.enabled"):
        off.walk_to(0.03, (1, 0, 0))
    for order, value in ((on.walk_at, (math.nan, 0, 0)), (on.walk_to, (0, 0, 0, 1, 0, 0, 1)), (on.walk_along, [1])):
        with pytest.raises(wbik.InputError):
            order(0.03, value)
    assert (on.walking, on.refused) == (False, 3)


def test_the_node_walks_on_its_topics_lands_at_ctrl_c_and_replays_exactly(graph):
    bag = graph.folder / "bag"
    rig = Rig(
        graph, changes={"walking.enabled": True, "rate": 50, "record": str(bag), "state_timeout": 5.0, "max_gap": 2.0}
    )
    rig.start_sim(rate=50)
    node = rig.start_controller()
    rig.active()
    steps = PoseArray(poses=[pose_message(spatial((0.1, y, 0.0))) for y in (-0.1, 0.1)])
    graph.publisher(PoseArray, "/wbik/walk/footsteps").publish(steps)
    assert rig.status_when(lambda status: len(status.contacts) == 1).contacts == FEET[:1]
    graph.publisher(PoseStamped, "/wbik/walk/goal").publish(PoseStamped(pose=pose_message(spatial((0.3, 0.0, 0.0)))))
    rig.status_when(lambda status: status.base.position.x > 0.25 and "walk" not in status.reason)
    velocity, message = graph.publisher(TwistStamped, "/cmd_vel"), TwistStamped()
    message.twist.linear.x = -0.2
    rig.status_when(lambda status: velocity.publish(message) or len(status.contacts) == 1)
    node.send_signal(signal.SIGINT)
    graph.until(lambda: node.poll() is not None)
    assert node.returncode == 0
    assert rig.pose(FEET[0], FEET[1])[::2, 3] == pytest.approx((0, 0), abs=1e-3)
    assert_replay(bag, config=rig.file, expect=bag, tolerance=1e-12, parameters={"record": ""})


def test_the_plan_gives_the_footsteps_on_which_the_feet_then_land():
    loop = Loop()
    loop.controller.walk_to(loop.now, (0.3, 0.1, 0.2))
    loop.run(until=lambda: loop.controller.plan().footsteps)
    last, key = loop.controller.plan().footsteps[-2:], loop.controller.plan_key
    loop.run(until=lambda: not loop.controller.walking)
    landed = sorted(pose[:2, 3].tolist() for pose in loop.judge.poses(loop.path[-1], FEET))
    assert np.array(landed) == pytest.approx(np.array(sorted(pose[:2, 3].tolist() for pose in last)), abs=2e-3)
    assert not loop.controller.plan().footsteps
    assert loop.controller.plan_key != key

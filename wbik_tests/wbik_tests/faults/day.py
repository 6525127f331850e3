"""G1's controller, a robot and the faults. Each fault returns once the status has named it and it is gone again."""

import signal
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import TransformStamped, TwistStamped
from rclpy.duration import Duration as Age
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64, String
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from wbik_bringup.plan import NodePlan, plan_nodes
from wbik_core.arrays import Array
from wbik_core.testing import pose_error
from wbik_core.transforms import make_pose
from wbik_msgs.msg import IKOptions, IKTarget, Obstacle, ObstacleArray, Status, TaskGoal, TaskGoalArray, TaskStatus
from wbik_msgs.srv import SolveIK
from wbik_ros.conversions import pose_matrix
from wbik_ros.description import LATCHED
from wbik_ros.messages import pose_message, transform_message
from wbik_tests.faults.robot import AFFECTED
from wbik_tests.faults.watch import Watch
from wbik_tests.graph import Graph, Rig

HAND, FOOT = "left_wrist_yaw_link", "left_ankle_roll_link"
LOW, HIGH = np.array([0.2, 0.2, 0.85]), np.array([0.28, 0.28, 1.15])  # of the hand's goals, in the world
ARRIVED = 1e-3  # metres and radians

# What the robot can do to its joint_states, and what the status must then say.
STATE_FAULTS: dict[str, Callable[[Any], Any]] = {
    "stop": lambda s: s.state == Status.HOLDING and "stale" in s.reason and AFFECTED in s.stale_joints,
    "late": lambda s: s.state == Status.HOLDING and "they arrive late" in s.reason,
    "out of order": lambda s: s.state == Status.ACTIVE and "out of order" in s.last_refusal,
    "partial": lambda s: s.state == Status.HOLDING and s.stale_joints == [AFFECTED] and AFFECTED in s.reason,
    "nan": lambda s: s.state == Status.HOLDING and f"{AFFECTED}: the readings are not finite" in s.reason,
    "mismatched": lambda s: "differ in length" in s.reason and "29 names and 28 positions" in s.last_refusal,
}


def hand(status: Any) -> Any:
    return next((task for task in status.tasks if task.name == "left_hand"), TaskStatus(state=TaskStatus.OFF))


class Day:
    """`faults` holds, by name, those that need neither simulated time nor TF."""

    def __init__(self, graph: Graph, *, sim_time: bool = False, seed: int = 0, **changes: Any) -> None:
        self.graph, self._rng, self._sim_time = graph, np.random.default_rng(seed), sim_time
        self.rig = Rig(graph, "g1", {"use_sim_time": sim_time} | changes, record=False)
        self.watch = Watch(self.rig, paced=not sim_time)
        self._switch = graph.node.create_publisher(String, "/wbik_sim/fault", LATCHED)
        self._offsets, self._offset = graph.node.create_publisher(Float64, "/clock_offset", LATCHED), 0.0
        self.controller, self._robot = self.rig.start_controller(), self._start_robot()
        self._server: Any = None
        if sim_time:
            graph.run(NodePlan("wbik_tests.faults", "clock"))
        self._goals = graph.publisher(TaskGoalArray, "/wbik/task_goals")
        self._obstacles = graph.publisher(ObstacleArray, "/wbik/obstacles")
        self._jog = graph.publisher(TwistStamped, "/wbik/jog/left_hand")
        self._motion = graph.publisher(JointTrajectory, "/wbik/motion")
        self._goal: Any = None
        self._high = False
        graph.node.create_timer(0.05, lambda: self._goal and self._goals.publish(TaskGoalArray(goals=[self._goal])))
        self.rig.active()
        graph.until(self.watch.has_all)
        self.faults: dict[str, Callable[[], None]] = {
            **{f"joint_states {name}": partial(self.spoil_joint_states, name) for name in STATE_FAULTS},
            "blocked joint": self.block_a_joint,
            "second publisher": self.add_a_publisher,
            "blocked goal": self.aim_into_the_other_hand,
            "robot restarted": self.restart_the_robot,
            "node frozen": self.freeze_the_node,
            "goal flood": self.flood,
            "stale goal": self.let_a_goal_expire,
            "teleported goal": self.teleport_a_goal,
            "obstacle on the goal": self.put_an_obstacle_on_the_goal,
            "jog cut off": self.cut_a_jog_off,
            "path interrupted": self.interrupt_a_planned_path,
            "motion past the limits": self.play_a_wild_motion,
            "IK server saturated": self.saturate_the_ik_server,
        }

    def aim(self, position: Array | None = None, **fields: Any) -> Array:
        """Stream a goal for the hand: by default a random one, high and low in turn."""
        if position is None:
            self._high, position = not self._high, self._rng.uniform(LOW, HIGH)
            position[2] = (HIGH if self._high else LOW)[2] + self._rng.uniform(-0.03, 0.03)
        self._goal = TaskGoal(task="left_hand", pose=pose_message(make_pose(position)), **fields)
        return make_pose(position)

    def move(self) -> None:
        """Return while the arm is under way."""
        self.aim()
        self.graph.until(lambda: self.watch.speed() > 0.3)

    def recover(self) -> None:
        """Wait until the hand has reached a new goal, by the status and by Pinocchio."""
        goal = self.aim()

        def arrived(status: Any) -> bool:
            if status.state != Status.ACTIVE or hand(status).state != TaskStatus.CONVERGED:
                return False
            foot = pose_matrix(next(task for task in status.tasks if task.name == "left_foot").target)
            return max(pose_error(foot @ self.watch.pose(HAND, FOOT), goal)) < ARRIVED

        self.rig.status_when(arrived)

    def spoil_joint_states(self, fault: str) -> None:
        self.move()
        refused = self.rig.statuses[-1].refused
        self._switch.publish(String(data=fault))
        self.rig.status_when(lambda s: STATE_FAULTS[fault](s) and (s.state != Status.ACTIVE or s.refused > refused))
        self._switch.publish(String())

    def block_a_joint(self) -> None:
        self._switch.publish(String(data="blocked"))
        self.aim(np.array([0.1, 0.25, 2.0]))
        self.rig.status_when(lambda s: AFFECTED in s.lagging_joints and AFFECTED in s.reason)
        self._switch.publish(String())

    def add_a_publisher(self) -> None:
        """As a joint_state_publisher that was left running."""
        self.move()
        node, reading = self.graph.node, JointState(name=["right_elbow_joint"], position=[2.0])
        publisher = node.create_publisher(JointState, "/joint_states", 10)
        timer = node.create_timer(0.1, lambda: publisher.publish(reading))
        self.rig.status_when(lambda s: "disagree about right_elbow_joint" in s.reason and "/probe" in s.reason)
        node.destroy_timer(timer)
        node.destroy_publisher(publisher)

    def aim_into_the_other_hand(self) -> None:
        other = next(task for task in self.rig.statuses[-1].tasks if task.name == "right_hand")
        self.aim(pose_matrix(other.target)[:3, 3])
        self.rig.status_when(lambda s: "left_hand is blocked by" in s.reason)

    def restart_the_robot(self) -> None:
        self.move()
        self._robot.kill()
        self.rig.status_when(lambda s: s.state == Status.HOLDING and "stale" in s.reason)
        self._goal = None
        elbow, waist = self._rng.uniform(0.8, 1.3), self._rng.uniform(-0.2, 0.2)
        self._robot = self._start_robot(**{"start.right_elbow_joint": elbow, "start.waist_yaw_joint": waist})
        self.rig.status_when(lambda s: "restarted from the measured state" in s.reason)

    def freeze_the_node(self) -> None:
        self.move()
        self.controller.send_signal(signal.SIGSTOP)
        try:
            self.graph.spin(1.0)
        finally:
            self.controller.send_signal(signal.SIGCONT)
        self.rig.status_when(lambda s: "without a tick" in s.reason)

    def shift_the_clock(self, seconds: float) -> None:
        self.move()
        self._offset += seconds
        self._offsets.publish(Float64(data=self._offset))
        self.rig.status_when(lambda s: ("the clock went back" if seconds < 0 else "the clock leapt") in s.reason)

    def flood(self) -> None:
        position = self.aim()[:3, 3]
        self._goal = None
        process = self.graph.run([sys.executable, "-m", "wbik_tests.faults.flood", *map(str, position)])
        try:
            self.rig.status_when(lambda s: "goals for left_hand flood" in s.reason)
            self.rig.status_when(lambda s: s.state == Status.ACTIVE and hand(s).state == TaskStatus.CONVERGED)
        finally:
            process.terminate()
        self.graph.until(lambda: process.poll() is not None)

    def let_a_goal_expire(self) -> None:
        z = self.aim(lifetime=Duration(nanosec=300_000_000))[2, 3]
        self.rig.status_when(lambda s: hand(s).has_goal and abs(hand(s).target.position.z - z) < 1e-6)
        self._goal = None
        self.rig.status_when(lambda s: "goal for left_hand has expired" in s.reason and not hand(s).has_goal)
        self.aim(lifetime=Duration(nanosec=200_000_000))
        self._goal.header.stamp = (self.graph.node.get_clock().now() - Age(seconds=2)).to_msg()
        self.rig.status_when(lambda s: "lifetime was over" in s.last_refusal)

    def teleport_a_goal(self) -> None:
        self.move()
        self.aim(self._rng.uniform((2, 1, 1), (5, 5, 3)))
        self.rig.status_when(lambda s: hand(s).state == TaskStatus.OUT_OF_REACH and hand(s).error > 1)

    def put_an_obstacle_on_the_goal(self) -> None:
        ball = Obstacle(name="ball", shape=Obstacle.SPHERE, dimensions=[0.04], pose=pose_message(self.aim()))
        self._obstacles.publish(ObstacleArray(obstacles=[ball]))
        self.rig.status_when(lambda s: "left_hand is blocked by" in s.reason and "ball" in s.reason)
        ball.name, ball.dimensions = "cloud", [float("nan")]
        self._obstacles.publish(ObstacleArray(obstacles=[ball]))
        self.rig.status_when(lambda s: "cloud" in s.last_refusal)
        self._obstacles.publish(ObstacleArray(obstacles=[Obstacle(action=Obstacle.REMOVE_ALL)]))

    def cut_a_jog_off(self) -> None:
        self._goal, twist = None, TwistStamped()
        self.graph.spin(0.2)  # for the last goal to arrive
        start = hand(self.rig.status_when(lambda s: s.state == Status.ACTIVE)).target.position.y
        twist.twist.linear.y = 0.1
        timer = self.graph.node.create_timer(0.05, lambda: self._jog.publish(twist))
        self.rig.status_when(lambda s: hand(s).target.position.y > start + 0.01)
        self.graph.node.destroy_timer(timer)
        self.rig.status_when(lambda s: not hand(s).has_goal and hand(s).state == TaskStatus.CONVERGED)

    def interrupt_a_planned_path(self) -> None:
        """Return on the way to the rest posture, so that the next goal ends the path."""
        self._goal = None
        self.graph.spin(0.2)
        self.graph.call(Trigger, "/wbik/go_to_rest", Trigger.Request())
        self.rig.status_when(lambda s: "following a planned path" in s.reason)

    def play_a_wild_motion(self) -> None:
        """An elbow that leaps between random positions, some of them past its limits."""
        self._goal = None
        self.graph.spin(0.2)
        points = [
            JointTrajectoryPoint(positions=[position], time_from_start=Duration(nanosec=100_000_000 * index))
            for index, position in enumerate(self._rng.uniform(0.0, 2.5, 8).tolist())
        ]
        self._motion.publish(JointTrajectory(joint_names=["left_elbow_joint"], points=points))
        self.rig.status_when(lambda s: "the motion has" in s.reason)  # ended, or been stopped by a late tick

    def lose_a_frame(self) -> None:
        """Needs tf2_ros."""
        from tf2_msgs.msg import TFMessage

        node, table = self.graph.node, TransformStamped(child_frame_id="table")
        table.header.frame_id, table.transform = "world", transform_message(make_pose((0.01, 0.0, 0.0)))
        publisher = node.create_publisher(TFMessage, "/tf", 10)

        def broadcast() -> None:
            table.header.stamp = node.get_clock().now().to_msg()
            publisher.publish(TFMessage(transforms=[table]))

        timer = node.create_timer(0.05, broadcast)

        def follow() -> Any:
            x = self.aim()[0, 3] + 0.01
            self._goal.header.frame_id = "table"
            return self.rig.status_when(lambda s: abs(hand(s).target.position.x - x) < 1e-6)

        refused = follow().refused
        timer.cancel()
        self.rig.status_when(lambda s: s.refused > refused and "'table' is stale" in s.last_refusal)
        timer.reset()
        follow()
        node.destroy_timer(timer)
        node.destroy_publisher(publisher)

    def saturate_the_ik_server(self) -> None:
        """Queue hopeless queries. The hand must reach a goal meanwhile, and the server must get through them."""
        if self._server is None:
            self.graph.run(plan_nodes(ik_server=True)[-1])
            self._server = self.graph.node.create_client(SolveIK, "/wbik_ik_server/solve")
            self.graph.until(self._server.service_is_ready)
        target = IKTarget(link=HAND, pose=pose_message(make_pose((0.0, 0.0, 0.05))))
        options = IKOptions(
            joints=[AFFECTED, "left_elbow_joint"], timeout=Duration(nanosec=100_000_000), max_attempts=10**9
        )
        pending: list[Any] = []
        answers: list[Any] = []

        def ask() -> None:
            answers.extend(future.result() for future in pending if future.done())
            pending[:] = [future for future in pending if not future.done()]
            while len(pending) < 8:
                pending.append(self._server.call_async(SolveIK.Request(targets=[target], options=options)))

        timer = self.graph.node.create_timer(0.02, ask)
        self.graph.until(lambda: answers)
        self.recover()
        self.graph.node.destroy_timer(timer)
        self.graph.until(lambda: all(future.done() for future in pending))
        if not all(answer.timed_out and answer.message and not answer.success for answer in answers):
            raise AssertionError(f"the hopeless queries did not use up their time: {answers[0].message}")
        easy = self._server.call_async(SolveIK.Request(targets=[IKTarget(link=HAND, hold=True)]))
        self.graph.until(easy.done)
        if not easy.result().success:
            raise AssertionError(f"the IK server did not recover: {easy.result().message}")

    def _start_robot(self, **parameters: Any) -> Any:
        parameters |= {"config": str(self.rig.file), "rate": self.rig.config["rate"], "use_sim_time": self._sim_time}
        return self.graph.run(NodePlan("wbik_tests.faults", "robot", [], parameters))

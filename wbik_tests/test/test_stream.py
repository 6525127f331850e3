"""The node's commands through a model of the trajectory controller."""

import numpy as np
from sensor_msgs.msg import JointState

from wbik_bringup.trajectory_controller import TrajectoryController
from wbik_tests.graph import Rig


def test_a_steady_speed_never_dips_to_zero_under_jitter_and_loss(graph):
    """The node's own messages are played at their nominal times, so that this machine's load plays no part."""
    posture_only = {f"tasks.{name}.enabled": False for name in ("left_hand", "right_hand", "torso")}
    rig = Rig(
        graph, "g1_upper_body", posture_only | {"rate": 100, "tasks.posture.max_speed": 0.4, "tasks.posture.gain": 50}
    )
    rig.start_controller()
    rig.start_sim()
    rig.active()
    publisher = graph.publisher(JointState, "/wbik/goals/posture")
    graph.node.create_timer(0.3, lambda: publisher.publish(JointState(name=["waist_yaw_joint"], position=[2.0])))
    messages = rig.commands["waist_controller"]
    graph.until(lambda: messages and messages[-1].points[0].positions[0] > 1.5)
    steady = [message for message in messages if 0.1 < message.points[0].positions[0] < 1.5]

    rng = np.random.default_rng(0)
    arrivals = [(0.01 * i + rng.uniform(0, 0.005), message) for i, message in enumerate(steady) if rng.random() > 0.02]
    controller, samples = TrajectoryController(steady[0].joint_names, np.array(steady[0].points[0].positions)), []
    for now in np.arange(0, arrivals[-1][0], 0.002):
        while arrivals[0][0] <= now:
            assert controller.receive(arrivals.pop(0)[1], now) == ""
        samples.append(controller.sample(now)[0])
    speeds = np.diff(samples[100:]) / 0.002
    assert len(steady) > 300
    assert speeds.min() > 0.2

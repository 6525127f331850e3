"""What wbik assumes of rclpy beyond its documented interface, and that no other module does."""

import inspect
import os
import re
import time
from pathlib import Path

import pytest
import rclpy
from rclpy.parameter import Parameter
from rclpy.serialization import deserialize_message
from rclpy.signals import SignalHandlerOptions
from rclpy.time import Time
from std_msgs.msg import Int64

import wbik_ros
from wbik_ros.rclpy_internals import FastNode, new_executor, timer_callback


@pytest.fixture
def node(monkeypatch, tmp_path):
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path))
    rclpy.init(args=[], domain_id=87, signal_handler_options=SignalHandlerOptions.NO)
    node = FastNode(f"internals_{os.getpid()}")
    yield node
    node.destroy_node()
    rclpy.try_shutdown()


def test_the_executor_fires_timers_and_leaves_a_polled_subscription_its_messages(node):
    take, served, fired = node.create_polled(Int64, "~/numbers", 10), [], []
    node.create_subscription(Int64, "~/numbers", served.append, 10)
    node.create_timer(0.001, timer_callback(lambda: fired.append(True)))
    publisher, executor = node.create_publisher(Int64, "~/numbers", 10), new_executor()
    executor.add_node(node)
    assert take() is None
    deadline = time.monotonic() + 60
    while publisher.get_subscription_count() < 2 and time.monotonic() < deadline:
        executor.spin_once(timeout_sec=0.01)
    for number in range(3):
        publisher.publish(Int64(data=number))
    while (len(served) < 3 or len(fired) < 20) and time.monotonic() < deadline:
        executor.spin_once(timeout_sec=0.01)
    executor.shutdown()
    assert len(served) == 3
    assert len(fired) >= 20
    assert [deserialize_message(data, Int64).data for data, _ in iter(take, None)] == [0, 1, 2]


def test_nanoseconds_is_the_time_of_the_nodes_clock(node):
    clock = node.get_clock()
    assert clock.now().nanoseconds <= node.nanoseconds() <= clock.now().nanoseconds
    node.set_parameters([Parameter("use_sim_time", value=True)])
    clock.set_ros_time_override(Time(nanoseconds=12_345_678_901))
    assert node.nanoseconds() == 12_345_678_901


def test_a_timer_callback_tells_its_signature():
    callback = timer_callback(lambda: None)
    assert inspect.signature(callback) is callback.__signature__


def test_no_other_module_reaches_into_rclpy():
    private = re.compile(r"\.handle\.|rclpy\.(impl|experimental|_)|__signature__")
    found = [path.name for path in Path(wbik_ros.__file__).parent.rglob("*.py") if private.search(path.read_text())]
    assert found == ["rclpy_internals.py"]

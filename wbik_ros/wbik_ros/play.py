"""Send a saved motion to a running controller, and wait until it has been played. Ctrl-C stops it."""

import argparse
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import rclpy
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.utilities import remove_ros_args
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from wbik_core.control.playback.keyframes import Keyframes
from wbik_core.control.playback.player import ENDED, SPEEDS, UNDER_WAY
from wbik_core.errors import InputError, WbikError
from wbik_core.motion.motion import load_motion
from wbik_msgs.msg import Status

PATIENCE = 10.0  # seconds to wait for the controller to answer


def motion_message(frames: Keyframes, speed: float = 1.0) -> JointTrajectory:
    points = [
        JointTrajectoryPoint(positions=row.tolist(), time_from_start=Duration(seconds=float(due) / speed).to_msg())
        for due, row in zip(frames.times, frames.positions, strict=True)
    ]
    return JointTrajectory(joint_names=list(frames.names), points=points)


class MotionSender(Node):
    def __init__(self, controller: str) -> None:
        super().__init__("wbik_play")
        self._controller, self._heard = controller, time.monotonic()
        self._status: Any = None
        self._publisher = self.create_publisher(JointTrajectory, f"{controller}/motion", 1)
        self.create_subscription(Status, f"{controller}/status", self._take_status, 10)

    def play(self, message: JointTrajectory) -> str:
        """Returns the controller's last word on the motion."""
        self._wait(lambda: self._status and self._publisher.get_subscription_count(), PATIENCE)
        before = self._status.refused
        self._publisher.publish(message)

        def refused() -> bool:
            return bool(self._status.refused > before and "the motion" in self._status.last_refusal)

        try:
            self._wait(lambda: refused() or self._playing(), PATIENCE)
            if refused():
                raise WbikError(self._status.last_refusal)
            self._wait(lambda: not self._playing(), float("inf"))
        except KeyboardInterrupt:
            self._publisher.publish(JointTrajectory())
            self._publisher.wait_for_all_acked(Duration(seconds=1))
            raise
        return str(self._status.reason)

    def _playing(self) -> bool:
        return any(text in self._status.reason for text in UNDER_WAY)

    def _take_status(self, status: Status) -> None:
        self._status, self._heard = status, time.monotonic()

    def _wait(self, done: Callable[[], Any], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not done():
            if time.monotonic() > min(deadline, self._heard + PATIENCE):
                raise WbikError(f"the controller {self._controller!r} does not answer")
            rclpy.spin_once(self, timeout_sec=0.1)


def main(arguments: Sequence[str] | None = None) -> int:
    """0 if the motion was played to its end, 1 if it was stopped, and 2 if it was refused."""
    parser, words = argparse.ArgumentParser(description=__doc__), list(sys.argv if arguments is None else arguments)
    parser.add_argument("motion", help="an .npz that wbik wrote")
    parser.add_argument("--speed", type=float, default=1.0, help="a factor on its pace")
    parser.add_argument("--controller", default="wbik", help="the controller node's name")
    options = parser.parse_args(remove_ros_args(words)[1:])
    if not SPEEDS[0] <= options.speed <= SPEEDS[1]:
        parser.error(f"--speed must be from {SPEEDS[0]:g} to {SPEEDS[1]:g}")
    rclpy.init(args=words, signal_handler_options=SignalHandlerOptions.NO)
    try:
        if not (motion := load_motion(options.motion)).joint_names:
            raise InputError(f"{options.motion} does not name its joints; convert it to .npz with `wbik export`")
        message = motion_message(Keyframes.from_motion(motion), options.speed)
        print(outcome := MotionSender(options.controller).play(message))
        return int(ENDED not in outcome)
    except WbikError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    finally:
        rclpy.try_shutdown()


if __name__ == "__main__":
    sys.exit(main())

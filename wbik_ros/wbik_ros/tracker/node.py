"""The tracker node: it stands in for a headset, and plays a clip or a recording once."""

from typing import Any

import numpy as np
from geometry_msgs.msg import Pose, PoseArray, PoseStamped
from sensor_msgs.msg import Joy
from std_msgs.msg import Header
from std_srvs.srv import SetBool, Trigger

from wbik_core.config.parameter import number, text
from wbik_core.errors import ConfigError, WbikError
from wbik_core.retarget import Reading
from wbik_core.retarget.parts import SIDES
from wbik_core.retarget.teleop.clip_tracker import load_readings
from wbik_core.transforms import as_finite, as_offset
from wbik_ros.messages import point_message, pose_message
from wbik_ros.parameters import ConfiguredNode
from wbik_ros.spin import run

CLIP_OPTIONS = {
    "height": number(None, "Of a clip's human, in metres; 1.75 if left out."),
    "speed": number(None, "A factor on a clip's speed."),
    "noise": number(None, "Metres of noise to add to a clip."),
    "dropouts": number(None, "How many times a second each part of a clip is lost."),
}
SCHEMA = {
    "source": text("", "A clip, or a .jsonl that the headset node recorded."),
    "headset": text("wbik_headset", "The headset node's name. Playing begins when it is there."),
    **CLIP_OPTIONS,
}
PERIOD = 0.005  # seconds


class TrackerNode(ConfiguredNode):
    def __init__(self, **options: Any) -> None:
        super().__init__("wbik_tracker", SCHEMA, **options)
        config = self.config
        if not config["source"]:
            raise ConfigError("set source to a clip or a recording: --ros-args -p source:=FILE")
        self._readings = iter(
            load_readings(config["source"], **{key: config[key] for key in CLIP_OPTIONS if config.is_given(key)})[1]
        )
        self._next, self._delay = next(self._readings, None), 0.0
        self._poses = {part: self.create_publisher(PoseStamped, f"{part}_pose", 1) for part in ("head", *SIDES)}
        self._keypoints = {side: self.create_publisher(PoseArray, f"{side}_keypoints", 1) for side in SIDES}
        self._joy = self.create_publisher(Joy, "joy", 1)
        self._clutches = {side: self.create_client(SetBool, f"{config['headset']}/{side}_clutch") for side in SIDES}
        self._calibrate = self.create_client(Trigger, f"{config['headset']}/calibrate")
        self._timer = self.create_timer(PERIOD, self._tick)

    def _tick(self) -> None:
        if self._next and not self._delay:
            if not self._calibrate.service_is_ready():
                return
            self._delay = self.now() - self._next.time
        while self._next and self._next.time + self._delay <= self.now():
            try:
                self._publish(self._next)
            except (WbikError, LookupError) as error:
                self.get_logger().warning(f"passed over a reading: {error}", throttle_duration_sec=1.0)
            self._next = next(self._readings, None)
        if not self._next:
            self._timer.cancel()
            self.get_logger().info("played to the end")

    def _publish(self, reading: Reading) -> None:
        header = Header(frame_id="tracker")
        header.stamp.sec, header.stamp.nanosec = divmod(
            round(1e9 * ((reading.stamp or reading.time) + self._delay)), 10**9
        )
        if reading.kind == "pose":
            self._poses[reading.part].publish(
                PoseStamped(header=header, pose=pose_message(as_offset(reading.value, "a pose")))
            )
        elif reading.kind == "keypoints":
            points = as_finite(reading.value, "a keypoint").reshape(-1, 3)
            self._keypoints[reading.part].publish(
                PoseArray(header=header, poses=[Pose(position=point_message(each)) for each in points])
            )
        elif reading.kind == "stick":  # on the headset node's default axes
            self._joy.publish(
                Joy(header=header, axes=np.r_[as_finite(reading.value, "the stick"), 0][[1, 0, 3, 2]].tolist())
            )
        elif reading.kind == "clutch":
            self._clutches[reading.part].call_async(SetBool.Request(data=bool(reading.value)))
        elif reading.kind == "calibrate":
            self._calibrate.call_async(Trigger.Request())
        else:
            raise LookupError(f"only wbik teleop replays a {reading.kind}")


def main() -> int:
    return run(TrackerNode)

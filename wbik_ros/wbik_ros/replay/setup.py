"""Look at the start of a bag, and build the controller that is to replay it."""

import math
import os
from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np

from wbik_core.config.build import build_controller, build_outputs, build_robot
from wbik_core.config.schema import Config, flatten, read_parameter_file
from wbik_core.control.measurements import listing
from wbik_core.errors import InputError
from wbik_ros.bags.reader import Bag
from wbik_ros.bags.topics import TICK, TopicResolver
from wbik_ros.cdr.types import FORWARD, JOINT_STATE, TRAJECTORY
from wbik_ros.conversions import seconds
from wbik_ros.inputs import inputs_of
from wbik_ros.replay.options import ReplayOptions
from wbik_ros.replay.transform_buffer import TransformBuffer
from wbik_ros.scene.follower import SceneFollower

MAX_HOURS = 24
SAMPLE = 500  # messages of a topic that are looked at beforehand
SAME_RATE = 0.1  # recorded commands whose median period is within this share of the config's give the ticks


class ReplaySetup:
    """A replay's config, robot, controller and topics.

    Attributes:
        notes: What the user should know about the bag and how it is replayed.
        first: The first good position of each joint.
        tick_topic: The topic whose log times are the ticks; empty for regular ones.
    """

    def __init__(self, bag: Bag, options: ReplayOptions) -> None:
        if bag.duration > 3600 * MAX_HOURS:
            raise InputError(f"the log times of {bag.path} span {bag.duration / 3600:.0f} h; the most is {MAX_HOURS}")
        self.bag, self.options, self.topics = bag, options, TopicResolver(options.node, options.remap)
        self.notes: list[str] = []
        self.first: dict[str, float] = {}
        self.recorded_by_node = bag.has(self.topics(TICK), "std_msgs/msg/Float64")
        self.config = config = self._read_config(self._survey_joint_states())
        description = "" if config["urdf"] or config["robot_description"] else self._description()
        self.robot, self.transforms = build_robot(config, description), TransformBuffer(config["world_frame"])
        self.controller = build_controller(config, self.robot, lookup=self.transforms.lookup)
        scene = SceneFollower(self.controller) if config["collision.planning_scene"] else None
        self.outputs, self.inputs = build_outputs(config, self.robot), inputs_of(self.controller, scene)
        self.notes += self.robot.warnings
        self._match_names()
        self.tick_topic = "" if options.regular_ticks else self._find_ticks()

    def _survey_joint_states(self) -> float:
        """Fill `first`, and return how far stamps are from log times."""
        topic, offsets = self.topics("joint_states"), []
        if not self.bag.has(topic, JOINT_STATE):
            return 0.0
        for _, time, message in islice(self.bag.messages([topic]), SAMPLE):
            if stamp := seconds(message.header.stamp):
                offsets.append(time * 1e-9 - stamp)
            if len(message.name) == len(message.position):
                pairs = zip(message.name, message.position.tolist(), strict=True)
                self.first = {name: position for name, position in pairs if math.isfinite(position)} | self.first
        return float(min(offsets, key=abs, default=0.0))

    def _read_config(self, stamp_offset: float) -> Config:
        options, given = self.options, self.options.config
        values: dict[str, Any] = (
            flatten(given) if isinstance(given, Mapping) else read_parameter_file(given, options.node)
        )
        values |= {"start_enabled": True} | flatten(options.parameters)
        if options.urdf:
            values["urdf"] = os.fspath(options.urdf)
        config = Config(values)
        if not self.recorded_by_node and config["use_stamps"] and abs(stamp_offset) > config["state_timeout"]:
            self.notes.append(
                f"header stamps are on another clock, {stamp_offset:.3f} s from log times, and are not used"
            )
            return Config(values | {"use_stamps": False})
        return config

    def _description(self) -> str:
        if not (text := self.bag.text(topic := self.topics("robot_description"))):
            raise InputError(f"there is no model: the config names none and the bag has no {topic}; give --urdf")
        return text

    def _match_names(self) -> None:
        bag, topics, robot = self.bag, self.topics, self.robot
        own = [entry.topic for entry in self.inputs] + [output.topic for output in self.outputs]
        topics.check([*own, "robot_description", "/tf", "/tf_static", "~/status", "cmd_vel"], bag.topics)
        if topics("joint_states") not in bag.topics and not self.options.simulate:
            others = [name for name, topic in bag.topics.items() if topic.type == JOINT_STATE]
            advice = f"try --remap joint_states:={others[0]}" if others else "--simulate needs none"
            raise InputError(f"{bag.path} has no messages on {topics('joint_states')}; {advice}")
        if foreign := [name for name in self.first if name not in robot.description.joints]:
            self.notes.append(f"the model lacks these joints of the bag, which are ignored: {listing(sorted(foreign))}")
        if self.options.simulate and (absent := [name for name in robot.joint_names if name not in self.first]):
            self.notes.append(f"the bag does not start with these joints, so they start at rest: {listing(absent)}")
        used = {topics(name) for name in own}
        goals = [name for name in bag.topics if "/goals/" in name or "/jog/" in name or name.endswith("/task_goals")]
        if unused := [name for name in goals if name not in used]:
            self.notes.append(f"no task listens to {listing(unused)}; see --remap and --node")
        elif not any(topics(entry.topic) in bag.topics for entry in self.inputs if "goals" in entry.topic):
            self.notes.append("the bag has no goals, so the tasks hold where they start")

    def _find_ticks(self) -> str:
        """Each tick moves the robot by one period, so the same commands come only from the same ticks."""
        bag, output, period = self.bag, self.outputs[0], self.controller.solver.dt
        if self.recorded_by_node:
            topic, slack = self.topics(TICK), 1e-9
            recorded = next((message.data for _, _, message in bag.messages([topic])), 0.0)
        elif bag.has(topic := self.topics(output.topic), FORWARD if output.forward else TRAJECTORY):
            times = [time for _, time, _ in islice(bag.raw([topic]), SAMPLE)]
            recorded, slack = 1e-9 * float(np.median(np.diff(times))) if len(times) > 1 else 0.0, SAME_RATE
        else:
            return ""
        if abs(recorded - period) <= slack * period:
            return topic
        self.notes.append(f"the recorded ticks are {1e3 * recorded:.3g} ms apart, so regular ones are used instead")
        return ""

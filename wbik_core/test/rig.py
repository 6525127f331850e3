"""A controller and a robot that follows it, in simulated time."""

from collections import deque
from functools import cached_property

import numpy as np

from wbik_core.config.build import build_controller
from wbik_core.config.schema import Config
from wbik_core.testing import Judge

FEET = ["left_ankle_roll_link", "right_ankle_roll_link"]
HAND = "left_wrist_yaw_link"

PANDA = {
    "urdf": "panda",
    "locked_joints": ["panda_finger_joint1"],
    "rest_posture": {"panda_joint2": -0.785, "panda_joint4": -2.356, "panda_joint6": 1.571, "panda_joint7": 0.785},
    "tasks": {"hand": {"link": "panda_hand"}, "posture": {"type": "posture", "priority": 1}},
}
G1 = {
    "urdf": "g1",
    "limits": {"max_velocity": 2},
    "base": {"type": "floating", "feet": FEET, "sole_offset": [0.035, 0, -0.035]},
    "rest_posture": {
        f"{side}_{joint}_joint": value
        for side in ("left", "right")
        for joint, value in {"hip_pitch": -0.3, "knee": 0.6, "ankle_pitch": -0.3, "elbow": 0.2}.items()
    },
    "tasks": {
        "left_foot": {"link": FEET[0]},
        "right_foot": {"link": FEET[1]},
        "com": {"type": "com", "axes": "xy", "priority": 1},
        "hand": {"link": HAND, "priority": 2},
        "posture": {"type": "posture", "priority": 3},
    },
}


class Rig:
    def __init__(self, config, changes=None, *, lookup=None, bias=0.0, delay=0.0, start=True):
        self.controller = build_controller(Config(config | (changes or {})), lookup=lookup)
        self.robot, self.dt = self.controller.robot, self.controller.solver.dt
        self.joints = self.controller.solver.rest[self.robot.joint_start :]
        self.now, self.bias, self.silent = 100.0, bias, False
        self.follows = np.isin(self.robot.joint_names, self.controller.commanded)
        self.readings = deque(maxlen=round(delay / self.dt) + 1)
        self.commands = []
        if start:
            self.run(self.dt)
            self.controller.enable(self.now)
            self.run(self.dt)

    @cached_property
    def judge(self):
        return Judge(self.robot)

    def run(self, seconds, each=None):
        """Returns the positions that were commanded."""
        sent = len(self.commands)
        for _ in range(round(seconds / self.dt)):
            self.now += self.dt
            self.readings.append(self.joints + self.bias)
            if not self.silent:
                self.controller.measure_joints(self.now, self.robot.joint_names, self.readings[0])
            if each:
                each()
            if command := self.controller.tick(self.now):
                self.commands.append(command)
                self.joints = np.where(self.follows, command.positions, self.joints)
        return np.array([command.positions for command in self.commands[sent:]])

    def send(self, *goals):
        self.controller.set_goals(self.now, goals)

    def status(self):
        return self.controller.status(self.now)

    def pose(self, link, reference=None):
        """By Pinocchio, from the true joints, with the root link at the origin."""
        q = self.robot.configuration()
        q[self.robot.joint_start :] = self.joints
        return self.judge.pose(q, link, reference)

    def peak_acceleration(self):
        """Over all commands, from rest to rest."""
        path = [command.positions for command in self.commands]
        return np.abs(np.diff([path[0], *path, path[-1]], 2, axis=0)).max() / self.dt**2

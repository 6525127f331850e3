"""Distances between a robot's real meshes, by coal."""

import math
from collections.abc import Iterable
from typing import Any
from xml.etree import ElementTree

import coal
import numpy as np
import pinocchio as pin

from wbik_core.arrays import Array
from wbik_core.model.locate import find_package
from wbik_core.testing import Judge

_loaded: dict[tuple[str, str], dict[str, list[Any]]] = {}


def real_geometry(judge: Judge) -> dict[str, list[Any]]:
    """Each link's collision objects, or its visual ones if it has none, as Pinocchio loads them."""
    if (key := (judge.urdf, judge.robot.base)) not in _loaded:
        root, links = ElementTree.fromstring(judge.urdf), dict[str, list[Any]]()
        for link in root.findall("link"):
            for visual in link.findall("visual") if link.find("collision") is None else ():
                visual.tag = "collision"
        urdf, folders = ElementTree.tostring(root, "unicode"), [str(find_package("example-robot-data").parent)]
        model = pin.buildGeomFromUrdfString(judge.model, urdf, pin.GeometryType.COLLISION, package_dirs=folders)
        for item in map(pin.GeometryObject, model.geometryObjects):
            item.geometry.computeLocalAABB()
            links.setdefault(judge.model.frames[item.parentFrame].name, []).append(item)
        _loaded[key] = links
    return _loaded[key]


class MeshWatch:
    """The least distance over some pairs of links along a path.

    A pair is measured again only once its meshes have moved enough to be the nearest, so none is missed.
    """

    def __init__(self, judge: Judge, pairs: Iterable[tuple[str, str]]) -> None:
        self._judge, geometry = judge, real_geometry(judge)
        self._pairs = [(a, b, x, y) for a, b in pairs for x in geometry[a] for y in geometry[b]]
        self._joints = np.array([(x.parentJoint, y.parentJoint) for _, _, x, y in self._pairs])
        self._radii = np.array([[_radius(item) for item in entry[2:]] for entry in self._pairs])
        self._distances, self._measured_at = np.full(len(self._pairs), -math.inf), np.zeros((len(self._pairs), 4, 4))
        self.least, self.pair = math.inf, ("", "")

    def watch(self, path: Iterable[Array], enough: float = math.inf) -> float:
        """The least distance so far. Pairs that are sure to be over `enough` apart are not measured."""
        judge = self._judge
        for q in path:
            pin.forwardKinematics(judge.model, judge.data, judge.configuration(q))
            poses = np.array([pose.homogeneous for pose in judge.data.oMi])
            relative = np.linalg.inv(poses)[self._joints[:, 0]] @ poses[self._joints[:, 1]]
            change = relative - self._measured_at
            turn = np.linalg.norm(change[:, :3, :3], axis=(1, 2)) / math.sqrt(2)
            bounds = self._distances - np.linalg.norm(change[:, :3, 3], axis=1) - turn * self._radii[:, 1]
            bounds = np.maximum(bounds, np.linalg.norm(relative[:, :3, 3], axis=1) - self._radii.sum(axis=1))
            for index in np.flatnonzero(bounds < min(self.least, enough) - 2e-4):
                a, b, x, y = self._pairs[index]
                placed = [(item.geometry, judge.data.oMi[item.parentJoint] * item.placement) for item in (x, y)]
                arguments = [
                    part
                    for shape, pose in placed
                    for part in (shape, coal.Transform3s(pose.rotation, pose.translation))
                ]
                distance = coal.distance(*arguments, coal.DistanceRequest(), coal.DistanceResult())
                self._distances[index], self._measured_at[index] = distance, relative[index]
                if distance < self.least:
                    self.least, self.pair = distance, (a, b)
        return self.least


def _radius(item: Any) -> float:
    """Of a ball around its joint that holds it."""
    return float(np.linalg.norm(item.placement.act(np.array(item.geometry.aabb_center))) + item.geometry.aabb_radius)

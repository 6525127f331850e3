"""A parameter file names a user's tasks and constraints."""

import sys

import pytest
from rig import PANDA, Rig

import wbik_core as wbik
from wbik_core.config.schema import Config

MODULE = """
import wbik_core as wbik

class Ceiling(wbik.Constraint):
    def __init__(self, link, height):
        self.link, self.height = link, height
    def margin(self, robot, q):
        return [self.height - robot.frame_pose(q, self.link)[2, 3]]
    def jacobian(self, robot, q):
        return -robot.frame_jacobian(q, self.link)[2:3]

class Turn(wbik.Task):
    def __init__(self, angles):
        super().__init__()
        self.angles = angles
    def error(self, robot, q):
        return [angle - q[robot.joint_index(name)] for name, angle in self.angles.items()]
    def jacobian(self, robot, q):
        return [[float(each == name) for each in robot.joint_names] for name in self.angles]
"""
FILE = """
/**/wbik:
  ros__parameters:
    urdf: panda
    rest_posture: {{panda_joint4: -2.0, panda_joint6: 1.6}}
    tasks:
      hand: {{type: position, link: panda_hand, priority: 1}}
      turn: {{type: "{task}", priority: 0, gain: 5, angles: {{panda_joint1: 3e-1}}}}
    constraints:
      ceiling: {{type: "{constraint}", link: panda_hand, height: 0.6, gain: 10}}
"""


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    (tmp_path / "my_rows.py").write_text(MODULE)
    (metadata := tmp_path / "my_rows-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: my_rows\nVersion: 1.0\n")
    points = "[wbik.tasks]\nturn = my_rows:Turn\n[wbik.constraints]\nceiling = my_rows:Ceiling\n"
    (metadata / "entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("my_rows", None)


@pytest.mark.parametrize(("task", "constraint"), [("my_rows:Turn", "my_rows.Ceiling"), ("turn", "ceiling")])
def test_a_file_names_classes_by_path_or_entry_point(tmp_path, task, constraint):
    (file := tmp_path / "robot.yaml").write_text(FILE.format(task=task, constraint=constraint))
    rig = Rig(PANDA, start=False)
    rig.controller = controller = wbik.Controller.from_config(file, start_enabled=True)
    rig.joints, rig.follows = controller.solver.rest, True
    rig.run(0.01)
    rig.send(wbik.Goal("hand", (0.4, 0.1, 0.9)))
    rig.run(3.0)
    assert rig.joints[0] == pytest.approx(0.3, abs=1e-4)
    assert rig.pose("panda_hand")[2, 3] == pytest.approx(0.6, abs=1e-4)
    assert [(each.name, each.gain) for each in controller.solver.constraints] == [("ceiling", 10)]
    assert controller.solver.tasks["turn"].gain == 5


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"type": "celing"}, "constraints.own.type must be one of joint_inequality, ceiling"),
        ({"link": "panda_hand"}, "constraints.own needs a type"),
        ({"type": "no_such_module:Ceiling"}, "constraints.own: cannot import .*ModuleNotFoundError"),
        ({"type": "my_rows:Turn"}, "is not a subclass of wbik.Constraint"),
        ({"type": "os:getcwd"}, "is not a subclass of wbik.Constraint"),
        ({"type": "ceiling", "link": "panda_hand", "hieght": 1}, "constraints.own: Ceiling: TypeError.*hieght"),
        ({"type": "joint_inequality", "coefficients": {"knee": 1}, "maximum": 1}, "constraints.own: .*'knee'"),
        ({"type": "joint_inequality", "coefficients": {"panda_joint1": 1}}, "finite minimum or maximum"),
        ({"type": "joint_inequality", "maximun": 1}, "unknown parameter"),
    ],
)
def test_a_mistake_names_its_parameter(fields, message):
    with pytest.raises(wbik.ConfigError, match=message):
        Rig(PANDA, {"constraints": {"own": fields}})


def test_neither_checking_a_config_nor_a_goal_imports_anything():
    Config(PANDA | {"constraints": {"own": {"type": "my_rows:Ceiling"}}, "tasks": {"turn": {"type": "turn"}}})
    with pytest.raises(wbik.InputError, match="task"):
        Rig(PANDA).send(wbik.Goal("my_rows:Turn", values=[1.0]))
    assert "my_rows" not in sys.modules

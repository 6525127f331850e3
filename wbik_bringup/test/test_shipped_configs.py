import numpy as np
import pytest

import wbik_core as wbik
from wbik_bringup.plan import CONFIGS, find_config, plan_nodes, shipped_configs
from wbik_core.config.build import build_controller, build_outputs
from wbik_core.config.schema import Config, read_parameter_file


@pytest.mark.parametrize("name", shipped_configs())
def test_a_shipped_config_holds_still_and_matches_its_ros2_control_file(name):
    config = Config(read_parameter_file(find_config(name)))
    controller = build_controller(config)
    robot, rest = controller.robot, controller.solver.rest[controller.robot.joint_start :]
    controller.measure_joints(1.0, robot.joint_names, rest)
    controller.measure_base(1.0, np.eye(4))
    controller.enable(1.0)
    for tick in range(20):
        np.testing.assert_allclose(controller.tick(1 + tick / 200).positions, rest, atol=1e-9)
    for output in build_outputs(config, robot):
        theirs = read_parameter_file(f"{CONFIGS}/{name}_ros2_control.yaml", output.name)
        assert theirs["joints"] == output.joints
        assert theirs["interpolate_from_desired_state"]


def test_only_a_simulated_robot_is_enabled_at_once():
    assert plan_nodes(sim=True)[0].parameters["start_enabled"]
    assert "start_enabled" not in plan_nodes(sim=False)[0].parameters
    assert "sim_robot" not in [node.executable for node in plan_nodes(sim=False)]


def test_an_unknown_robot_lists_the_shipped_ones():
    with pytest.raises(wbik.WbikError, match="did you mean 'talos'"):
        plan_nodes(robot="talso")

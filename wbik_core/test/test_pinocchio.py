"""Conversion to and from Pinocchio, judged by the models that its own URDF parser builds."""

import numpy as np
import pinocchio as pin
import pytest
from small_robots import ARM, random_tree

import wbik_core as wbik
from wbik_core.model.geometry import solids_of
from wbik_core.model.locate import find_package
from wbik_core.testing import Judge

BASES = ("fixed", "planar", "floating")


def random_robot(seed):
    rng = np.random.default_rng(seed)
    text = random_tree(rng, 9).replace('<origin xyz="0.1 0 0.05"/>', '<origin xyz="0.1 0 0.05" rpy="0.3 0.5 1"/>')
    text = text.replace('iyy="1" izz="1" ixy="0"', 'iyy="1.5" izz="2" ixy="0.2"')
    robot = wbik.Robot(text, base=BASES[seed % 3])
    return rng, robot, Judge(robot, text)


@pytest.mark.parametrize("seed", range(9))
def test_to_pinocchio_has_the_dynamics_of_pinocchios_own_model(seed):
    rng, robot, judge = random_robot(seed)
    q, (velocity, acceleration) = judge.random_configuration(rng), rng.normal(size=(2, robot.nv))
    results = []
    for convert in (robot.pinocchio_map(), robot.pinocchio_map(judge.model)):
        model, data = convert.model, convert.model.createData()
        state = convert.to_configuration(q), convert.to_velocity(q, velocity)
        torque = pin.rnea(model, data, *state, convert.to_acceleration(q, velocity, acceleration))
        pin.framesForwardKinematics(model, data, state[0])
        poses = [data.oMf[model.getFrameId(link, pin.FrameType.BODY)].homogeneous for link in robot.link_names]
        efforts = [model.effortLimit[model.joints[model.getJointId(name)].idx_v] for name in robot.joint_names]
        results.append(np.r_[convert.velocity_matrix(q).T @ torque, np.ravel(poses), efforts])
    np.testing.assert_allclose(*results, atol=1e-8)


@pytest.mark.parametrize("seed", range(6))
def test_configurations_velocities_and_accelerations_convert(seed):
    rng, robot, judge = random_robot(seed)
    convert, dt = robot.pinocchio_map(judge.model), 1e-6
    q, (velocity, acceleration) = judge.random_configuration(rng), rng.normal(size=(2, robot.nv))
    np.testing.assert_allclose(convert.to_configuration(q), judge.configuration(q), atol=1e-12)
    np.testing.assert_allclose(convert.from_configuration(judge.configuration(q)), q, atol=1e-12)
    later, own = robot.integrate(q, velocity, dt), convert.to_velocity(q, velocity)
    moved = pin.difference(judge.model, judge.configuration(q), judge.configuration(later))
    np.testing.assert_allclose(own, moved / dt, atol=1e-4)
    np.testing.assert_allclose(convert.from_velocity(q, own), velocity, atol=1e-12)
    change = convert.to_velocity(later, velocity + dt * acceleration) - own
    np.testing.assert_allclose(convert.to_acceleration(q, velocity, acceleration), change / dt, atol=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_from_pinocchio_has_the_models_kinematics(seed):
    rng, original, judge = random_robot(seed)
    model, data = judge.model, judge.data
    model.addFrame(pin.Frame("tool", model.njoints - 1, 0, pin.SE3.Random(), pin.FrameType.OP_FRAME))
    model.referenceConfigurations["bent"] = pin.integrate(model, pin.neutral(model), rng.uniform(-1, 1, model.nv))
    robot, data = wbik.Robot.from_pinocchio(model), model.createData()
    assert (robot.base, set(robot.link_names)) == (original.base, {*original.link_names, "tool"})
    q = robot.configuration("bent")
    np.testing.assert_allclose(
        pin.centerOfMass(model, data, model.referenceConfigurations["bent"]), robot.center_of_mass(q)
    )
    pin.updateFramePlacements(model, data)
    for link in robot.link_names:
        np.testing.assert_allclose(robot.frame_pose(q, link), data.oMf[model.getFrameId(link)].homogeneous, atol=1e-9)


def test_panda_with_its_mimic_joint_limits_and_meshes(panda, ready):
    model = pin.buildModelFromUrdf(str(panda.path), mimic=True)
    folders = [str(find_package("example-robot-data").parent)]
    geometry = pin.buildGeomFromUrdf(model, str(panda.path), pin.COLLISION, package_dirs=folders)
    robot = wbik.Robot.from_pinocchio(model, geometry)
    assert robot.mimics == panda.mimics
    np.testing.assert_allclose(robot.limits, panda.limits)
    np.testing.assert_allclose(robot.pinocchio_map(model).to_configuration(ready), ready)
    for link in panda.link_names:
        np.testing.assert_allclose(robot.frame_pose(ready, link), panda.frame_pose(ready, link), atol=1e-9)
        for pair in zip(*(solids_of(each, link, "collision", []) for each in (robot, panda)), strict=True):
            corners = [(solid.triangles() @ solid.origin[:3, :3].T + solid.origin[:3, 3]).max((0, 1)) for solid in pair]
            np.testing.assert_allclose(*corners, atol=1e-6)

    distances, own = [], panda.to_pinocchio()
    for name in panda.states:
        back = panda.pinocchio_map(own).from_configuration(own.referenceConfigurations[name])
        np.testing.assert_array_equal(back, panda.configuration(name))
    for each, shapes in ((model, geometry), (own, panda.to_pinocchio_geometry(own))):
        shapes.addCollisionPair(pin.CollisionPair(*map(shapes.getGeometryId, ("panda_link1_0", "panda_leftfinger_1"))))
        result, q = shapes.createData(), panda.pinocchio_map(each).to_configuration(ready)
        pin.computeDistances(each, each.createData(), shapes, result, q)
        distances.append(result.distanceResults[0].min_distance)
    assert distances[0] == pytest.approx(distances[1], abs=1e-6)


def test_a_payload_moves_the_centre_of_mass_in_both(g1, standing):
    loaded = g1.replace(payloads=[("left_rubber_hand", 5.0, (0.1, 0, 0))])
    point = (Judge(g1).pose(standing, "left_rubber_hand") @ (0.1, 0, 0, 1))[:3]
    expected = (g1.mass * Judge(g1).center_of_mass(standing) + 5 * point) / (g1.mass + 5)
    convert = loaded.pinocchio_map()
    in_pinocchio = pin.centerOfMass(convert.model, convert.model.createData(), convert.to_configuration(standing))
    np.testing.assert_allclose([loaded.center_of_mass(standing), in_pinocchio], [expected] * 2, atol=1e-9)
    assert loaded.replace(payloads=()).fingerprint == g1.fingerprint != loaded.fingerprint


def test_other_joints_and_mismatched_models_are_refused_by_name(panda):
    model = pin.buildModelFromXML(ARM)
    with pytest.raises(wbik.ModelError, match="elbow, panda_finger_joint1"):
        panda.pinocchio_map(model)
    model.addJoint(2, pin.JointModelSpherical(), pin.SE3.Identity(), "wrist")
    with pytest.raises(wbik.ModelError, match="joint 'wrist': a Spherical"):
        wbik.Robot.from_pinocchio(model)

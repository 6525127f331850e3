"""Random MJCF models, and the comparison of a robot with MuJoCo's own reading of its file."""

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from wbik_core.transforms import make_pose


def mjcf(bodies, rest=""):
    defaults = '<default><geom size="0.05"/></default>'
    return f'<mujoco model="test">{defaults}<worldbody>{bodies}</worldbody>{rest}</mujoco>'


def random_mjcf(rng, free):
    """Nested bodies with up to three joints each, references, anchors, sites, couplings and loops, in degrees."""

    def some(count, scale=0.3):
        return " ".join(map(str, rng.uniform(-scale, scale, count)))

    joints, texts = [], []
    for i in range(8):
        own = ""
        for k in range(rng.integers(1 if i < 4 else 0, 4) if i or not free else 0):
            kind, scale = [("hinge", 40), ("slide", 0.2)][rng.integers(2)]
            limits = f'range="{-2 * scale} {3 * scale}"' * int(rng.integers(2))
            anchor = f'pos="{some(3)}"' * int(rng.integers(2))
            own += f'<joint name="j{i}{k}" type="{kind}" axis="{some(3)}" ref="{some(1, scale)}" {limits} {anchor}/>'
            joints.append(f"j{i}{k}")
        own += "<freejoint/>" * (free and i == 0)
        own += f'<geom type="box" size="0.05 0.1 0.2" pos="{some(3)}" euler="{some(3, 90)}"/>'
        own += f'<site name="s{i}" pos="{some(3)}" quat="{some(4)}"/>'
        texts.append(f'<body name="b{i}" pos="{some(3)}" euler="{some(3, 90)}">{own}')
    bodies = "".join(texts[:5]) + "</body>" * 3 + "".join(texts[5:]) + "</body>" * 5
    a, b, c = rng.permutation(joints)[:3]
    return mjcf(
        bodies,
        f"""<equality>
          <joint joint1="{a}" joint2="{b}" polycoef="{some(1, 0.05)} 0.7 0 0 0"/>
          <joint joint1="{a}" joint2="{c}" polycoef="0 -1.2 0 0 0"/>
          <connect body1="b4" body2="b7" anchor="{some(3)}"/><connect body1="b6" anchor="{some(3)}"/>
          <weld body1="b3" body2="b6" anchor="{some(3)}"/><weld body1="world" body2="b5" relpose="{some(7)}"/>
          <connect site1="s2" site2="s7"/><weld site1="s4" site2="s6"/><weld body1="b1" active="false"/>
        </equality>""",
    )


def mujoco_state(robot, model, q):
    """MuJoCo's data at a configuration of the robot, which must float if it has a free joint."""
    data, positions = mujoco.MjData(model), robot.joint_positions(q)
    for joint in map(model.joint, range(model.njnt)):
        name, qpos = joint.name or f"joint_{joint.id}", data.qpos[joint.qposadr[0] :]
        if name in positions:
            qpos[0] = positions[name]
        elif f"{name}_x" in positions:
            qpos[:4] = np.roll(Rotation.from_euler("XYZ", [positions[f"{name}_{axis}"] for axis in "xyz"]).as_quat(), 1)
        elif model.body(joint.bodyid[0]).name == robot.root_link:
            qpos[:7] = *q[:3], q[6], *q[3:6]
    mujoco.mj_fwdPosition(model, data)
    return data


def worst_disagreement(robot, model, rng):
    """The largest difference from MuJoCo in poses, Jacobians, the centre of mass and the equalities' residuals."""
    model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
    q = robot.integrate(robot.configuration(), rng.uniform(-1, 1, robot.nv), 1.0)
    velocity, step = rng.normal(size=robot.nv), 1e-6
    before, data, after = (mujoco_state(robot, model, robot.integrate(q, velocity, dt)) for dt in (-step, 0, step))
    bodies = [body for body in map(model.body, range(model.nbody)) if body.name in robot.link_names]
    frames = {body.name: ("body", body.id) for body in bodies}
    for site in map(model.site, range(model.nsite)):
        if site.name and model.body(site.bodyid[0]).name in frames:
            frames[site.name + "_site" * (site.name in frames)] = "site", site.id
    errors = []
    for link, (kind, index) in frames.items():
        early, now, late = (getattr(each, kind)(index) for each in (before, data, after))
        turn = Rotation.from_matrix(late.xmat.reshape(3, 3) @ early.xmat.reshape(3, 3).T).as_rotvec()
        twist = np.r_[late.xpos - early.xpos, turn] / (2 * step)
        errors += [robot.frame_pose(q, link)[:3] - np.c_[now.xmat.reshape(3, 3), now.xpos]]
        errors += [robot.frame_jacobian(q, link) @ velocity - twist]
    roots = [body.rootid[0] for body in bodies]
    masses = model.body_mass * np.isin(model.body_rootid, roots) * (model.body_weldid > 0)
    if masses.any():
        errors.append(robot.center_of_mass(q) - masses @ data.xipos / masses.sum())
    residuals = {}
    for row in range(data.ne):
        residuals.setdefault(int(data.efc_id[row]), []).append(data.efc_pos[row])
    closures = {closure.name: closure for closure in robot.loop_closures}
    for index, rows in residuals.items():
        if closure := closures.get(model.equality(index).name or f"equality_{index}"):
            one = robot.frame_pose(q, closure.link) @ closure.offset
            other = (
                robot.frame_pose(q, closure.other_link) if closure.other_link else make_pose()
            ) @ closure.other_offset
            angle = Rotation.from_matrix(one[:3, :3].T @ other[:3, :3]).magnitude() * (closure.kind == "weld")
            errors += [np.linalg.norm(one[:3, 3] - other[:3, 3]) - np.linalg.norm(rows[:3])]
            errors += [np.sin(angle / 2) * model.eq_data[index, 10] - np.linalg.norm(rows[3:])]
        elif len(rows) == 1:
            errors.append(rows[0] * all(robot.limits.lower < robot.limits.upper))
    return max(np.abs(error).max() for error in errors)

"""Read a compiled MJCF's active equality constraints, as mimic joints and loop closures."""

from dataclasses import replace
from typing import Any

import numpy as np

from wbik_core.errors import ModelError
from wbik_core.model.elements import Joint, LoopClosure, Mimic
from wbik_core.model.formats.mjcf_geometry import pose_of
from wbik_core.transforms import make_pose

_ZERO = 1e-12


def read_couplings(
    mujoco: Any, model: Any, joints: dict[str, Joint], joint_of: dict[int, str], warnings: list[str]
) -> dict[str, Joint]:
    """`joints`, with the joint and tendon equalities among them made mimic joints.

    Each equality is a linear equation in the joints' displacements from their references. With the earlier ones
    substituted, it must couple two joints or fix one. The first follows the second, unless only the first has an
    actuator.
    """
    joints, kinds = dict(joints), mujoco.mjtEq
    driven = model.actuator_trnid[model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_JOINT), 0]
    actuated = {joint_of.get(index) for index in driven.tolist()}
    for index in _active(model, kinds.mjEQ_JOINT, kinds.mjEQ_TENDON):
        owner, polynomial = f"equality {_name(model, index)!r}", model.eq_data[index, :5]
        sides = [(model.eq_obj1id[index], 1.0), (model.eq_obj2id[index], -polynomial[1])]
        is_tendon, terms = model.eq_type[index] == kinds.mjEQ_TENDON, []
        for item, factor in sides[: 1 + (sides[1][0] >= 0)]:
            parts = _tendon_terms(mujoco, model, item, owner) if is_tendon else [(int(item), 1.0)]
            terms += [(joint, factor * weight) for joint, weight in parts]
        if not all(joint in joint_of for joint, _ in terms):
            warnings += [f"{owner} reaches outside the robot, so it is ignored"] * any(j in joint_of for j, _ in terms)
            continue
        owner += f" of {' and '.join(repr(joint_of[joint]) for joint, _ in terms)}"
        if sides[1][0] >= 0 and polynomial[2:].any():
            raise ModelError(f"{owner}: only linear couplings are supported, and its polycoef has higher terms")
        _eliminate(joints, [(joint_of[joint], factor) for joint, factor in terms], polynomial[0], actuated, owner)
    if limited := [model.tendon(i).name or f"tendon_{i}" for i in np.flatnonzero(model.tendon_limited)]:
        warnings.append(f"the ranges of these tendons are not kept: {', '.join(limited)}")
    return joints


def _tendon_terms(mujoco: Any, model: Any, tendon: int, owner: str) -> list[tuple[int, float]]:
    """The joint ids and coefficients of a fixed tendon."""
    path = slice(model.tendon_adr[tendon], model.tendon_adr[tendon] + model.tendon_num[tendon])
    if (model.wrap_type[path] != int(mujoco.mjtWrap.mjWRAP_JOINT)).any():
        raise ModelError(f"{owner}: the length of the spatial tendon {model.tendon(tendon).name!r} cannot be held")
    return list(zip(model.wrap_objid[path].tolist(), model.wrap_prm[path].tolist(), strict=True))


def _eliminate(
    joints: dict[str, Joint], terms: list[tuple[str, float]], total: float, actuated: set[str | None], owner: str
) -> None:
    """Change one of `joints` so that sum(factor * (position - reference)) = total."""
    factors: dict[str, float] = {}
    for name, factor in terms:
        total += factor * joints[name].reference
        while mimic := joints[name].mimic:
            name, total, factor = mimic.leader, total - factor * mimic.offset, factor * mimic.multiplier
        if joints[name].lower == joints[name].upper:
            total -= factor * joints[name].lower
        else:
            factors[name] = factors.get(name, 0.0) + factor
    names = sorted((name for name in factors if abs(factors[name]) > _ZERO), key=actuated.__contains__)
    if len(names) > 2:
        raise ModelError(f"{owner}: a coupling of more than two joints is not supported")
    if not names:
        if abs(total) > 1e-9:
            raise ModelError(f"{owner} contradicts the equalities before it")
        return
    first, offset = joints[names[0]], float(total / factors[names[0]])
    if len(names) == 2:
        joints[first.name] = replace(
            first, mimic=Mimic(names[1], float(-factors[names[1]] / factors[names[0]]), offset)
        )
    else:
        joints[first.name] = replace(
            first, type=first.type.replace("continuous", "revolute"), lower=offset, upper=offset
        )


def read_loop_closures(
    mujoco: Any, model: Any, link_of: dict[int, str], warnings: list[str]
) -> tuple[LoopClosure, ...]:
    """The connect and weld equalities between the robot's bodies, or between one of them and the static world."""
    closures, data = [], None
    for index in _active(model, mujoco.mjtEq.mjEQ_CONNECT, mujoco.mjtEq.mjEQ_WELD):
        name, numbers = _name(model, index), model.eq_data[index]
        items = [model.eq_obj1id[index], model.eq_obj2id[index]]
        is_weld = model.eq_type[index] == mujoco.mjtEq.mjEQ_WELD
        if model.eq_objtype[index] == mujoco.mjtObj.mjOBJ_SITE:
            offsets, items = [pose_of(model.site_pos[i], model.site_quat[i]) for i in items], model.site_bodyid[items]
        elif is_weld:
            offsets = [pose_of(numbers[3:6], numbers[6:10]), make_pose(numbers[:3])]
        else:
            offsets = [make_pose(numbers[:3]), make_pose(numbers[3:6])]
        ends = sorted(zip(map(int, items), offsets, strict=True), key=lambda end: end[0] == 0 or end[0] not in link_of)
        (body, offset), (other, other_offset) = ends
        if body == 0 or body not in link_of:
            continue
        if other not in link_of:
            if model.body_weldid[other] or model.body_mocapid[model.body_rootid[other]] >= 0:
                warnings.append(f"equality {name!r} holds the robot to a body outside it, so it is ignored")
                continue
            mujoco.mj_kinematics(model, data := data or mujoco.MjData(model))
            other_offset = pose_of(data.xpos[other], data.xquat[other]) @ other_offset
        kind = "weld" if is_weld and numbers[10] else "connect"  # with no torquescale, a weld holds only a point
        closures.append(LoopClosure(name, link_of[body], offset, link_of.get(other), other_offset, kind))
    return tuple(closures)


def _active(model: Any, *kinds: Any) -> list[int]:
    return list(np.flatnonzero(np.isin(model.eq_type, list(map(int, kinds))) & (model.eq_active0 != 0)).tolist())


def _name(model: Any, index: int) -> str:
    return str(model.equality(index).name or f"equality_{index}")

"""Draw a chain's joints from a learned autoregressive model, from the root outwards.

    p(x | goals) = product over j of p_j(x_j | the goals in joint j's frame, the joints drawn before j)

Each p_j is a mixture of logistic distributions, whose parameters a small network gives. A joint sees the goals from
where the earlier ones have really put it, so it makes up for their errors.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inline, inner, kernel
from wbik_core.kernels.math.kinematics import Placement, frame_pose, place_joints
from wbik_core.kernels.math.rotations import (
    IDENTITY,
    ZERO,
    Pose,
    about_z,
    compose,
    exp_quaternion,
    from_quaternion,
    invert,
    load,
    load_pose,
    norm,
    scale,
    store,
    store_pose,
)
from wbik_core.kernels.search.chain import Chain
from wbik_core.kernels.search.levenberg_marquardt import uniform

TIP_INPUTS = 16
LEAST_SCALE, LOG_SCALE_SHIFT = 1e-3, -2.0  # a component's scale is LEAST_SCALE + exp(output + LOG_SCALE_SHIFT)
NARROW = 0.03  # a component much narrower than this is one solution blurred by the fit, and is drawn at its mean
RARE = 0.05  # of the heaviest component's weight; lighter ones are mostly the fit's tails, and are not drawn


class Networks(NamedTuple):
    """One network for each moving joint. The last row of each float32 matrix is its bias."""

    first: Array  # (joints, inputs + 1, width)
    hidden: Array  # (joints, layers, width + 1, width)
    last: Array  # (joints, width + 1, 3 components): the logits, the means and the log scales
    ranges: Array  # (joints, 2): the middle and half the width of each range, which the networks see as -1 to 1
    tools: Array  # (tips, 3, 4): the frames that they were trained on, in the chain's tips
    length: float  # their unit of length


class Sampler(NamedTuple):
    """Networks, and preallocated arrays for one sample at a time."""

    networks: Networks
    poses: Array  # (bodies, 3, 4) in the root's frame
    drawn: Array  # (joints,) of bool
    inputs: Array  # TIP_INPUTS for each tip, then the joints drawn so far
    layers: Array  # (2, width)
    outputs: Array
    nonzero: Array  # indices into a layer's input


_EMPTY = np.zeros((0, 0, 0), np.float32)
NO_NETWORKS = Networks(_EMPTY, _EMPTY[None], _EMPTY, np.zeros((0, 2)), np.zeros((0, 3, 4)), 1.0)


def new_sampler(networks: Networks, chain: Chain) -> Sampler:
    (joints, inputs, width), outputs = networks.first.shape, networks.last.shape[2]
    first, layers, last = (np.zeros(shape, np.float32) for shape in (max(inputs - 1, 0), (2, width), outputs))
    poses = np.zeros((len(chain.tree.bodies), 3, 4))
    return Sampler(networks, poses, np.zeros(joints, bool), first, layers, last, np.zeros(inputs + width, np.uint32))


@inline
def is_learned(attempt: int, first: int) -> bool:
    """Whether an attempt starts at a sample, in a search that began with attempt `first`.

    Three in four do, and one in four once the first few have failed. So a poor model hides no solution.
    """
    return attempt % 4 == 1 or (attempt % 4 != 0 and attempt - first < 4)


@inner
def _dense(x: Array, matrix: Array, out: Array, nonzero: Array, rectify: bool) -> None:
    """out = [x, 1] @ matrix, or with `rectify` its positive part squared. It skips the zeros of x, which are most."""
    count = 0
    for i in range(len(x)):
        nonzero[count] = i
        count += x[i] != 0.0
    for k in range(len(out)):
        out[k] = matrix[len(x), k]
    for n in range(0, count - 3, 4):
        a, b, c, d = nonzero[n], nonzero[n + 1], nonzero[n + 2], nonzero[n + 3]
        xa, xb, xc, xd = x[a], x[b], x[c], x[d]
        for k in range(len(out)):
            out[k] += xa * matrix[a, k] + xb * matrix[b, k] + xc * matrix[c, k] + xd * matrix[d, k]
    for n in range(count - count % 4, count):
        a, xa = nonzero[n], x[nonzero[n]]
        for k in range(len(out)):
            out[k] += xa * matrix[a, k]
    for k in range(len(out) if rectify else 0):
        out[k] = out[k] * out[k] if out[k] > 0.0 else np.float32(0.0)


@inner
def _draw_mixture(outputs: Array, choice: float, fraction: float) -> float:
    """The point of the mixture that two uniform numbers select. It overwrites the logits."""
    count, top, total = len(outputs) // 3, -math.inf, 0.0
    for k in range(count):
        top = max(top, outputs[k])
    for k in range(count):
        total += math.exp(outputs[k] - top) if outputs[k] - top > math.log(RARE) else 0.0
        outputs[k] = total
    k = 0
    while k < count - 1 and outputs[k] < np.float32(choice * total):
        k += 1
    spread, fraction = LEAST_SCALE + math.exp(outputs[2 * count + k] + LOG_SCALE_SHIFT), 0.02 + 0.96 * fraction
    return float(outputs[count + k] + spread**3 / (spread**2 + NARROW**2) * math.log(fraction / (1.0 - fraction)))


@inner
def _write_goals(sampler: Sampler, goals: Array, frame: Pose) -> None:
    """Each goal as a joint's frame sees it: position, rotation, distance, distance from the axis, and bearing."""
    back = invert(frame)
    for t in range(len(goals)):
        rotation, point = compose(back, compose(load_pose(goals[t]), load_pose(sampler.networks.tools[t])))
        point, start = scale(1.0 / sampler.networks.length, point), TIP_INPUTS * t
        radius = math.sqrt(point[0] ** 2 + point[1] ** 2)
        store(point, sampler.inputs, start)
        for row in range(3):
            store(rotation[row], sampler.inputs, start + 3 + 3 * row)
        store((radius, point[0] / (radius + 0.02), point[1] / (radius + 0.02)), sampler.inputs, start + 12)
        sampler.inputs[start + 15] = norm(point)


@inline
def _walk(chain: Chain, sampler: Sampler, goals: Array, x: Array, visit: Any, context: Any) -> None:
    """Place the bodies from the root outwards. Before each moving joint j, fill the inputs and call `visit`."""
    start, ranges = TIP_INPUTS * len(goals), sampler.networks.ranges
    for j in range(chain.moving):
        sampler.inputs[start + j], sampler.drawn[j] = 0.0, False
    store_pose((IDENTITY, ZERO), sampler.poses[0])
    for b in range(1, len(chain.tree.bodies)):
        body = chain.tree.bodies[b]
        j, frame = body["column"], compose(load_pose(sampler.poses[body["parent"]]), load_pose(body["origin"]))
        if j < chain.moving and not sampler.drawn[j]:
            _write_goals(sampler, goals, frame)
            visit(sampler, j, x, context)
            sampler.inputs[start + j], sampler.drawn[j] = (x[j] - ranges[j, 0]) / ranges[j, 1], True
        position = body["ratio"] * x[j] + body["shift"]
        motion = (IDENTITY, (0.0, 0.0, position)) if body["slides"] else (about_z(position), ZERO)
        store_pose(compose(frame, motion), sampler.poses[b])


@inline
def _draw_joint(sampler: Sampler, j: int, x: Array, context: Any) -> None:
    lower, upper, random_seed, number = context
    networks, layers, depth = sampler.networks, sampler.layers, sampler.networks.hidden.shape[1]
    _dense(sampler.inputs, networks.first[j], layers[0], sampler.nonzero, True)
    for k in range(depth):
        _dense(layers[k % 2], networks.hidden[j, k], layers[1 - k % 2], sampler.nonzero, True)
    _dense(layers[depth % 2], networks.last[j], sampler.outputs, sampler.nonzero, False)
    unit = _draw_mixture(sampler.outputs, uniform(random_seed, number, 2 * j), uniform(random_seed, number, 2 * j + 1))
    unit = max(unit, -1.0) if unit < 1.0 else 1.0  # also for a NaN, which a goal far out of reach can give
    x[j] = min(max(networks.ranges[j, 0] + networks.ranges[j, 1] * unit, lower[j]), upper[j])


@inner
def draw(
    chain: Chain, sampler: Sampler, goals: Array, lower: Array, upper: Array, random_seed: int, number: int, x: Array
) -> None:
    """Write a sample for the (tips, 4, 4) goals into the moving joints of x. The same arguments give the same one."""
    _walk(chain, sampler, goals, x, _draw_joint, (lower, upper, random_seed, number))


@kernel
def draw_all(
    chain: Chain, sampler: Sampler, goals: Array, lower: Array, upper: Array, random_seed: int, first: int, x: Array
) -> None:
    """`draw` the samples from number `first` on into the rows of x."""
    for n in range(len(x)):
        draw(chain, sampler, goals, lower, upper, random_seed, first + n, x[n])


@inline
def _keep_inputs(sampler: Sampler, j: int, x: Array, out: Array) -> None:
    for i in range(len(sampler.inputs)):
        out[j, i] = sampler.inputs[i]


@kernel
def training_inputs(chain: Chain, sampler: Sampler, at: Placement, x: Array, noise: Array, out: Array) -> None:
    """out (n, joints, inputs) = what each network sees on the way to each of n configurations x.

    The goals are the tips' poses at x, each moved by its `noise` (n, tips, 6): metres, then a rotation vector.
    """
    goals = np.zeros((len(chain.tips), 4, 4))
    for n in range(len(x)):
        place_joints(chain.tree, (IDENTITY, ZERO), x[n], at)
        for t in range(len(goals)):
            shift = from_quaternion(exp_quaternion(load(noise[n, t], 3))), load(noise[n, t], 0)
            store_pose(compose(frame_pose(at, chain.tips[t]["body"], chain.tips[t]["offset"]), shift), goals[t])
        _walk(chain, sampler, goals, x[n], _keep_inputs, out[n])

"""Train a model for a given time, on examples that are made along the way."""

import time
from collections.abc import Callable
from itertools import count, islice

import numpy as np

from wbik_core.arrays import Array
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.kernels import kinematics, log_rotation
from wbik_core.kernels.search.sampling import TIP_INPUTS, new_sampler, training_inputs
from wbik_core.pose.learned.examples import examples
from wbik_core.pose.learned.model import LearnedModel
from wbik_core.transforms import inverse

WIDTH, HIDDEN_LAYERS, COMPONENTS = 64, 2, 12
BATCH, RATE, WARM_UP_STEPS = 512, 0.02, 30
POOL = 2**20  # examples that are kept
EXAMPLES_SHARE = 0.25  # of the time
NOISE = 0.01, 0.015  # typical, on the goals: of the chain's `length`, and in radians


class Trainer:
    """Changes a model's weights and `minutes`. It needs JAX, which chooses the device."""

    def __init__(self, model: LearnedModel, collision: SelfCollision | None) -> None:
        from wbik_core.pose.learned.optimizer import train_step

        self._model, self._step = model, train_step
        self._rng = np.random.default_rng(int(6e4 * model.minutes))  # so that a resumed run has new examples
        self._examples = examples(model, collision, self._rng)
        self._held_out = list(islice(self._examples, 200))
        self._pool, self._made = np.empty((POOL, len(model.chain.joints))), 0
        self._add_examples(BATCH)
        model.weights = model.weights or initial_weights(model, self._rng)

    def train(self, minutes: float, progress: Callable[[], None], clock: Callable[[], float] = time.monotonic) -> None:
        """Go on until the model has had `minutes` in all, when the learning rate reaches zero.

        `progress` is called after each step. The model is whole at any moment, so it can be saved after Ctrl-C.
        """
        model, zeros = self._model, [np.zeros_like(each) for each in self._model.weights]
        state, before, spent = (list(model.weights), zeros, zeros[2]), model.minutes, 0.0
        state = self._step(state, *self._batch(), 0.0, 1.0)  # compiles it, which does not count as training
        start = clock()
        for step in count(2):
            if model.minutes >= minutes:
                return
            rate = RATE * min(step / WARM_UP_STEPS, 1.0) * (1.0 - model.minutes / minutes)
            state = self._step(state, *self._batch(), rate, float(step))  # it runs while the examples are made
            began = clock()
            while spent + clock() - began < EXAMPLES_SHARE * (began - start) and self._made < step * BATCH:
                self._add_examples(16)
            spent += clock() - began
            model.weights = [np.array(each) for each in state[0]]
            model.minutes = before + (clock() - start) / 60
            progress()

    def errors(self) -> tuple[float, float]:
        """The mean distance and angle from raw samples' tips to their goals, for poses that it was not trained on."""
        model, robot, errors = self._model, self._model.robot, []
        for number, q in enumerate(self._held_out):
            root, *goals = robot.frame_poses(q, [model.root, *model.tips])
            sample = model.sample(goals if model.feet else inverse(root) @ goals, 1, seed=q, random_seed=number)[0]
            moved, *poses = robot.frame_poses(sample, [model.root, *model.tips])
            for goal, pose in zip(goals, poses, strict=True):
                miss = inverse(goal) @ root @ inverse(moved) @ pose
                errors.append((np.linalg.norm(miss[:3, 3]), np.linalg.norm(log_rotation(miss[:3, :3]))))
        distance, angle = np.mean(errors, axis=0).tolist()
        return distance, angle

    def _add_examples(self, number: int) -> None:
        rows = np.arange(self._made, self._made + number) % POOL
        self._pool[rows] = np.array(list(islice(self._examples, number)))[:, self._model.chain.joints["index"]]
        self._made += number

    def _batch(self) -> tuple[Array, Array]:
        """The networks' inputs and the joints' scaled positions, for random examples.

        The goals have noise, which teaches each joint what to do when the earlier ones are a little off.
        """
        model, chain, rng = self._model, self._model.chain, self._rng
        x, sampler = self._pool[rng.integers(min(self._made, POOL), size=BATCH)], new_sampler(model.networks(), chain)
        sizes = np.repeat([NOISE[0] * chain.length, NOISE[1]], 3) * rng.lognormal(0.0, 0.7, (BATCH, 1, 1))
        noise = sizes * rng.normal(size=(BATCH, len(chain.tips), 6))
        inputs = np.empty((BATCH, chain.moving, len(sampler.inputs)), np.float32)
        training_inputs(chain, sampler, kinematics.new_placement(chain.tree), x, noise, inputs)
        return inputs, ((x[:, : chain.moving] - model.ranges[:, 0]) / model.ranges[:, 1]).astype(np.float32)


def initial_weights(model: LearnedModel, rng: np.random.Generator) -> list[Array]:
    """Random weights, with the components' means spread over each joint's range."""
    joints, weights = len(model.indices), []
    inputs = TIP_INPUTS * len(model.ends) + joints
    shapes = (inputs + 1, WIDTH), (HIDDEN_LAYERS, WIDTH + 1, WIDTH), (WIDTH + 1, 3 * COMPONENTS)
    for shape, gain in zip(shapes, (0.7, 0.8, 0.1), strict=True):
        weights.append(rng.normal(0.0, gain / np.sqrt(shape[-2]), (joints, *shape)).astype(np.float32))
        weights[-1][..., -1, :] = 0.0
    weights[2][:, -1, COMPONENTS : 2 * COMPONENTS] = np.linspace(-0.9, 0.9, COMPONENTS)
    return weights

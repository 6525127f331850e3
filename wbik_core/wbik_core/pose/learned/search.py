"""The whole-body search, started from a model's samples."""

import time
from collections.abc import Collection

import numpy as np

from wbik_core.arrays import Array
from wbik_core.pose.learned.model import LearnedModel
from wbik_core.pose.task_searcher import SearchResult, TaskSearcher
from wbik_core.tasks.frame import FrameTask
from wbik_core.tasks.position import PositionTask
from wbik_core.tasks.task import Task
from wbik_core.transforms import inverse

MAX_SAMPLES = 32
SAMPLES_SHARE = 0.6  # of the time, after which no sample is tried


def search_from_samples(
    model: LearnedModel,
    tasks: Collection[Task],
    searcher: TaskSearcher,
    seed: Array,
    tolerances: Array,
    attempts: int,
    timeout: float,
    random_seed: int,
) -> SearchResult:
    """`searcher.run`, with descents from samples between the one from the seed and the random restarts."""
    start, robot = time.monotonic(), model.robot
    found = searcher.run(seed, tolerances, 1, timeout)
    if found.met or attempts == 1:
        return found
    root, *ends = _goals(model, tasks, seed)
    dofs = searcher.dofs[model.indices - robot.joint_start + robot.tree.base]
    box = np.where(dofs["locked"], seed[model.indices], [dofs["lower"], dofs["upper"]])
    samples, steps = 0, found.iterations
    while samples < min(MAX_SAMPLES, attempts // 2) and time.monotonic() - start < SAMPLES_SHARE * timeout:
        q = model.draw(seed, root, ends, box, random_seed, range(samples, samples + 1))[0]
        if searcher.dofs["locked"][: robot.tree.base].any():
            q[: robot.joint_start] = seed[: robot.joint_start]
        found = searcher.run(q, tolerances, 1, timeout)
        samples, steps = samples + 1, steps + found.iterations
        if found.met:
            return found._replace(attempts=samples + 1, iterations=steps)
    late = samples < min(MAX_SAMPLES, attempts // 2)
    found = searcher.run(seed, tolerances, attempts - samples, start + timeout - time.monotonic(), random_seed)
    return found._replace(
        attempts=samples + found.attempts, iterations=steps + found.iterations, timed_out=found.timed_out or late
    )


def _goals(model: LearnedModel, tasks: Collection[Task], seed: Array) -> list[Array]:
    """The world poses of the model's root and ends: as the tasks on their bodies want them, or else as in the seed."""
    robot, links = model.robot, [model.root, *model.ends]
    frames, goals = [robot.frame(link) for link in links], robot.frame_poses(seed, links)
    for task in tasks:
        if isinstance(task, FrameTask | PositionTask) and task.enabled:
            body, tool = robot.frame(task.link or robot.root_link)
            for index, frame in enumerate(frames):
                if frame.body == body:
                    in_link = inverse(frame.offset) @ tool @ task.offset
                    target = task.reference_pose(robot, seed) @ task.target_pose()
                    if isinstance(task, PositionTask):
                        target[:3, :3] = goals[index][:3, :3] @ in_link[:3, :3]
                    goals[index] = target @ inverse(in_link)
    return goals

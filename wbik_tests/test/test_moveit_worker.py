"""The life of the MoveIt plugin's worker process, and how it reads a group."""

import json
import os
import signal
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import wbik_core as wbik
from wbik_core.testing import Judge
from wbik_ros.moveit_worker.group import Group
from wbik_ros.moveit_worker.search import GroupSearch
from wbik_tests.graph import PATIENCE
from wbik_tests.moveit_driver import PlanningGroup, Query, SolverDriver, describe

UR5, G1, PANDA = (wbik.Robot.from_urdf(name) for name in ("ur5", "g1", "panda"))
ARM = PlanningGroup(UR5, "base_link", ["tool0"])
NEAR = Query([Judge(UR5).pose(np.ones(6), "tool0", "base_link")], np.zeros(6))
ENDLESS = Query([wbik.make_pose((9, 0, 0))], np.zeros(6), timeout=60.0)


def status(pid):
    """The fields of /proc/PID/stat after the name: the state first, and the processor time at index 11."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return ["Z"]


def wait_for(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def start_endless_search(driver):
    [worker] = driver.workers()
    before = int(status(worker)[11])
    driver.send([ENDLESS])
    wait_for(lambda: int(status(worker)[11]) > before + 2)
    return worker


def test_a_worker_that_dies_or_hangs_gives_an_error_and_is_replaced_and_ends_with_its_parent(tmp_path):
    with SolverDriver(ARM, tmp_path) as driver:
        driver.solve([NEAR] * 50, threads=4)  # leaves several idle connections
        os.kill(start_endless_search(driver), signal.SIGKILL)
        assert "ended by signal 9" in driver.receive()[0].error
        assert all(answer.q is not None for answer in driver.solve([NEAR] * 50, threads=4))

        [worker] = driver.workers()
        os.kill(worker, signal.SIGSTOP)
        stuck, again = driver.solve([NEAR._replace(timeout=0.01), NEAR])
        assert "did not answer in time" in stuck.error
        assert again.q is not None
        assert worker not in driver.workers()

        worker = start_endless_search(driver)
        driver.process.kill()
        wait_for(lambda: status(worker)[0] == "Z", ENDLESS.timeout / 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"python": "/no/such/python"}, "cannot run '/no/such/python': No such file"),
        ({"python": "false"}, "exited with code 1"),
        ({"tips": ["tool_0"]}, "tool0"),
    ],
)
def test_a_group_that_cannot_load_says_why(tmp_path, options, message):
    with pytest.raises(RuntimeError, match=message):
        SolverDriver(replace(ARM, options=options), tmp_path)


def load(group, **changes):
    return Group(json.loads(json.dumps(describe(group) | changes)))


@pytest.mark.parametrize(
    ("group", "tips"),
    [
        (PlanningGroup(PANDA, "panda_link0", ["panda_hand"], end_effectors=["panda_link8"]), ["panda_hand"]),
        (PlanningGroup(UR5, "base_link", ["wrist_3_link", "base"]), ["wrist_3_link"]),
        (PlanningGroup(UR5, "base_link", ["tool0"], {"tips": "ee_link"}), ["ee_link"]),
        (
            PlanningGroup(PANDA, "panda_link0", ["panda_leftfinger", "panda_rightfinger"], {}, ["panda_link8"]),
            ["panda_link8"],
        ),
        (
            PlanningGroup(
                G1, "pelvis", ["left_rubber_hand", "head_link", "right_rubber_hand"], {}, ["left_elbow_link"]
            ),
            ["left_elbow_link", "right_rubber_hand"],
        ),
    ],
)
def test_a_group_has_one_tip_for_each_branch(group, tips):
    assert sorted(load(group).tips) == tips


def test_options_are_read_as_yaml_parsers_leave_them():
    options = load(replace(ARM, options={"free_axis": True, "orientation_tolerance": "1e-2", "mode": None})).options
    assert (options.free_axis, options.orientation_tolerance, options.mode) == ("y", 0.01, "first")


def test_a_tip_that_the_caller_chose_stands():
    assert load(ARM, tips=["wrist_1_link"]).tips == ("wrist_1_link",)


@pytest.mark.parametrize(
    ("group", "message"),
    [
        (PlanningGroup(G1.replace(base="floating"), None, ["left_rubber_hand"]), "floating joint 'virtual'"),
        (PlanningGroup(UR5, "wrist_3_link", ["tool0"]), "no joint that may move"),
        (replace(ARM, options={"mode": "Speed"}), "mode"),
        (replace(ARM, options={"position_only_ik": "maybe"}), "position_only_ik"),
        (replace(ARM, options={"position_tolerance": "1,5"}), "position_tolerance"),
        (replace(ARM, options={"candidates": 0}), "candidates"),
        (replace(ARM, options={"free_axis": "w"}), "axis"),
    ],
)
def test_what_cannot_be_served_is_refused(group, message):
    with pytest.raises(wbik.WbikError, match=message):
        GroupSearch(load(group))

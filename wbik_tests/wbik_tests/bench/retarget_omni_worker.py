"""The peer for terrain and objects: OmniRetarget's own script, on its own copies of the clips and of G1."""

import json
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import holosoma_retargeting
import numpy as np
import tyro
from holosoma_retargeting.examples import robot_retarget as script

CLIMB_URDF, BOX_URDF = "models/g1/g1_29dof_spherehand.urdf", "models/g1/g1_29dof.urdf"


def follow(name: str) -> dict[str, Any]:
    """`path` has MuJoCo's coordinates: the robot's, and then the object's."""
    if name.startswith("climb"):
        task, urdf = f"mocap_climb_seq_{name[-1]}", CLIMB_URDF
        words = ["--data-path", "demo_data/climb", "--task-type", "climbing", "--data-format", "mocap"]
    else:
        task, urdf = name, BOX_URDF
        words = ["--data-path", "demo_data/OMOMO_new", "--task-type", "object_interaction", "--data-format", "smplh"]
    answer: dict[str, Any] = {"urdf": str(Path(urdf).resolve())}
    retargeter, load = script.InteractionMeshRetargeter, script.load_motion_data
    solve = retargeter.retarget_motion

    def timed(self: Any, **arguments: Any) -> None:
        began = time.process_time()
        solve(self, **arguments)
        model = self.robot_model
        answer["seconds"] = time.process_time() - began
        answer["joints"] = [model.joint(index).name for index in range(model.njnt) if model.jnt_type[index] != 0]

    def loaded(*arguments: Any) -> Any:
        result = load(*arguments)
        answer["scale"] = float(result[2])
        return result

    retargeter.retarget_motion, script.load_motion_data = timed, loaded
    with tempfile.TemporaryDirectory() as folder:
        words += ["--task-name", task, "--save-dir", folder, "--robot-config.robot-urdf-file", urdf]
        script.main(tyro.cli(script.RetargetingConfig, args=words))
        answer["path"] = np.load(next(Path(folder).glob("*.npz")))["qpos"].tolist()
    retargeter.retarget_motion, script.load_motion_data = solve, load
    return answer


if __name__ == "__main__":
    os.chdir(Path(holosoma_retargeting.__file__).parent)
    for line in sys.stdin:
        print(f"\n{json.dumps(follow(**json.loads(line)))}", flush=True)

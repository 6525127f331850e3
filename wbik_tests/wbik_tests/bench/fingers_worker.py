"""dex-retargeting, as a worker of `peers.Peer`."""

import json
import sys
import time
from typing import Any

import numpy as np
import torch
from dex_retargeting.retargeting_config import RetargetingConfig


def build(request: dict[str, Any]) -> Any:
    tips = request["tips"]
    config = {"type": request["method"], "urdf_path": request["urdf"], "target_joint_names": request["joints"]}
    config |= {"scaling_factor": request["scale"], "low_pass_alpha": 1.0}  # its filter would only add lag
    if request["method"] == "vector":
        config |= {"target_origin_link_names": ["human_wrist"] * len(tips), "target_task_link_names": tips}
        config["target_link_human_indices"] = np.array([[0] * len(tips), range(4, 4 * len(tips) + 1, 4)])
    else:
        config |= {"wrist_link_name": "human_wrist", "finger_tip_link_names": tips}
    return RetargetingConfig.from_dict(config).build()


def main() -> None:
    torch.set_num_threads(1)
    for line in sys.stdin:
        request = json.loads(line)
        retargeting, frames = build(request), np.array(request["keypoints"])
        start, end = retargeting.optimizer.target_link_human_indices
        began = time.process_time()
        answers = [retargeting.retarget(frame[end] - frame[start]) for frame in frames]
        seconds = time.process_time() - began
        joints = [dict(zip(retargeting.joint_names, q.tolist(), strict=True)) for q in answers]
        print(json.dumps({"joints": joints, "seconds": seconds}), flush=True)


if __name__ == "__main__":
    main()

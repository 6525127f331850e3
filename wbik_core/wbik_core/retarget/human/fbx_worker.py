"""A program that reads an FBX file from its input with ufbx, and writes its nodes and their animation to its output.

It is a process of its own because ufbx's Python binding loses a reference whenever it returns an object that it has
returned before, and crashes when such objects are freed. Here each is kept, and the process ends with no cleanup.

The output is a line of JSON, then each frame's and node's translation, quaternion and scale in its parent, as doubles.
"""

import json
import os
import sys
from array import array
from typing import Any

MAX_SAMPLES = 10_000_000  # frames times nodes

_kept: list[Any] = []


def get(owner: Any, name: str) -> Any:
    _kept.append(getattr(owner, name))
    return _kept[-1]


def items(owner: Any, name: str) -> list[Any]:
    sequence = get(owner, name)
    _kept.append([sequence[index] for index in range(len(sequence))])
    return list(_kept[-1])


def read(data: bytes) -> tuple[dict[str, Any], bytes]:
    import ufbx

    # Helper nodes turn every way of inheriting scale into a plain product of transforms.
    options: dict[str, Any] = {"inherit_mode_handling": ufbx.InheritModeHandling.HELPER_NODES}
    try:
        _kept.append(scene := ufbx.load_memory(data, ignore_geometry=True, ignore_embedded=True, **options))
    except ufbx.UfbxError as error:
        return {"error": f"this is not an FBX file that can be read: {error}"}, b""
    nodes, settings = items(scene, "nodes"), get(scene, "settings")
    takes = items(scene, "anim_stacks")
    takes = [take for take in takes if any(len(get(layer, "anim_props")) for layer in items(take, "layers"))]
    if not takes:
        return {"error": "it has no animation"}, b""
    take, rate = max(takes, key=lambda take: take.time_end - take.time_begin), settings.frames_per_second
    if not 1 <= rate <= 10_000:
        return {"error": f"its frame rate must be from 1 to 10000, not {rate:g}"}, b""
    start, end = take.time_begin, take.time_end
    if start == end and (curves := items(scene, "anim_curves")):  # the take gives no span
        start, end = min(curve.min_time for curve in curves), max(curve.max_time for curve in curves)
    if not 0 <= (span := (end - start) * rate) * len(nodes) <= MAX_SAMPLES:
        return {"error": f"its take must have 1 to {MAX_SAMPLES // len(nodes)} frames, not {span:.0f}"}, b""
    values, animation = array("d"), get(take, "anim")
    for frame in range(int(span + 0.01) + 1):
        for node in nodes:
            local = ufbx.evaluate_transform(animation, node, start + frame / rate)
            values.extend((*local.translation, *local.rotation, *local.scale))
    parents = [parent.typed_id if (parent := get(node, "parent")) else -1 for node in nodes]
    kinds = [ufbx.ElementType(node.attrib_type).name for node in nodes]
    for index, node in enumerate(nodes):
        if node.is_scale_helper:  # ufbx has moved its parent's attribute to it
            kinds[parents[index]], kinds[index] = kinds[index], "HELPER"
    header = {"names": [node.name for node in nodes], "parents": parents, "kinds": kinds, "takes": len(takes)}
    return header | {"take": take.name, "fps": rate, "unit": settings.unit_meters}, values.tobytes()


if __name__ == "__main__":
    header, body = read(sys.stdin.buffer.read())
    sys.stdout.buffer.write(json.dumps(header).encode() + b"\n" + body)
    sys.stdout.buffer.flush()
    os._exit(0)

"""Replay's TF buffer, judged by tf2."""

import numpy as np
import pytest
from geometry_msgs.msg import Quaternion, TransformStamped, Vector3

import wbik_core as wbik
from wbik_ros.conversions import seconds, transform_matrix
from wbik_ros.replay.transform_buffer import TransformBuffer
from wbik_tests import bags
from wbik_tests.needs import needs
from wbik_tests.replaying import at

PARENTS = {"world": "map", "odom": "map", "base": "odom", "camera": "base", "tag": "camera", "table": "world"}


def test_a_fast_transform_is_interpolated_at_the_stamp_of_a_slow_one():
    buffer = TransformBuffer("world")
    buffer.add(0, bags.transforms(at(1.25), "camera", "tag", wbik.make_pose((0, 0, 1))))
    buffer.add(0, bags.transforms(at(2), "world", "camera", wbik.make_pose((4, 0, 0))))
    with pytest.raises(wbik.InputError, match="join it to 'world' at"):
        buffer.lookup("tag")
    buffer.add(0, bags.transforms(at(1), "world", "camera", wbik.make_pose((0, 0, 0))))
    pose, stamp = buffer.lookup("tag")
    assert (pose[:3, 3].tolist(), stamp) == ([1, 0, 1], at(0) // 10**9 + 1.25)


def random_transform(rng, child, time):
    """Now and then with another parent, a leading slash, a late or repeated stamp, or invalid numbers."""
    parent = "odom" if child in ("tag", "table") and rng.random() < 0.1 else PARENTS[child]
    message = TransformStamped(child_frame_id="/" * (rng.random() < 0.1) + child)
    stamp = at(round(time - rng.choice([0, 0.1, 2, 15], p=[0.5, 0.4, 0.07, 0.03]) * rng.random(), 1))
    message.header.frame_id = parent
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp * (rng.random() > 0.01), 10**9)
    quaternion, position = rng.normal(size=4), rng.normal(size=3) * (np.nan if rng.random() < 0.02 else 1)
    quaternion *= rng.choice([1, 0.9, 0], p=[0.96, 0.02, 0.02]) / np.linalg.norm(quaternion)
    message.transform.translation = Vector3(**dict(zip("xyz", position.tolist(), strict=True)))
    message.transform.rotation = Quaternion(**dict(zip("xyzw", quaternion.tolist(), strict=True)))
    return message


@needs("tf2_ros")
@pytest.mark.parametrize("seed", range(4))
def test_lookups_agree_with_tf2_on_an_untidy_stream(seed):
    import tf2_ros
    from rclpy.time import Time
    from tf2_msgs.msg import TFMessage

    rng, ours, theirs, found = np.random.default_rng(seed), TransformBuffer("world"), tf2_ros.Buffer(), 0
    rates, static = rng.dirichlet(np.ones(len(PARENTS))), rng.choice(list(PARENTS), 2)
    for time in np.cumsum(rng.exponential(0.1, 600)):
        child = str(rng.choice(list(PARENTS), p=rates))
        message, is_static = random_transform(rng, child, time), (child in static) != (rng.random() < 0.02)
        ours.add(0, TFMessage(transforms=[message]), static=is_static)
        (theirs.set_transform_static if is_static else theirs.set_transform)(message, "test")
        if rng.random() < 0.003:
            ours.clear()
            theirs.clear()
        frame = str(rng.choice(["map", *list(PARENTS)[1:]]))
        try:
            expected = theirs.lookup_transform_core("world", frame, Time())
        except tf2_ros.TransformException:
            with pytest.raises(wbik.InputError):
                ours.lookup(frame)
            continue
        (pose, stamp), found = ours.lookup(frame), found + 1
        np.testing.assert_allclose(pose, transform_matrix(expected.transform), atol=1e-9)
        assert stamp == seconds(expected.header.stamp)
    assert found > 100

"""Check a motion's contacts, clearance, limits and dynamics."""

from wbik_core.extras import importing
from wbik_core.files import PathLike
from wbik_core.model.robot import Robot
from wbik_core.motion.motion import Motion, for_robot, load_motion
from wbik_core.motion.report import MotionReport


def check_motion(motion: Motion | PathLike, robot: Robot, *, strict: bool = False) -> MotionReport:
    """Measure a motion frame by frame, with Pinocchio and coal.

    Contacts are found from the geometry. Those that the motion stores must also hold.

    Args:
        motion: A `Motion`, or the path of its NPZ or CSV.
        robot: Unless its base is floating, the base is taken to be held wherever the motion puts it. Its geometry is
            prepared once, so pass the same one for many motions.
        strict: Fail a motion for any frame whose ZMP or torque is past its limit. By default that is a warning,
            unless the ZMP is outside on average over a second, or a torque is too great for half a second.
    """
    with importing("pinocchio"):
        from wbik_core.motion.measure.frames import measure

    report = measure(for_robot(motion if isinstance(motion, Motion) else load_motion(motion), robot), robot)
    report.strict = strict
    return report

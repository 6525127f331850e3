"""The main loop of every node."""

import gc
import signal
import sys
from collections.abc import Callable, Sequence

import rclpy
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from wbik_core.errors import ConfigError, WbikError
from wbik_ros.loop import LONGEST_WAIT, RateLoop
from wbik_ros.rclpy_internals import new_executor


def run(make_node: Callable[[], Node], arguments: Sequence[str] | None = None) -> int:
    """Spin a node until Ctrl-C or SIGTERM. Returns the exit code: 0, or 2 after a refusal.

    A node with a `keep_spinning` method keeps spinning, after the signal, for as long as that returns True.
    One that has a `RateLoop` as its `loop` is paced by that.
    """
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        _init(arguments)
        _spin(make_node())
    except KeyboardInterrupt:
        pass
    except WbikError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    finally:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)  # a terminal and a launcher may each send one
        rclpy.try_shutdown()
    return 0


def _init(arguments: Sequence[str] | None) -> None:
    try:
        rclpy.init(args=arguments and list(arguments), signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise ConfigError(f"ROS cannot read the arguments or a parameter file: {error}") from error


def _spin(node: Node) -> None:
    executor, signals = new_executor(), []
    executor.add_node(node)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: signals.append(received))
    gc.freeze()  # a full collection over all that is loaded would take many ticks
    keep_spinning = getattr(node, "keep_spinning", lambda: False)
    loop = getattr(node, "loop", None)
    while not signals or keep_spinning():  # the events executor's own spin() fires no timers on some builds
        if isinstance(loop, RateLoop):
            loop.spin_once(executor)
        else:
            executor.spin_once(timeout_sec=LONGEST_WAIT)
    executor.shutdown()
    node.destroy_node()

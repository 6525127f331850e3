"""All that wbik uses of rclpy beyond its documented interface. `test_rclpy_internals.py` fails when that changes."""

from collections.abc import Callable, Iterator
from functools import partial
from inspect import Signature
from typing import Any

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.subscription import Subscription

Take = Callable[[], tuple[bytes, Any] | None]  # gives the oldest message's bytes and its details, or None


class FastNode(Node):
    """A node that can poll subscriptions. The executor would queue fast inputs ahead of a timer, and wake for each."""

    def __init__(self, name: str, **options: Any) -> None:
        self._unserved: set[Subscription] = set()
        super().__init__(name, **options)

    @property
    def subscriptions(self) -> Iterator[Subscription]:
        """Those that the executor serves."""
        return (subscription for subscription in super().subscriptions if subscription not in self._unserved)

    def create_polled(self, kind: type, topic: str, qos: QoSProfile | int) -> Take:
        """A subscription that only the returned function reads. Call it before the node spins."""
        subscription = self.create_subscription(kind, topic, lambda _: None, qos)
        self._unserved.add(subscription)
        return partial(subscription.handle.take_message, kind, True)

    def nanoseconds(self) -> int:
        """The node's time, without the cost of a `Time`."""
        return int(self.get_clock().handle.get_now().nanoseconds)


def new_executor() -> Any:
    """The events executor holds a fast timer at two thirds of the cost, where this release of rclpy has it."""
    try:
        from rclpy.experimental import EventsExecutor
    except ImportError:
        return SingleThreadedExecutor()
    return EventsExecutor()


def timer_callback(function: Callable[[], None]) -> Any:
    """The function with its signature attached, which the events executor would otherwise work out at every call."""
    callback: Any = partial(function)
    callback.__signature__ = Signature()
    return callback

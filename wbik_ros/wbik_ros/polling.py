"""Subscriptions that a node's own loop reads, in place of the executor."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from rclpy.qos import QoSProfile
from rclpy.subscription import Subscription

from wbik_core.config.parameter import Parameter
from wbik_ros.parameters import ConfiguredNode

Take = Callable[[], tuple[bytes, Any] | None]  # gives the oldest message's bytes and its details, or None


class PollingNode(ConfiguredNode):
    """A node that can poll subscriptions. The executor would queue fast inputs ahead of a timer, and wake for each."""

    def __init__(self, name: str, schema: Mapping[str, Parameter], **options: Any) -> None:
        self._unserved: set[Subscription] = set()
        super().__init__(name, schema, **options)

    @property
    def subscriptions(self) -> Iterator[Subscription]:
        """Those that the executor serves."""
        return (subscription for subscription in super().subscriptions if subscription not in self._unserved)

    def create_polled(self, kind: type, topic: str, qos: QoSProfile | int) -> Take:
        """Call it before the node spins."""
        subscription = self.create_subscription(kind, topic, lambda _: None, qos)
        self._unserved.add(subscription)
        return partial(subscription.handle.take_message, kind, True)

"""Hold one frame at a pose relative to another."""

from typing import Any

from wbik_core.tasks.frame import FrameTask


class RelativeFrameTask(FrameTask):
    """A `FrameTask` between two links, which both move for it: a box in two hands, or a loop that is closed.

    With no target they keep the relative pose that they start with. For a loop, put `offset` and
    `reference_offset` at the shared joint, give the identity as the target, and mask the free axes.
    """

    def __init__(self, link: str, reference: str, *, name: str | None = None, **options: Any) -> None:
        super().__init__(link, reference=reference, name=name or f"{link}_in_{reference}", **options)

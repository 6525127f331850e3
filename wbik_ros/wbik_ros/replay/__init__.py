"""Run a bag through the node's own handlers and `Controller`, on bag time, and check what comes out."""

from collections.abc import Iterator
from contextlib import contextmanager

from wbik_core.errors import WbikError


@contextmanager
def importing_extras() -> Iterator[None]:
    """Wrap the imports of this package's modules, which need libraries that the nodes do not."""
    try:
        yield
    except ModuleNotFoundError as error:
        if str(error.name).partition(".")[0] not in ("rosbags", "rich", "jinja2"):
            raise
        raise WbikError(f"{error}; bags need: pip install rosbags rich jinja2") from error

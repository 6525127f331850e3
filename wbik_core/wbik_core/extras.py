"""Optional dependencies, which only the features that need them import."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager

from wbik_core.errors import WbikError

EXTRAS = {  # as in setup.py
    "bags": ["rosbags>=0.11", "jinja2"],
    "closed-form": ["eaik"],
    "cluster": ["dask[distributed]"],
    "fbx": ["ufbx==0.0.5"],
    "learn": ["jax>=0.4.30"],
    "meshes": ["coacd>=1.0.14"],
    "mjcf": ["mujoco>=3.3"],
    "pinocchio": ["pin>=3"],  # with a sourced ROS, use its own package instead: two copies crash
    "plots": ["matplotlib"],
    "robots": ["example-robot-data"],
    "sim": ["mujoco>=3.3"],
    "viewer": ["viser~=1.1.1"],  # the viewer reaches into its sockets, to refuse other sites
}


def install_command(extra: str) -> str:
    return shlex.join(["pip", "install", *EXTRAS[extra]])


@contextmanager
def importing(extra: str) -> Iterator[None]:
    """Turn an import that fails inside the block into a refusal that says what to install."""
    try:
        yield
    except ImportError as error:
        raise WbikError(f"this needs the {extra!r} extra ({error}): {install_command(extra)}") from error

"""Find model files and meshes: paths, `package://` URLs, and the example robots by name."""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from wbik_core.errors import ModelError
from wbik_core.extras import install_command
from wbik_core.files import PathLike

_EXAMPLES = "package://example-robot-data/robots/"


class Example(NamedTuple):
    urdf: str
    srdf: str | None = None


EXAMPLE_ROBOTS = {
    name: Example(*(_EXAMPLES + path for path in paths))
    for name, paths in {
        "anymal_kinova": (
            "anymal_b_simple_description/robots/anymal-kinova.urdf",
            "anymal_b_simple_description/srdf/anymal-kinova.srdf",
        ),
        "g1": ("g1_description/urdf/g1_29dof_rev_1_0.urdf",),
        "panda": ("panda_description/urdf/panda.urdf", "panda_description/srdf/panda.srdf"),
        "pr2": ("pr2_description/urdf/pr2.urdf", "pr2_description/srdf/pr2.srdf"),
        "so101": ("so_arm_description/urdf/so101.urdf",),
        "talos": ("talos_data/robots/talos_reduced.urdf", "talos_data/srdf/talos.srdf"),
        "tiago_dual": ("tiago_description/robots/tiago_dual.urdf",),
        "ur5": ("ur_description/urdf/ur5_robot.urdf", "ur_description/srdf/ur5.srdf"),
        "ur10": ("ur_description/urdf/ur10_robot.urdf",),
        "xarm7": ("xarm_description/urdf/xarm7.urdf", "xarm_description/srdf/xarm7.srdf"),
    }.items()
}


def find_package(name: str, package_dirs: Iterable[PathLike] = ()) -> Path:
    """A package's folder: in or among `package_dirs`, in a sourced ROS workspace, or installed by pip."""
    folders = [Path(folder) for folder in package_dirs]
    folders += [Path(prefix, "share") for prefix in _listed("AMENT_PREFIX_PATH")]
    folders += [Path(folder) for folder in _listed("ROS_PACKAGE_PATH")]
    folders += [Path(entry, "cmeel.prefix", "share") for entry in sys.path]
    for folder in folders:
        if (folder / name).is_dir():
            return folder / name
        if folder.name == name:
            return folder
    hint = install_command("robots") if name == "example-robot-data" else "source its workspace"
    raise ModelError(f"cannot find the package {name!r}: {hint}, or name its folder in package_dirs")


def resolve(location: PathLike, package_dirs: Iterable[PathLike] = ()) -> Path:
    """The path for a path, a `file://` URL or a `package://` URL."""
    text = os.fspath(location)
    if text.startswith("package://"):
        package, _, rest = text.removeprefix("package://").partition("/")
        return find_package(package, package_dirs) / rest
    return Path(text.removeprefix("file://")).expanduser()


def search_folders(package_dirs: Sequence[PathLike] | PathLike, file: Path | None) -> list[PathLike]:
    """The user's package folders, then those around a model's file, where its own package usually is."""
    given = list(package_dirs) if isinstance(package_dirs, list | tuple) else [Path(str(package_dirs))]
    return [*given, *(file.parents if file else ())]


def _listed(variable: str) -> list[str]:
    return [entry for entry in os.environ.get(variable, "").split(os.pathsep) if entry]

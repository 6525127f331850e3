"""Choose the reader for a model's file or text, and expand xacro."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from wbik_core.errors import ModelError
from wbik_core.files import PathLike, read_bytes
from wbik_core.model.description import Description
from wbik_core.model.formats.mjcf import read_mjcf
from wbik_core.model.formats.urdf import read_urdf
from wbik_core.model.locate import find_package, resolve
from wbik_core.model.xml import top_tag


def read_model_text(text: str | bytes) -> Description:
    """A URDF's text. Text may come from a topic or a bag, so no xacro is run and no file that it names is opened."""
    if top_tag(text) == "mujoco":
        raise ModelError("this is MJCF, which includes other files; load it from its file, as with Robot.from_mjcf")
    return read_urdf(text)


def read_model_file(path: Path, package_dirs: Sequence[PathLike], xacro_args: Mapping[str, str] | None) -> Description:
    """A URDF, xacro or MJCF file. The content decides which, since URDFs are named .xml too."""
    text = read_bytes(path, ModelError)
    if top_tag(text) == "mujoco":
        if xacro_args:
            raise ModelError("an MJCF file takes no xacro arguments")
        return read_mjcf(path)
    if not _is_xacro(path, text):
        description = read_urdf(text)
        return _with_warning(description, "it is not xacro, so its arguments are unused") if xacro_args else description
    try:
        expanded = _expand(path, package_dirs, xacro_args)
    except ModelError as failure:
        if _has_xacro_name(path) or xacro_args:
            raise
        try:  # an expanded file with tags left over, which urdfdom ignores
            description = read_urdf(text)
        except ModelError:
            raise failure from None
        return _with_warning(description, f"it is read as plain URDF, since {failure}")
    return read_urdf(expanded)


def read_srdf_text(srdf: PathLike, package_dirs: Sequence[PathLike]) -> str | bytes:
    """The text of an SRDF that is given as text, a path or a URL, expanded if it is a xacro file."""
    if isinstance(srdf, str) and "<" in srdf:
        return srdf
    text = read_bytes(path := resolve(srdf, package_dirs), ModelError)
    return _expand(path, package_dirs, None) if _is_xacro(path, text) else text


def _with_warning(description: Description, warning: str) -> Description:
    return replace(description, warnings=(*description.warnings, warning))


def _has_xacro_name(path: Path) -> bool:
    return ".xacro" in path.name.lower()


def _is_xacro(path: Path, text: bytes) -> bool:
    return _has_xacro_name(path) or b"<xacro:" in text


def _expand(path: Path, package_dirs: Sequence[PathLike], xacro_args: Mapping[str, str] | None) -> str:
    from unittest import mock  # which imports asyncio

    import xacro
    from xacro import substitution_args

    def find(package: str) -> str:
        return str(find_package(package, package_dirs))

    try:
        # xacro looks packages up only in a sourced ROS, and has no option for it.
        with mock.patch.object(substitution_args, "_eval_find", find):
            return str(xacro.process_file(str(path), mappings=dict(xacro_args or {})).toxml())
    except Exception as error:  # xacro evaluates the file's expressions, which can raise anything
        raise ModelError(f"xacro failed: {error}") from error

"""Reachability maps: where a tip can go, in how many orientations, and how freely it moves there."""

import json
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.errors import InputError, WbikError
from wbik_core.files import PathLike, replacing
from wbik_core.model.robot import Robot
from wbik_core.pose.chain.solver import PoseSolver
from wbik_core.pose.options import MAX_TIMEOUT, TOLERANCE, positive, unit_axis, whole_number
from wbik_core.pose.reachability.survey import Progress, Survey
from wbik_core.transforms import as_array, as_offset, as_vector

FORMAT_VERSION = 1
MAX_ORIENTATIONS = 10_000
MAX_BYTES = 2**28  # of a file's arrays, unpacked
CHECK_ATTEMPTS = 200  # for one pose, where a wrong "no" matters more than in a share


@dataclass(kw_only=True, eq=False)
class ReachabilityMap:
    """The voxels whose centres a tip can reach. Make one with `build` or `load`. It knows nothing of collisions."""

    root: str
    tip: str
    voxel: float  # the length of a voxel's edge
    orientations: int  # how many were tried in each
    centers: Array = field(repr=False)  # (V, 3) in the root link's frame
    share: Array = field(repr=False)  # (V,) of the orientations that were reached, from 0 to 1
    manipulability: Array = field(repr=False)  # (V,) the best sqrt(det(J J^T)) among a voxel's answers
    solver: PoseSolver = field(repr=False)  # the one that made it
    seed: Array = field(repr=False)  # where the joints that do not move stand
    settings: dict[str, Any] = field(repr=False)  # the solver's arguments, as plain data

    @classmethod
    def build(
        cls,
        robot: Robot,
        *,
        tip: str | None = None,
        root: str | None = None,
        group: str | None = None,
        joints: Iterable[str] | None = None,
        offset: ArrayLike | None = None,
        seed: ArrayLike | None = None,
        voxel: float = 0.1,
        orientations: int = 50,
        free_axis: ArrayLike | None = None,
        position_tolerance: float = TOLERANCE,
        orientation_tolerance: float = TOLERANCE,
        max_attempts: int = 20,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> "ReachabilityMap":
        """Try `orientations`, evenly spread, at the centre of each voxel. The other arguments are `PoseSolver`'s.

        `progress` is called with the number of voxels done and their total.
        """
        voxel = float(as_vector([positive(voxel, "voxel")], 1, "voxel")[0])
        orientations = whole_number(orientations, "orientations", 1, MAX_ORIENTATIONS)
        chosen = PoseSolver(robot, tip=tip, root=root, group=group, joints=joints, max_attempts=max_attempts)
        if len(chosen.tips) != 1:
            raise InputError(f"a map is of one tip; name one of {', '.join(chosen.tips)}")
        tool, q = as_offset(offset, "the offset"), robot.configuration() if seed is None else robot.checked(seed)
        settings: dict[str, Any] = {
            "root": chosen.root,
            "tip": chosen.tips[0],
            "joints": chosen.joint_names,
            "offset": tool.tolist(),
            "free_axis": None if free_axis is None else unit_axis(free_axis).tolist(),
            "position_tolerance": positive(position_tolerance, "position_tolerance"),
            "orientation_tolerance": positive(orientation_tolerance, "orientation_tolerance"),
            "max_attempts": int(max_attempts),
        }
        solver = PoseSolver(robot, **settings)
        survey = Survey(solver, tool, q, voxel, threads)
        centers, answers = survey.find_voxels()
        if not len(centers):
            raise InputError(
                f"{solver.tips[0]!r} reaches the centre of no voxel; use smaller ones, or a looser position tolerance"
            )
        share, manipulability = survey.rate(centers, answers, orientations, progress)
        grid = {"centers": centers, "share": share, "manipulability": manipulability}
        return cls._of(solver, settings, q, voxel, orientations, grid)

    @classmethod
    def load(cls, path: PathLike) -> "ReachabilityMap":
        """Read a file that `save` wrote."""
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                    raise InputError(f"it holds more than {MAX_BYTES >> 20} MiB")
            with np.load(path, allow_pickle=False) as file:
                return cls._read(file)
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from error
        except (WbikError, KeyError, TypeError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"{path} is not a reachability map: {error}") from error

    def save(self, path: PathLike) -> None:
        """Write an NPZ file. It holds the URDF and the limits too, so that `can_reach` needs nothing else."""
        robot, same = self.solver.robot, ("root", "tip", "voxel", "orientations", "centers", "share", "manipulability")
        with replacing(path) as temporary, temporary.open("wb") as file:
            np.savez_compressed(
                file,
                format_version=FORMAT_VERSION,
                **{name: getattr(self, name) for name in same},
                settings=json.dumps(self.settings),
                urdf=robot.description.text,
                base=robot.base,
                limits=[robot.limits.lower, robot.limits.upper],
                seed=self.seed,
            )

    def share_at(self, point: ArrayLike) -> float:
        """The share in the voxel that holds a point, and zero outside the map. It is an estimate, with no search."""
        inside = (np.abs(self.centers - as_vector(point, 3, "the point")) <= self.voxel / 2).all(axis=1)
        return float(self.share[inside].max(initial=0.0))

    def can_reach(self, pose: ArrayLike, **options: Any) -> Any:
        """Whether a 4x4 pose in the root's frame can be reached; for (n, 4, 4) poses, an array of the answers.

        A yes is a solution of that very pose, found and checked, never a guess from its voxel.
        `options` are those of `PoseSolver.solve_batch`.
        """
        poses = as_array(pose, "the pose")
        options = {"seed": self.seed, "timeout": MAX_TIMEOUT, "max_attempts": CHECK_ATTEMPTS, **options}
        reached = self.solver.solve_batch(poses[None] if poses.ndim == 2 else poses, **options).success
        return bool(reached[0]) if poses.ndim == 2 else reached

    @classmethod
    def _read(cls, file: Any) -> "ReachabilityMap":
        if file["format_version"] != FORMAT_VERSION:
            raise InputError(f"its format version is {file['format_version']}, and this wbik reads {FORMAT_VERSION}")
        robot, settings = Robot(file["urdf"].item(), base=str(file["base"])), json.loads(str(file["settings"]))
        lower, upper = as_array(file["limits"], "limits").reshape(2, len(robot.joint_names))
        robot = robot.replace(limits=robot.limits._replace(lower=lower, upper=upper))
        count = len(file["centers"])
        grid = {name: as_vector(file[name], count, name) for name in ("share", "manipulability")}
        grid["centers"] = as_vector(file["centers"].ravel(), 3 * count, "centers").reshape(count, 3)
        voxel, seed = positive(float(file["voxel"]), "voxel"), robot.checked(file["seed"])
        return cls._of(PoseSolver(robot, **settings), settings, seed, voxel, int(file["orientations"]), grid)

    @classmethod
    def _of(
        cls, solver: PoseSolver, settings: Any, seed: Array, voxel: float, orientations: int, grid: dict[str, Any]
    ) -> "ReachabilityMap":
        named = {"root": solver.root, "tip": solver.tips[0], "solver": solver, "settings": settings}
        return cls(**named | grid, seed=seed, voxel=voxel, orientations=orientations)

"""Retarget a folder of clips on all cores, or on a Dask cluster."""

import hashlib
import json
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from wbik_core.errors import InputError, UnknownNameError, WbikError
from wbik_core.extras import importing
from wbik_core.files import PathLike
from wbik_core.model.robot import Robot
from wbik_core.motion.controllers import Controllers, controller_joints
from wbik_core.motion.exports import FORMATS
from wbik_core.motion.motion import SceneMesh, checked_rate
from wbik_core.pose.chain.batch import usable_cores
from wbik_core.retarget.balance.settings import Balance
from wbik_core.retarget.human.body_model import model_files
from wbik_core.retarget.human.readers import CLIP_SUFFIXES, NOT_CLIPS, load_clip
from wbik_core.retarget.mapping import Mapping
from wbik_core.retarget.offline import retarget_to
from wbik_core.retarget.pairing import MARGIN, as_mapping, as_robot, humanoid_of, shapes_content
from wbik_core.retarget.reference import RetargetOptions
from wbik_core.retarget.robot.humanoid import HumanoidModel
from wbik_core.retarget.warmup import warm_up_optimizer

FORMAT_VERSION = 1
REPORT = "report.jsonl"
MAX_JOBS = 1024


class Outcome(NamedTuple):
    """The result of one clip of a folder."""

    clip: str  # its path inside the folder
    status: str  # "done", "failed", or "kept" from an earlier run
    error: str
    quality: dict[str, Any]  # `Result.summary`


class _Job(NamedTuple):
    humanoid: HumanoidModel
    mapping: Mapping
    fps: float
    options: RetargetOptions
    clip: Path
    outputs: list[Path]


def retarget_folder(
    folder: PathLike,
    robot: Robot | PathLike,
    output: PathLike,
    *,
    formats: Sequence[str] = ("csv",),
    fps: float = 30.0,
    clip_fps: float | None = None,
    body_model: PathLike | None = None,
    controllers: Controllers | None = None,
    mapping: Mapping | PathLike | None = None,
    margin: float = MARGIN,
    shapes: PathLike | None = None,
    terrain: SceneMesh | PathLike | None = None,
    object_mesh: SceneMesh | PathLike | None = None,
    true_size: bool = False,
    upper_body: bool = False,
    smoothing: float = 1.0,
    balance: Balance | bool = False,
    jobs: int | None = None,
    dask: str | None = None,
    progress: Callable[[Outcome, int], None] | None = None,
) -> list[Outcome]:
    """Retarget every clip under `folder` to the same place under `output`, going past those that fail.

    Each outcome is added to `output`/report.jsonl. A clip that is done there, with the same settings
    and all its outputs in place, is kept. The other options are those of `retarget`, `load_clip`
    and `save_motion`.

    Args:
        jobs: How many processes; one for each core by default.
        dask: The address of a Dask scheduler, whose workers have wbik and see both folders.
        progress: Called with each outcome, and the number of clips.
    """
    folder, output, given, fps = (
        Path(folder).resolve(),
        Path(output).resolve(),
        as_mapping(mapping),
        checked_rate(fps, "fps"),
    )
    for name in set(formats or [""]) - set(FORMATS):
        raise UnknownNameError("format", name, FORMATS)
    if jobs is not None and jobs not in range(1, MAX_JOBS + 1):
        raise InputError(f"jobs must be from 1 to {MAX_JOBS}, not {jobs!r}")
    options = RetargetOptions.read(terrain, object_mesh, true_size, upper_body, smoothing, balance)
    stems = _find_clips(folder, output)
    humanoid = humanoid_of(as_robot(robot), given, margin, shapes)
    model = humanoid.robot
    settings: list[Any] = [
        model.description.text,
        [limit.tolist() for limit in model.limits],
        sorted(map(sorted, model.disabled_pairs)),
        model.locked,
    ]
    settings += [str(given), fps, clip_fps, margin, shapes_content(shapes), options.digest()]
    if body_model is not None:
        body_model = Path(body_model).resolve()
        settings += [(str(file), _stamp(file)) for file in model_files(body_model)]
    if "rosbag" in formats:
        settings.append(controllers := controller_joints(controllers, model, model.joint_names))
    work = partial(_work, reading={"fps": clip_fps, "body_model": body_model}, controllers=controllers or None)
    digest = hashlib.sha256(repr(settings).encode()).hexdigest()[:16]
    outcomes: list[Outcome] = []

    def note(outcome: Outcome) -> None:
        outcomes.append(outcome)
        if progress:
            progress(outcome, len(stems))

    with _report(output / REPORT) as (earlier, record):
        stamps, todo = {name: f"{digest}-{_stamp(folder / name)}" for name in stems}, {}
        for name, stem in stems.items():
            outputs, entry = [output / f"{stem}.{FORMATS[each]}" for each in formats], earlier.get(name, {})
            same = entry.get("stamp") == stamps[name] and entry.get("status") == "done"
            if same and set(formats) <= set(entry["formats"]) and all(path.exists() for path in outputs):
                note(Outcome(name, "kept", "", entry["quality"]))
            else:
                if entry.get("status") == "done":  # its files may now be replaced without another entry being written
                    record({**Outcome(name, "pending", "", {})._asdict(), "formats": []})
                todo[name] = partial(work, _Job(humanoid, given, fps, options, folder / name, outputs))
        with closing(_run(todo, jobs, dask)) as finished:
            for name, (error, quality) in finished:
                outcome = Outcome(name, "failed" if error else "done", error, quality)
                record({**outcome._asdict(), "formats": list(formats), "stamp": stamps[name]})
                note(outcome)
    return sorted(outcomes, key=lambda outcome: outcome.clip)


def _find_clips(folder: Path, output: Path) -> dict[str, str]:
    """Each clip's path in the folder, and that of its outputs without a suffix."""
    if folder.is_relative_to(output):
        raise InputError("the output must be another folder than that of the clips, and not one that holds it")
    paths = [path for path in sorted(folder.rglob("*")) if path.suffix.lower() in CLIP_SUFFIXES and not path.is_dir()]
    paths = [path.relative_to(folder) for path in paths if not path.is_relative_to(output)]
    stems: dict[str, str] = {}
    for path in paths:
        if not any(part.startswith(".") for part in path.parts) and not any(map(path.match, NOT_CLIPS)):
            stems[str(path) if str(path.with_suffix("")) in stems else str(path.with_suffix(""))] = str(path)
    if not stems:
        raise InputError(f"there is no .bvh, .fbx or .npz file under {folder}")
    return {name: stem for stem, name in stems.items()}


def _stamp(clip: Path) -> str:
    with suppress(OSError):
        return f"{clip.stat().st_size}-{clip.stat().st_mtime_ns}"
    return ""


@contextmanager
def _report(path: Path) -> Iterator[tuple[dict[str, Any], Callable[[dict[str, Any]], None]]]:
    """The last entry for each clip, and a function that adds one. A line that a crash cut short is passed over."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("a+", encoding="utf-8", errors="replace")
    except OSError as error:
        raise WbikError(f"cannot write {path}: {error.strerror}") from error
    with file:
        file.seek(0)
        earlier, line = {}, "\n"
        for line in file:
            with suppress(ValueError, KeyError, TypeError):
                entry = json.loads(line)
                if entry["format_version"] == FORMAT_VERSION and {"formats", "quality"} <= set(entry):
                    earlier[entry["clip"]] = entry
        file.write("" if line.endswith("\n") else "\n")
        yield (
            earlier,
            lambda entry: print(json.dumps({"format_version": FORMAT_VERSION, **entry}), file=file, flush=True),
        )


def _work(job: _Job, reading: dict[str, Any], controllers: Controllers | None) -> tuple[str, dict[str, Any]]:
    """What went wrong with one clip, or else its quality."""
    try:
        result = retarget_to(load_clip(job.clip, **reading), job.humanoid, job.mapping, job.fps, job.options)
        for path in job.outputs:
            path.parent.mkdir(parents=True, exist_ok=True)
            result.save(path, controllers=controllers)
        return "", result.summary()
    except Exception as error:  # whatever one clip does, the others go on
        return str(error) if isinstance(error, WbikError) else repr(error), {}


def _run(todo: dict[str, Any], jobs: int | None, dask: str | None) -> Any:
    """Yield each name with its answer as it finishes. If a process dies, the clips that were running fail."""
    waiting = list(todo)[::-1]
    while waiting:
        with _cluster(dask) if dask else _processes(jobs, len(waiting)) as (executor, room):
            running: dict[Future[Any], str] = {}
            broken = False
            while running or (waiting and not broken):
                while waiting and not broken and len(running) < room():
                    try:
                        running[executor.submit(todo[waiting[-1]])] = waiting[-1]
                        waiting.pop()
                    except BrokenProcessPool:
                        broken = True
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    error = "cancelled" if future.cancelled() else future.exception()
                    yield running.pop(future), (f"its worker failed: {error}", {}) if error else future.result()


@contextmanager
def _processes(jobs: int | None, clips: int) -> Iterator[tuple[Executor, Callable[[], int]]]:
    count = min(jobs or usable_cores(), clips)
    warm_up_optimizer()  # or each process would compile the kernels
    with ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _serve_parent) as pool:
        yield pool, lambda: count


def _serve_parent() -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    assert parent

    def watch() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[tuple[Executor, Callable[[], int]]]:
    with importing("cluster"):
        from distributed import Client
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WbikError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        yield client.get_executor(pure=False), lambda: 2 * sum(client.nthreads().values()) + 2

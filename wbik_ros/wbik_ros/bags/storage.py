"""Find and open the storage files of a bag, whether they are split, compressed or truncated."""

import re
import shutil
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from rosbags import rosbag1, rosbag2
from rosbags.rosbag2.storage_mcap import zstd

from wbik_core.errors import InputError
from wbik_core.files import read_yaml
from wbik_ros.bags.recovery import recover

SQLITE_PAGE = 512  # the least; every page size is a multiple
BLOCK = 2**16  # bytes that are decompressed at a time
DISK_SHARE = 0.9  # of the temporary folder's free space, which one decompressed file may take
_FILE_NAME = re.compile(r"(?P<stem>[^.].*?)(?:_(?P<index>\d+))?(?P<format>\.mcap|\.db3|\.bag)(?P<zstd>\.zstd?)?", re.I)


class StorageFile(NamedTuple):
    """An open storage file: its name in the bag, and its `rosbags` reader."""

    name: str
    reader: Any


def open_storage(path: Path, stack: ExitStack, report: Callable[[str], None]) -> list[StorageFile]:
    """Open each file of a bag that has messages, and return them in order of their first log time.

    Args:
        path: A bag's folder, or one storage file.
        stack: Closes the files and deletes their temporary copies.
        report: Is called with a description of each part that is missing or damaged.
    """
    if not path.exists():
        raise InputError(f"there is no bag at {path}")
    if not path.is_dir() and not _FILE_NAME.fullmatch(path.name):
        raise InputError(
            f"{path} is neither a bag's folder nor a file that ends in .mcap, .db3 or .bag, with or without .zstd"
        )
    parts, listed_messages = _find_parts(path, report) if path.is_dir() else ([[path]], 0)
    files = [file for copies in parts if (file := _open_best(copies, stack, report))]
    if (found := sum(file.reader.message_count for file in files)) < listed_messages:
        report(f"only {found} of the {listed_messages} messages that metadata.yaml lists are there")
    return sorted(files, key=lambda file: int(file.reader.start_time))


def _find_parts(folder: Path, report: Callable[[str], None]) -> tuple[list[list[Path]], int]:
    """The copies of each part of a bag, plain and compressed, and the number of messages that its metadata lists."""
    present: dict[tuple[str, int], list[Path]] = {}
    for file in sorted(folder.iterdir()):
        if (name := _FILE_NAME.fullmatch(file.name)) and name["format"].lower() != ".bag":
            present.setdefault(_part(file.name), []).append(file)
    if not (folder / "metadata.yaml").exists():
        if not present:
            raise InputError(f"{folder} is not a bag: it has no metadata.yaml and no .mcap or .db3 file")
        report("there is no metadata.yaml, so the recording may be truncated; name a file to read it alone")
        for stem, index in sorted(present):
            if index > 0 and (stem, index - 1) not in present:
                report(f"the part before {present[stem, index][0].name} is missing")
        return [present[part] for part in sorted(present)], 0
    try:
        metadata = read_yaml(folder / "metadata.yaml")["rosbag2_bagfile_information"]
        names = [Path(name.replace("\\", "/")).name for name in metadata["relative_file_paths"]]
        count = int(metadata["message_count"])
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"{folder / 'metadata.yaml'} is not a bag's metadata: {error!r}") from error
    listed = {_part(name): name for name in names}
    for part in listed.keys() - present.keys():
        report(f"{listed[part]} is missing")
    for stem, index in sorted(present.keys() - listed.keys()):
        if index > 0 and (stem, index - 1) in listed:
            report(f"{present[stem, index][0].name} is not listed in metadata.yaml, and is not read")
    return [present[part] for part in listed if part in present], count


def _part(name: str) -> tuple[str, int]:
    """A file's name without its suffixes, and its index in a split bag, or -1."""
    match = _FILE_NAME.fullmatch(name)
    return (match["stem"], int(match["index"] or -1)) if match else (name, -1)


def _open_best(copies: list[Path], stack: ExitStack, report: Callable[[str], None]) -> StorageFile | None:
    """Open the first intact copy of a part, or else the one with the most messages.

    rosbag2 leaves two copies when it plays a compressed bag or is stopped while it compresses.
    """
    attempts = []
    for path in copies:
        reader, damage = _open(path, stack)
        attempts.append((not damage, reader.message_count if reader else 0, StorageFile(path.name, reader), damage))
        if not damage:
            break
    _, count, file, damage = max(attempts, key=lambda attempt: attempt[:2])
    if damage:
        report(f"{file.name} {damage}")
    return file if count else None


def _open(path: Path, stack: ExitStack) -> tuple[Any, str]:
    """A reader for as much of a file as can be read, or None, and what is wrong with the file, if anything."""
    name = _FILE_NAME.fullmatch(path.name)
    assert name
    suffix, cause = name["format"].lower(), ""
    open_reader = rosbag1.Reader if suffix == ".bag" else rosbag2.Reader

    def temporary() -> Path:
        return Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="wbik-"))) / f"copy{suffix}"

    try:
        if name["zstd"]:
            source, path = path, temporary()
            cause = _decompress(source, path)
        elif path.suffix != suffix:  # rosbags knows the suffixes in lower case only
            source, path = path, temporary()
            path.symlink_to(source.absolute())
        if suffix == ".db3" and path.stat().st_size % SQLITE_PAGE:
            raise ValueError("it ends inside a page")  # which SQLite would fill with zeros
        if not cause:
            return stack.enter_context(open_reader(path)), ""
    except InputError:
        raise
    except Exception as error:  # each storage format and each codec has exceptions of its own
        cause = cause or str(error).rstrip(".") or type(error).__name__
    try:
        recover(path, recovered := temporary())
        reader: Any = stack.enter_context(open_reader(recovered))
    except Exception:
        return None, f"cannot be read ({cause})"
    return reader, f"is truncated or damaged ({cause}); {reader.message_count} messages were recovered"


def _decompress(source: Path, target: Path) -> str:
    """Decompress a zstd file as far as it is intact. Returns what stopped it, or an empty string."""
    room = DISK_SHARE * shutil.disk_usage(target.parent).free
    with zstd.open(source) as compressed, target.open("wb") as plain:
        try:
            while block := compressed.read1(BLOCK):
                if plain.tell() > room:
                    raise InputError(f"{source} does not fit in {tempfile.gettempdir()} once decompressed; set TMPDIR")
                plain.write(block)
        except (EOFError, zstd.ZstdError) as error:
            return str(error)
    return ""

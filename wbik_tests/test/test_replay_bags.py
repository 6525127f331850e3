"""Bags of every format, whole, cut short and untidy."""

import math
import re
import shutil

import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.rosbag2.storage_mcap import zstd

from wbik_ros.bags.definitions import typestore
from wbik_ros.bags.reader import Bag
from wbik_tests import bags
from wbik_tests.needs import DATA, needs_data
from wbik_tests.replaying import COMMANDS, STATES, TICKS, arm_run, at

FORMATS = ["mcap", "mcap zstd", "sqlite3", "ros1", "ros1 lz4", "ros1 bz2"]


def write(folder, kind, entries=None):
    """With rosbags' own writers. Returns the bag, and the file that has its messages."""
    storage, _, compression = kind.partition(" ")
    store, connections, ros1 = typestore(), {}, storage == "ros1"
    path = folder / ("run.bag" if ros1 else "run")
    if ros1:
        writer = rosbag1.Writer(path)
        writer.chunk_threshold = 20_000
        if compression:
            writer.set_compression(writer.CompressionFormat[compression.upper()])
    else:
        writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
        if compression:
            mode = {"zstd": "STORAGE"}.get(compression, compression.upper())
            writer.set_compression(rosbag2.CompressionMode[mode], rosbag2.CompressionFormat.ZSTD)
    with writer:
        for topic, time, message in entries or arm_run():
            name = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, name, typestore=typestore(ros1))
            data = store.serialize_cdr(message, name)
            writer.write(connections[topic], time, store.cdr_to_ros1(data, name) if ros1 else data)
    return path, path if ros1 else next(path.glob("run*"))


@pytest.mark.parametrize("kind", [*FORMATS, "sqlite3 file", "sqlite3 message", "mcap file", "mcap message"])
def test_every_format_gives_the_same_commands(desk, kind):
    (bag, file), expected = write(desk.folder, kind), desk.bag()
    for path in {bag, file}:
        code, text = desk.replay(path, "--expect", expected, "--tolerance", 0)
        assert (code, f"{TICKS} with commands" in text) == (0, True), text
    assert desk.replay(expected, "--expect", bag, "--tolerance", 0).code == 0


def test_a_bag_in_several_files_and_one_of_them_missing(desk):
    bag, cut = desk.bag(), at(1.505)
    desk.bag("late.mcap", lambda *entry: entry if entry[1] > cut else None).replace(bag / "late.mcap")
    desk.bag("early.mcap", lambda *entry: entry if entry[1] < cut else None).replace(bag / "bag.mcap")
    metadata = bag / "metadata.yaml"
    metadata.write_text(metadata.read_text().replace("  - bag.mcap", "  - late.mcap\n  - bag.mcap"))
    assert desk.replay(metadata, "--expect", desk.bag("whole"), "--tolerance", 0).code == 0
    (bag / "late.mcap").unlink()
    code, text = desk.replay(bag)
    assert code == 1
    assert "FAIL  whole bag: late.mcap is missing" in text


def read(path):
    with Bag(path) as bag:
        return [(topic, time, bytes(data)) for topic, time, data in bag.raw(bag.topics)], "; ".join(bag.damage)


@pytest.mark.parametrize("kind", ["mcap", "sqlite3", "mcap message"])
def test_a_split_compressed_bag_as_a_killed_recorder_or_a_player_leaves_it(tmp_path, kind):
    entries, bag = [(STATES, at(n), bags.joint_state(at(n), ["a"], [n])) for n in range(24)], tmp_path / "bag"
    bag.mkdir()
    for index in range(12):
        file = write(tmp_path / str(index), kind, entries[2 * index : 2 * index + 2])[1]
        plain, packed = (bag / f"run_{index}{file.suffix}{end}" for end in ("", ".zstd"))
        data = file.read_bytes()
        if index != 11:  # which was still being written
            packed.write_bytes(zstd.compress(data)[: 40 if index == 10 else None])
        if index in (0, 1, 10, 11):
            plain.write_bytes(data[: 99 if index == 1 else None])
    whole, damage = read(bag)
    assert whole == read(bags.write_bag(tmp_path / "plain", entries))[0]
    assert (damage.count("metadata.yaml"), "run_" in damage) == (1, False)

    moved = next(bag.glob("run_5*")).rename(tmp_path / f"RUN{file.suffix.upper()}.ZST")
    assert read(moved) == (whole[10:12], "")
    assert read(bag)[0] == whole[:10] + whole[12:]
    assert "the part before run_6" in read(bag)[1]

    names = [f"run_{index}{file.suffix}" for index in range(3)]
    (bag / "metadata.yaml").write_text(
        f"rosbag2_bagfile_information: {{message_count: 6, relative_file_paths: {names}}}"
    )
    assert read(bag) == (whole[:6], f"run_3{file.suffix}.zstd is not listed in metadata.yaml, and is not read")


def test_a_truncated_compressed_file_gives_its_first_messages(tmp_path):
    rng = np.random.default_rng(0)
    entries = [(STATES, at(n), bags.joint_state(at(n), ["a"], rng.random(500))) for n in range(200)]
    bag, file = write(tmp_path, "mcap file", entries)
    whole = read(bag)[0]
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    found, damage = read(bag)
    assert len(found) > 50
    assert found == whole[: len(found)]
    assert f"{file.name} is truncated" in damage


@pytest.mark.parametrize("kind", ["mcap", "sqlite3", "ros1", "ros1 lz4", "ros1 bz2"])
def test_a_truncated_bag_gives_what_can_be_read_and_does_not_pass(desk, kind):
    bag, file = write(desk.folder, kind)
    file.write_bytes(cut := file.read_bytes()[: file.stat().st_size * 2 // 3])
    code, text = desk.replay(bag, "--output", desk.folder / "out")
    assert code == 1
    assert re.search("FAIL  whole bag: .*(truncated|corrupt)", text)
    positions = bags.read_commands(desk.folder / "out", COMMANDS)[1]
    assert TICKS / 5 < len(positions) < TICKS
    assert np.array_equal(
        positions, [m.points[-1].positions for t, _, m in arm_run() if t == COMMANDS][: len(positions)]
    )
    assert desk.run(file, "--inspect").code == 1
    assert "is incomplete" in desk.replay(desk.bag(), "--expect", bag).text
    assert file.read_bytes() == cut


@pytest.mark.parametrize("kind", [*FORMATS, "mcap file", "sqlite3 file", "mcap message"])
def test_a_cut_anywhere_never_passes_and_spoilt_bytes_never_crash(desk, kind):
    rng, (_, file) = np.random.default_rng(0), write(desk.folder, kind, arm_run()[1:60])
    data = file.read_bytes()
    for size in [0, 9, len(data) - 1, *rng.integers(len(data), size=4)]:
        file.write_bytes(data[:size])
        code, text = desk.run(file, "--inspect")
        assert code in (1, 2), (size, text)
        assert file.name in text
    for start in rng.integers(len(data) - 8, size=6):
        file.write_bytes(data[:start] + rng.bytes(8) + data[start + 8 :])
        assert desk.run(file, "--inspect").code in (0, 1, 2)


def test_what_is_no_bag(desk):
    (desk.folder / "empty").mkdir()
    (desk.folder / "text.mcap").write_text("version https://git-lfs.github.com/spec/v1\n")
    wrong = desk.bag("wrong", lambda topic, time, m: (STATES, time, m) if topic == COMMANDS else None)
    for path, message in (
        (desk.folder / "empty", "is not a bag"),
        (desk.folder / "text.mcap", "text.mcap cannot be read"),
        (desk.config, "neither a bag's folder nor"),
        (wrong, "where sensor_msgs/msg/JointState is needed"),
    ):
        code, text = desk.replay(path)
        assert (code, message in text) == (2, True), text


@pytest.mark.parametrize("seed", range(10))
def test_the_quick_reader_of_positions_agrees_with_the_full_one(tmp_path, seed):
    rng, entries = np.random.default_rng(seed), []
    layouts = [["".join(rng.choice(list("abé"), rng.integers(4))) for _ in range(rng.integers(1, 4))] for _ in range(4)]
    for count in range(40):
        names = layouts[rng.integers(4)]
        state = bags.joint_state(at(rng.random()), names, rng.normal(size=len(names)))
        state.header.frame_id = "x" * (seed % 5)
        entries += [(STATES, at(count), state), (COMMANDS, at(count), bags.trajectory(names, state.position))]
    with Bag(bags.write_bag(tmp_path / "bag", entries)) as bag:
        for topic in (STATES, COMMANDS):
            read = bag.decoder(topic)
            for (_, _, data), (_, _, state) in zip(bag.raw([topic]), entries[::2], strict=True):
                found = read(data)
                names = found.name if topic == STATES else found.joint_names
                positions = found.position if topic == STATES else found.points[-1].positions
                assert (names, positions.tolist()) == (state.name, state.position.tolist())
                assert topic == COMMANDS or found.header.stamp.nanosec == state.header.stamp.nanosec


def test_inspect_lists_rates_gaps_and_joints_that_do_not_fit(desk):
    def spoil(topic, time, message):
        if topic == STATES:
            if at(1) < time < at(1.5):
                return None
            positions = [3.5 if time == at(2) else math.nan if time == at(3) else 0.0, *message.position[1:]]
            message = bags.joint_state(time, ["panda_joint1", "elbow", *message.name[2:]], positions)
        return topic, time, message

    code, text = desk.run(desk.bag(change=spoil), "--inspect")
    assert code == 0
    assert re.search(r"/joint_states +sensor_msgs/msg/JointState +252 +83.7 +1 +0.500 s at 1.000 s", text)
    assert re.search(r"/wbik/goals/hand +geometry_msgs/msg/PoseStamped +75 +25.0 +0 ", text)
    assert "missing from the model: elbow\n" in text
    assert "never heard: panda_joint2\n" in text
    assert "outside their limits: panda_joint1 (0 to 3.5;" in text
    assert "1 messages have a position that is not finite" in text


@needs_data
def test_a_real_sqlite_bag_with_its_own_model(desk):
    bag = DATA / "bags" / "turtlebot3_walking"
    code, text = desk.run(bag, "--inspect")
    assert code == 0
    for finding in ("580 messages have an empty effort array", "on another clock", "missing from the model: none"):
        assert finding in text
    desk.config.write_text(
        "tasks: {posture: {type: posture}}\ncontrollers: {wheels: {joints: [wheel_left_joint, wheel_right_joint]}}\n"
    )
    for path in (bag, shutil.copy(bag / "walking_bag_0.db3", desk.folder)):
        code, text = desk.replay(path)
        assert (code, "on another clock" in text) == (0, True), text


@needs_data
def test_a_real_mcap_bag_whose_urdf_is_stale(desk):
    bag, urdf = DATA / "bags" / "abitobot_jazzy", DATA / "bags" / "abitobot.urdf"
    code, text = desk.run(bag, "--inspect", "--urdf", urdf)
    assert code == 0
    assert re.search(r"/joint_states +sensor_msgs/msg/JointState +1866 ", text)
    assert len(re.search("missing from the model: (.*)", text)[1].split(", ")) == 6
    unheard = re.search("never heard: (.*)", text)[1]

    desk.config.write_text("rate: 20\ntasks: {posture: {type: posture}}\n")
    assert "there is no model" in desk.replay(bag).text
    code, text = desk.replay(bag, "--urdf", urdf)
    assert (code, f"no position heard for {unheard}" in text) == (2, True), text
    code, text = desk.replay(bag, "--urdf", urdf, "-p", f"locked_joints:=[{unheard}]")
    assert (code, "the model lacks these joints" in text) == (0, True), text

from setuptools import find_packages, setup

setup(
    name="wbik_ros",
    version="0.1.0",
    description="ROS 2 nodes for wbik",
    license="Apache-2.0",
    packages=find_packages(exclude=["test"]),
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/wbik_ros"]),
        ("share/wbik_ros", ["package.xml"]),
    ],
    package_data={"wbik_ros.replay": ["report.html"]},
    extras_require={"bags": ["jinja2", "rosbags>=0.11"], "test": ["pytest"]},
    entry_points={
        "console_scripts": [
            "controller = wbik_ros.controller:main",
            "headset = wbik_ros.headset.node:main",
            "ik_server = wbik_ros.ik_server.node:main",
            "play = wbik_ros.play:main",
            "replay = wbik_ros.replay.cli:main",
            "teleop = wbik_ros.teleop:main",
            "tracker = wbik_ros.tracker.node:main",
            "viewer = wbik_ros.viewer:main",
        ]
    },
)

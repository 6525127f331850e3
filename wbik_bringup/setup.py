from glob import glob

from setuptools import find_packages, setup

setup(
    name="wbik_bringup",
    version="0.1.0",
    description="Launch files, robot configs, a simulated robot and the demo for wbik",
    license="Apache-2.0",
    packages=find_packages(exclude=["test"]),
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/wbik_bringup"]),
        ("share/wbik_bringup", ["package.xml"]),
        ("share/wbik_bringup/config", glob("config/*.yaml") + glob("config/*.srdf")),
        ("share/wbik_bringup/launch", glob("launch/*.launch.py")),
        ("share/wbik_bringup/rviz", glob("rviz/*.rviz")),
    ],
    extras_require={"test": ["pytest"]},
    entry_points={
        "console_scripts": [
            "demo = wbik_bringup.demo:main",
            "markers = wbik_bringup.markers:main",
            "moving_goal = wbik_bringup.moving_goal:main",
            "sim_robot = wbik_bringup.sim_robot:main",
        ]
    },
)

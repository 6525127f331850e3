from setuptools import find_packages, setup

setup(
    name="wbik_core",
    version="0.1.0",
    description="Whole-body inverse kinematics with strict priorities, without ROS",
    license="Apache-2.0",
    packages=find_packages(exclude=["test"]),
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/wbik_core"]),
        ("share/wbik_core", ["package.xml"]),
    ],
    package_data={"wbik_core": ["py.typed"]},
    python_requires=">=3.10",
    install_requires=[
        "daqp>=0.7",
        "numba>=0.60",
        "numpy>=1.26",
        "osqp>=1.0",
        "pycollada",
        "pyyaml",
        "rich",
        "scipy",
        "trimesh>=4.6",
        "xacro",
    ],
    extras_require={
        "bags": ["rosbags>=0.11", "jinja2"],
        "closed-form": ["eaik"],
        "cluster": ["dask[distributed]"],
        "plots": ["matplotlib"],
        "robots": ["example-robot-data"],
        "viewer": ["viser~=1.1.1"],
        "test": ["eaik", "example-robot-data", "pin", "pytest"],
    },
    entry_points={"console_scripts": ["wbik = wbik_core.cli:main"]},
)

from setuptools import find_packages, setup

setup(
    name="wbik_tests",
    version="0.1.0",
    description="Tests of wbik across packages and processes, and its benchmarks",
    license="Apache-2.0",
    packages=find_packages(exclude=["test"]),
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/wbik_tests"]),
        ("share/wbik_tests", ["package.xml"]),
    ],
    extras_require={"test": ["pytest"]},
)

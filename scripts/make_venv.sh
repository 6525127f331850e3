#!/usr/bin/env bash
# Create .venv: on top of the sourced ROS 2 install if there is one, else with ROS 2 from PyPI.
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}

if [[ ! -f .venv/pip-ros ]] && [[ -n ${ROS_DISTRO:-} ]] && "$python" -c 'import rclpy' 2>/dev/null; then
  "$python" -m venv --system-site-packages .venv
  # Hold these at the system's versions: what ROS compiled against them breaks beside others.
  "$python" -m pip list --format=freeze | grep -iE '^(numpy|scipy|matplotlib|pytest|pyyaml|setuptools|xacro)==' \
    >.venv/system.txt || true
  .venv/bin/python -m pip install --quiet -c .venv/system.txt -r requirements/common.in
  .venv/bin/python -c 'import colcon_ros' 2>/dev/null ||
    .venv/bin/python -m pip install --quiet -c .venv/system.txt colcon-common-extensions
  .venv/bin/python -c 'import pinocchio' 2>/dev/null ||
    .venv/bin/python -m pip install --quiet -c .venv/system.txt pin
  .venv/bin/python -m pip install --quiet --no-deps "$(grep '^example-robot-data==' requirements/wheels.txt)"
else
  "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11) and "wbik needs Python 3.11 or later; set PYTHON")'
  "$python" -m venv .venv
  touch .venv/pip-ros
  install() { .venv/bin/python -m pip install --quiet --no-compile --no-deps "$@"; }
  # pip works on one core. These two halves share no file.
  install -r <(grep '^ros-' requirements/wheels.txt) &
  install -r <(grep -v '^ros-' requirements/wheels.txt)
  wait $!
  .venv/bin/python scripts/repair_ros_wheels.py
fi

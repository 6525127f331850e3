<?xml version="1.0"?>
<package format="3">
  <name>wbik_core</name>
  <version>0.1.0</version>
  <description>Whole-body inverse kinematics with strict priorities, without ROS</description>
  <maintainer email="maintainers@wbik.invalid">wbik maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>python3-collada</exec_depend>
  <exec_depend>python3-lxml</exec_depend>
  <exec_depend version_gte="0.60" version_lt="0.69">python3-numba</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-rich</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>urdfdom_py</exec_depend>
  <exec_depend>xacro</exec_depend>
  <test_depend>pinocchio</test_depend>
  <test_depend>python3-pytest</test_depend>
  <!-- DAQP, OSQP, threadpoolctl, trimesh, MuJoCo and the example robots come from pip; setup.py lists them. -->

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>

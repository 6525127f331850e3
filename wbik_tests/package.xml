<?xml version="1.0"?>
<package format="3">
  <name>wbik_tests</name>
  <version>0.1.0</version>
  <description>Tests of wbik across packages and processes, and its benchmarks</description>
  <maintainer email="maintainers@wbik.invalid">wbik maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>builtin_interfaces</exec_depend>
  <exec_depend>coal</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>pinocchio</exec_depend>
  <exec_depend>python3-matplotlib</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>trajectory_msgs</exec_depend>
  <exec_depend>wbik_bringup</exec_depend>
  <exec_depend>wbik_core</exec_depend>
  <exec_depend>wbik_moveit</exec_depend>
  <exec_depend>wbik_msgs</exec_depend>
  <exec_depend>wbik_ros</exec_depend>
  <test_depend>moveit_msgs</test_depend>
  <test_depend>python3-pytest</test_depend>
  <test_depend>ros2launch</test_depend>
  <test_depend>ros2run</test_depend>
  <test_depend>ros2service</test_depend>
  <test_depend>shape_msgs</test_depend>
  <test_depend>tf2_msgs</test_depend>
  <test_depend>tf2_ros_py</test_depend>
  <test_depend>visualization_msgs</test_depend>
  <!-- MuJoCo, Playwright, rosbags and the example robots come from pip; requirements/common.in lists them. -->

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>

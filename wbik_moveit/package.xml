<?xml version="1.0"?>
<package format="3">
  <name>wbik_moveit</name>
  <version>0.1.0</version>
  <description>wbik as a kinematics plugin for MoveIt 2</description>
  <maintainer email="maintainers@wbik.invalid">wbik maintainers</maintainer>
  <license>Apache-2.0</license>

  <buildtool_depend>ament_cmake</buildtool_depend>
  <!-- Without MoveIt the package still builds, and leaves the plugin out. -->
  <depend>moveit_core</depend>
  <depend>pluginlib</depend>
  <depend>rclcpp</depend>
  <exec_depend>wbik_ros</exec_depend>
  <test_depend>moveit_ros_planning</test_depend>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>

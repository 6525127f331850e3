<library path="wbik_kinematics_plugin">
  <class name="wbik_moveit/KinematicsPlugin" type="wbik_moveit::KinematicsPlugin" base_class_type="kinematics::KinematicsBase">
    <description>wbik's pose solver, for chains and for trees with several tips.</description>
  </class>
</library>

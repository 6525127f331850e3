// A planning group and its parameters, as the JSON that the worker loads.
#pragma once

#include <string>
#include <vector>

#include "moveit.hpp"

namespace wbik_moveit {

// The group's entry `name` of kinematics.yaml, whether or not the node has declared it.
rclcpp::ParameterValue group_parameter(rclcpp::Node& node, const std::string& group, const std::string& name);

// It is written from MoveIt's own model, so the limits are those that MoveIt enforces.
std::string describe(rclcpp::Node& node, const moveit::core::JointModelGroup& group, const std::string& base,
                     const std::vector<std::string>& tips);

}  // namespace wbik_moveit

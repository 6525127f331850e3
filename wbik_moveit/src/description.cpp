#include "description.hpp"

#include <limits>

#include "json.hpp"

namespace wbik_moveit {
namespace {

using moveit::core::JointModel;
using moveit::core::LinkModel;

constexpr const char* OPTIONS[] = {
    "position_only_ik", "position_tolerance", "orientation_tolerance", "free_axis", "mode", "candidates", "tips"};

std::string describe_value(const rclcpp::ParameterValue& value) {
  switch (value.get_type()) {
    case rclcpp::PARAMETER_NOT_SET:
      return "null";
    case rclcpp::PARAMETER_BOOL:
      return value.get<bool>() ? "true" : "false";
    case rclcpp::PARAMETER_INTEGER:
      return std::to_string(value.get<int64_t>());
    case rclcpp::PARAMETER_DOUBLE:
      return json::number(value.get<double>());
    case rclcpp::PARAMETER_STRING_ARRAY:
      return json::strings(value.get<std::vector<std::string>>());
    default:
      return json::string(rclcpp::to_string(value));
  }
}

std::string describe_joint(const JointModel& joint) {
  const auto* revolute = dynamic_cast<const moveit::core::RevoluteJointModel*>(&joint);
  const auto* prismatic = dynamic_cast<const moveit::core::PrismaticJointModel*>(&joint);
  Eigen::Vector3d axis(0, 0, 1);
  if (revolute) axis = revolute->getAxis();
  if (prismatic) axis = prismatic->getAxis();
  const Eigen::Matrix4d by_rows = joint.getChildLinkModel()->getJointOriginTransform().matrix().transpose();

  constexpr double INF = std::numeric_limits<double>::infinity();
  const bool endless = revolute && revolute->isContinuous();
  std::vector<std::string> limits;
  for (const auto& bounds : joint.getVariableBounds())
    limits.push_back(json::numbers({endless ? -INF : bounds.min_position_, endless ? INF : bounds.max_position_}));

  const LinkModel* parent = joint.getParentLinkModel();
  const JointModel* leader = joint.getMimic();
  return json::object({
      {"name", json::string(joint.getName())},
      {"type", json::string(joint.getTypeName())},
      {"parent", json::string(parent ? parent->getName() : "")},
      {"child", json::string(joint.getChildLinkModel()->getName())},
      {"origin", json::numbers({by_rows.data(), by_rows.data() + 16})},
      {"axis", json::numbers({axis.x(), axis.y(), axis.z()})},
      {"limits", json::array(limits)},
      {"mimic", leader ? json::array({json::string(leader->getName()), json::number(joint.getMimicFactor()),
                                      json::number(joint.getMimicOffset())})
                       : "null"},
  });
}

}  // namespace

rclcpp::ParameterValue group_parameter(rclcpp::Node& node, const std::string& group, const std::string& name) {
  const std::string key = "robot_description_kinematics." + group + '.' + name;
  if (rclcpp::Parameter declared; node.get_parameter(key, declared)) return declared.get_parameter_value();
  const auto& overrides = node.get_node_parameters_interface()->get_parameter_overrides();
  const auto found = overrides.find(key);
  return found == overrides.end() ? rclcpp::ParameterValue() : found->second;
}

std::string describe(rclcpp::Node& node, const moveit::core::JointModelGroup& group, const std::string& base,
                     const std::vector<std::string>& tips) {
  const moveit::core::RobotModel& robot = group.getParentModel();
  std::vector<std::string> joints, end_effectors;
  for (const JointModel* joint : robot.getJointModels()) joints.push_back(describe_joint(*joint));
  for (const auto& end_effector : robot.getSRDF()->getEndEffectors())
    end_effectors.push_back(end_effector.parent_link_);
  json::Members options;
  for (const char* name : OPTIONS)
    options.emplace_back(name, describe_value(group_parameter(node, group.getName(), name)));
  return json::object({
      {"joints", json::array(joints)},
      {"group", json::strings(group.getJointModelNames())},
      {"base", json::string(base == robot.getModelFrame() && !robot.hasLinkModel(base) ? "" : base)},
      {"tips", json::strings(tips)},
      {"end_effectors", json::strings(end_effectors)},
      {"options", json::object(options)},
  });
}

}  // namespace wbik_moveit

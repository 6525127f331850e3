// moveit_driver GROUP --ros-args --params-file FILE
//
// Loads the robot and its kinematics plugins as move_group does, and answers with `RobotState::setFromIK`.

#if __has_include(<moveit/robot_model_loader/robot_model_loader.hpp>)
#include <moveit/robot_model_loader/robot_model_loader.hpp>
#else
#include <moveit/robot_model_loader/robot_model_loader.h>
#endif

#include "backend.hpp"
#include "moveit.hpp"

namespace {

using moveit::core::JointModelGroup;
using moveit::core::RobotState;
using wbik_moveit::Query;
using wbik_moveit::State;

State positions(const RobotState& state) {
  return {state.getVariablePositions(), state.getVariablePositions() + state.getVariableCount()};
}

std::optional<State> set_from_ik(RobotState state, const JointModelGroup* group, const Query& query) {
  const kinematics::KinematicsBase& plugin = *group->getSolverInstance();
  state.setVariablePositions(query.seed);
  state.updateLinkTransforms();
  EigenSTL::vector_Isometry3d goals;
  for (const auto& [x, y, z, qx, qy, qz, qw] : query.goals)
    goals.push_back(state.getFrameTransform(plugin.getBaseFrame()) * Eigen::Translation3d(x, y, z) *
                    Eigen::Quaterniond(qw, qx, qy, qz).normalized());

  std::vector<std::vector<double>> limits(query.max_distances.empty() ? 0 : 1);
  for (std::vector<double>& set : limits)
    for (const int index : group->getVariableIndexList()) set.push_back(query.max_distances.at(index));

  moveit::core::GroupStateValidityCallbackFn is_valid;
  if (query.is_valid)
    is_valid = [&](RobotState* candidate, const JointModelGroup*, const double* values) {
      candidate->setJointGroupPositions(group, values);
      return query.is_valid(positions(*candidate));
    };
  kinematics::KinematicsBase::IKCostFn cost;
  if (query.cost)
    cost = [&](const auto&, const RobotState& at, auto, const auto&) { return query.cost(positions(at)); };
  kinematics::KinematicsQueryOptions options;
  options.return_approximate_solution = query.approximate;

  if (!state.setFromIK(group, goals, plugin.getTipFrames(), limits, query.timeout, is_valid, options, cost)) return {};
  return positions(state);
}

}  // namespace

Backend open_backend(int argc, char** argv) {
  const std::string name = rclcpp::init_and_remove_ros_arguments(argc, argv).at(1);
  const auto node = rclcpp::Node::make_shared("moveit_driver");
  const auto loader = std::make_shared<robot_model_loader::RobotModelLoader>(node);
  const JointModelGroup* group = loader->getModel() ? loader->getModel()->getJointModelGroup(name) : nullptr;
  if (!group || !group->getSolverInstance()) throw std::invalid_argument("the group has no solver");
  return {group->getSolverInstance()->getTipFrames(), loader->getModel()->getVariableNames(),
          [loader, group](const Query& query) { return set_from_ik(RobotState(loader->getModel()), group, query); }};
}

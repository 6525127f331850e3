// MoveIt's kinematics interface, on top of `Solver`.

#include <limits>
#include <pluginlib/class_list_macros.hpp>

#include "description.hpp"
#include "moveit.hpp"
#include "solver.hpp"

namespace wbik_moveit {

class KinematicsPlugin : public kinematics::KinematicsBase {
  using Goal = geometry_msgs::msg::Pose;
  using Values = std::vector<double>;  // of the group's variables
  using Code = moveit_msgs::msg::MoveItErrorCodes;
  using Options = kinematics::KinematicsQueryOptions;
  using RobotState = moveit::core::RobotState;

 public:
  bool initialize(const rclcpp::Node::SharedPtr& node, const moveit::core::RobotModel& robot, const std::string& group,
                  const std::string& base, const std::vector<std::string>& tips, double discretization) override {
    storeValues(robot, group, base, tips, discretization);
    if (!(group_ = robot.getJointModelGroup(group))) return false;
    try {
      const rclcpp::ParameterValue python = group_parameter(*node, group, "python");
      solver_ = std::make_unique<Solver>(
          python.get_type() == rclcpp::PARAMETER_NOT_SET ? WBIK_PYTHON : rclcpp::to_string(python),
          describe(*node, *group_, base_frame_, tip_frames_));
    } catch (const std::exception& error) {
      report(error.what());
      return false;
    }
    tip_frames_ = solver_->tips();
    robot.getVariableDefaultPositions(defaults_);
    joints_.clear();
    for (const moveit::core::JointModel* joint : group_->getJointModels())
      if (joint->getVariableCount() > 0) joints_.push_back(joint->getName());
    return true;
  }

  bool supportsGroup(const moveit::core::JointModelGroup*, std::string*) const override { return true; }
  const std::vector<std::string>& getJointNames() const override { return joints_; }
  const std::vector<std::string>& getLinkNames() const override { return tip_frames_; }

  bool getPositionFK(const std::vector<std::string>& links, const Values& values,
                     std::vector<Goal>& poses) const override {
    if (!solver_ || values.size() != group_->getVariableCount()) return false;
    RobotState state(robot_model_);
    state.setVariablePositions(defaults_);
    state.setJointGroupPositions(group_, values);
    state.update();
    const Eigen::Isometry3d to_base = state.getFrameTransform(base_frame_).inverse();
    poses.assign(links.size(), Goal());
    for (std::size_t i = 0; i < links.size(); ++i) {
      if (!robot_model_->hasLinkModel(links[i])) return false;
      const Eigen::Isometry3d pose = to_base * state.getGlobalLinkTransform(links[i]);
      const Eigen::Quaterniond rotation(pose.linear());
      poses[i].position.set__x(pose(0, 3)).set__y(pose(1, 3)).set__z(pose(2, 3));
      poses[i].orientation.set__x(rotation.x()).set__y(rotation.y()).set__z(rotation.z()).set__w(rotation.w());
    }
    return true;
  }

  // The two forms of getPositionIK make only the attempt from the seed.
  bool getPositionIK(const Goal& goal, const Values& seed, Values& solution, Code& code,
                     const Options& options) const override {
    return searchPositionIK(goal, seed, 0.0, solution, code, options);
  }

  bool getPositionIK(const std::vector<Goal>& goals, const Values& seed, std::vector<Values>& solutions,
                     kinematics::KinematicsResult& result, const Options& options) const override {
    solutions.clear();
    result = {kinematics::KinematicErrors::UNSUPORTED_DISCRETIZATION_REQUESTED, 0.0};
    if (options.discretization_method != kinematics::DiscretizationMethods::NO_DISCRETIZATION) return false;
    result.kinematic_error = kinematics::KinematicErrors::NO_SOLUTION;
    Values solution;
    if (Code code; !searchPositionIK(goals, seed, 0.0, {}, solution, {}, {}, code, options, nullptr)) return false;
    solutions = {solution};
    result = {kinematics::KinematicErrors::OK, 1.0};
    return true;
  }

  bool searchPositionIK(const Goal& goal, const Values& seed, double timeout, Values& solution, Code& code,
                        const Options& options) const override {
    return searchPositionIK(goal, seed, timeout, {}, solution, {}, code, options);
  }

  bool searchPositionIK(const Goal& goal, const Values& seed, double timeout, const Values& limits, Values& solution,
                        Code& code, const Options& options) const override {
    return searchPositionIK(goal, seed, timeout, limits, solution, {}, code, options);
  }

  bool searchPositionIK(const Goal& goal, const Values& seed, double timeout, Values& solution,
                        const IKCallbackFn& callback, Code& code, const Options& options) const override {
    return searchPositionIK(goal, seed, timeout, {}, solution, callback, code, options);
  }

  bool searchPositionIK(const Goal& goal, const Values& seed, double timeout, const Values& limits, Values& solution,
                        const IKCallbackFn& callback, Code& code, const Options& options) const override {
    return searchPositionIK({goal}, seed, timeout, limits, solution, callback, {}, code, options, nullptr);
  }

  bool searchPositionIK(const std::vector<Goal>& goals, const Values& seed, double timeout, const Values& limits,
                        Values& solution, const IKCallbackFn& callback, Code& code, const Options& options,
                        const RobotState* context) const override {
    return searchPositionIK(goals, seed, timeout, limits, solution, callback, {}, code, options, context);
  }

  bool searchPositionIK(const std::vector<Goal>& goals, const Values& seed, double timeout, const Values& limits,
                        Values& solution, const IKCallbackFn& callback, const IKCostFn& cost, Code& code,
                        const Options& options, const RobotState* context) const override {
    code.val = Code::FAILURE;
    try {
      if (!solver_) throw std::invalid_argument("the plugin has not been initialized");
      Query query;
      for (const auto& [p, q] : goals) query.goals.push_back({p.x, p.y, p.z, q.x, q.y, q.z, q.w});
      query.seed = whole_seed(seed, context);
      query.max_distances = max_distances(limits, options.lock_redundant_joints);
      query.timeout = timeout;
      query.approximate = options.return_approximate_solution;
      if (callback)
        query.is_valid = [&](const State& state) {
          Code verdict;
          callback(goals[0], group_values(state), verdict);
          return verdict.val == Code::SUCCESS;
        };
      std::optional<RobotState> candidate;
      if (cost) {
        context ? candidate.emplace(*context) : candidate.emplace(robot_model_);
        query.cost = [&](const State& state) {
          candidate->setVariablePositions(state);
          candidate->update();
          double sum = 0.0;
          for (const Goal& goal : goals) sum += cost(goal, *candidate, group_, seed);
          return sum;
        };
      }
      const std::optional<State> answer = solver_->solve(query);
      if (answer) solution = group_values(*answer);
      code.val = answer ? Code::SUCCESS : Code::NO_IK_SOLUTION;
    } catch (const std::invalid_argument& error) {
      report(error.what());
    } catch (const WorkerError& error) {
      report(error.what());
    }
    return code.val == Code::SUCCESS;
  }

 private:
  // The group's seed, with every other joint where the caller's state has it.
  State whole_seed(const Values& seed, const RobotState* context) const {
    const std::vector<int>& indices = group_->getVariableIndexList();
    if (seed.size() != indices.size()) throw std::invalid_argument("the seed must have one number for each variable");
    const double* others = context ? context->getVariablePositions() : defaults_.data();
    State state(others, others + defaults_.size());
    for (std::size_t i = 0; i < indices.size(); ++i) state[indices[i]] = seed[i];
    return state;
  }

  // MoveIt's callers give consistency limits for all of the group's variables, or for those of its active joints.
  std::vector<double> max_distances(const Values& limits, bool lock_redundant) const {
    if (limits.empty() && !lock_redundant) return {};
    std::vector<double> distances(defaults_.size(), std::numeric_limits<double>::infinity());
    if (!limits.empty()) {
      const bool all = limits.size() == group_->getVariableCount();
      if (!all && limits.size() != group_->getActiveVariableCount())
        throw std::invalid_argument("there must be one consistency limit for each variable");
      auto limit = limits.begin();
      for (const moveit::core::JointModel* joint : all ? group_->getJointModels() : group_->getActiveJointModels())
        for (std::size_t i = 0; i < joint->getVariableCount(); ++i)
          distances[joint->getFirstVariableIndex() + i] = *limit++;
    }
    if (lock_redundant)
      for (const unsigned index : redundant_joint_indices_) {
        const moveit::core::JointModel* joint = robot_model_->getJointModel(joints_.at(index));
        std::fill_n(distances.begin() + joint->getFirstVariableIndex(), joint->getVariableCount(), 0.0);
      }
    return distances;
  }

  Values group_values(const State& state) const {
    Values values;
    values.reserve(group_->getVariableCount());
    for (const int index : group_->getVariableIndexList()) values.push_back(state[index]);
    return values;
  }

  void report(const char* error) const {
    RCLCPP_ERROR(rclcpp::get_logger("wbik_moveit"), "Group '%s': %s", group_name_.c_str(), error);
  }

  const moveit::core::JointModelGroup* group_ = nullptr;
  std::unique_ptr<Solver> solver_;
  std::vector<std::string> joints_;
  State defaults_;
};

}  // namespace wbik_moveit

PLUGINLIB_EXPORT_CLASS(wbik_moveit::KinematicsPlugin, kinematics::KinematicsBase)

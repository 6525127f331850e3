// The queries of one planning group, answered by the worker. wbik_ros/moveit_worker describes the messages.
#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "worker.hpp"

namespace wbik_moveit {

using Pose = std::array<double, 7>;  // x y z qx qy qz qw
using State = std::vector<double>;   // every variable of the robot, in MoveIt's order

struct Query {
  std::vector<Pose> goals;  // one for each tip, in the base frame
  State seed;
  std::vector<double> max_distances;  // how far each variable may be from the seed, or empty
  double timeout = 0.0;               // seconds; the attempt from the seed is always finished
  bool approximate = false;           // if there is no solution, give the nearest miss
  std::function<bool(const State&)> is_valid;
  std::function<double(const State&)> cost;
};

// Threads can share one, and a slow query holds up no other.
class Solver {
 public:
  // Waits for the worker to load `description`. Throws `std::invalid_argument` with its reason if it refuses.
  Solver(std::string python, std::string description);

  const std::vector<std::string>& tips() const { return loaded_.tips; }

  // The answer, if there is one. Throws `std::invalid_argument` for a bad query, and `WorkerError` if the worker
  // fails, after which the next query starts another.
  std::optional<State> solve(const Query& query) const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Loaded {
    std::size_t variables = 0, candidates = 0;
    std::vector<std::string> tips;
  };

  std::unique_ptr<Connection> connect(Loaded& loaded) const;
  std::unique_ptr<Connection> borrow() const;
  std::vector<double> request(const Query& query) const;
  std::optional<State> search(Connection& connection, const Query& query, std::vector<double>& request) const;

  std::string python_, description_;
  Loaded loaded_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Connection>> idle_;
  mutable Clock::time_point next_start_;
};

}  // namespace wbik_moveit

#include "solver.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <sstream>

namespace wbik_moveit {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr double INF = std::numeric_limits<double>::infinity();
constexpr double MAX_TIMEOUT = 60.0;
constexpr double FARTHEST = 1e50;        // the squares of a query's numbers must stay finite
constexpr double START_TIMEOUT = 600.0;  // with an empty cache, the worker compiles its kernels first
constexpr double GRACE = 3.0;            // how long after its timeout a silent worker counts as stuck
constexpr std::chrono::seconds PAUSE_AFTER_FAILED_START{2};

enum RequestField { TIMEOUT, ATTEMPT, HAS_DISTANCES, REQUEST_HEADER };
enum ReplyField { OUTCOME, NEXT_ATTEMPT, REPLY_HEADER };
enum Outcome { IMPOSSIBLE, MISSED, SOLVED };
constexpr double NEW_QUERY = -1.0;

void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

template <class Numbers>
bool finite(const Numbers& numbers) {
  return std::all_of(numbers.begin(), numbers.end(), [](double number) { return std::abs(number) < FARTHEST; });
}

// Appends the pose as a 4x4 matrix, by rows. The quaternion need not have unit length.
void append_matrix(const Pose& pose, std::vector<double>& out) {
  const auto [px, py, pz, x, y, z, w] = pose;
  const double square = x * x + y * y + z * z + w * w, s = 2.0 / square;
  require(finite(pose), "a goal is not finite");
  require(square > 1e-12, "a goal's quaternion is zero");
  out.insert(out.end(), {1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w), px,  //
                         s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w), py,  //
                         s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y), pz,  //
                         0, 0, 0, 1});
}

}  // namespace

Solver::Solver(std::string python, std::string description)
    : python_(std::move(python)), description_(std::move(description) + '\n') {
  idle_.push_back(connect(loaded_));
}

std::optional<State> Solver::solve(const Query& query) const {
  std::vector<double> numbers = request(query);
  std::unique_ptr<Connection> connection = borrow();
  std::optional<State> answer = search(*connection, query, numbers);
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(connection));
  return answer;
}

std::unique_ptr<Connection> Solver::connect(Loaded& loaded) const {
  auto connection = std::make_unique<Connection>(Worker::shared(python_));
  connection->send(description_.data(), description_.size());
  std::uint32_t header[3];
  connection->receive(header, sizeof header, START_TIMEOUT);
  const auto [variables, candidates, length] = header;
  std::string text(length, '\0');
  connection->receive(text.data(), length, GRACE);
  require(variables > 0, text.c_str());
  loaded = {variables, candidates, {}};
  std::istringstream names(text);
  for (std::string tip; std::getline(names, tip, '\0');) loaded.tips.push_back(tip);
  return connection;
}

std::unique_ptr<Connection> Solver::borrow() const {
  std::unique_lock lock(mutex_);
  while (!idle_.empty()) {
    std::unique_ptr<Connection> connection = std::move(idle_.back());
    idle_.pop_back();
    if (connection->usable()) return connection;
  }
  if (Clock::now() < next_start_) throw WorkerError("wbik's worker has just failed to start");
  lock.unlock();
  try {
    Loaded same;
    return connect(same);
  } catch (const WorkerError&) {
    lock.lock();
    next_start_ = Clock::now() + PAUSE_AFTER_FAILED_START;
    throw;
  }
}

std::vector<double> Solver::request(const Query& query) const {
  const std::vector<double>& distances = query.max_distances;
  require(query.goals.size() == tips().size(), "there must be one goal for each tip");
  require(query.seed.size() == loaded_.variables, "the seed must have one number for each variable");
  require(finite(query.seed), "the seed is not finite");
  require(distances.empty() || distances.size() == loaded_.variables, "there must be one limit for each variable");
  require(std::all_of(distances.begin(), distances.end(), [](double distance) { return distance >= 0; }),
          "a consistency limit is negative, or not a number");
  require(!std::isnan(query.timeout), "the timeout is not a number");

  const std::size_t size = REQUEST_HEADER + 16 * query.goals.size() + 2 * loaded_.variables;
  std::vector<double> numbers{std::clamp(query.timeout, 0.0, MAX_TIMEOUT), NEW_QUERY, distances.empty() ? 0.0 : 1.0};
  numbers.reserve(size);
  for (const Pose& goal : query.goals) append_matrix(goal, numbers);
  numbers.insert(numbers.end(), query.seed.begin(), query.seed.end());
  numbers.insert(numbers.end(), distances.begin(), distances.end());
  numbers.resize(size);
  return numbers;
}

// Asks for one solution after another: until one is valid, or with a cost, until there are enough to choose among.
std::optional<State> Solver::search(Connection& connection, const Query& query, std::vector<double>& request) const {
  const auto deadline = Clock::now() + Seconds(request[TIMEOUT]);
  const auto is_valid = [&](const State& state) { return !query.is_valid || query.is_valid(state); };
  std::vector<double> reply(REPLY_HEADER + loaded_.variables);
  std::optional<State> best;
  double least = INF;
  for (std::size_t solutions = 0;;) {
    connection.send(request.data(), request.size() * sizeof(double));
    connection.receive(reply.data(), reply.size() * sizeof(double), request[TIMEOUT] + GRACE);
    State state(reply.begin() + REPLY_HEADER, reply.end());
    if (reply[OUTCOME] != SOLVED) {
      // After a solution the search had little time left, so its nearest miss may be far from the goal.
      if (reply[OUTCOME] == MISSED && query.approximate && solutions == 0 && is_valid(state)) best = std::move(state);
      return best;
    }
    ++solutions;
    // The cost comes first, since a validity check is usually a collision check.
    if (const double cost = query.cost ? query.cost(state) : 0.0; cost < least && is_valid(state)) {
      best = std::move(state);
      least = cost;
    }
    request[TIMEOUT] = Seconds(deadline - Clock::now()).count();
    request[ATTEMPT] = reply[NEXT_ATTEMPT];
    if (request[TIMEOUT] <= 0 || (best && (!query.cost || solutions >= loaded_.candidates))) return best;
  }
}

}  // namespace wbik_moveit

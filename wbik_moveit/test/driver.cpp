// Reads queries from its input and writes their answers as lines of JSON. wbik_tests/moveit_driver.py is the other end.
//
// A query is a line of lists of numbers, each ended by ';':
//   timeout approximate; goals; seed; max_distances; variable lower upper; variable target;
// The last two are optional: the range in which a variable is valid, and a cost that is its distance from a target.
// The line "run N" answers the queries so far on N threads.

#include <cmath>
#include <iostream>
#include <sstream>
#include <thread>

#include "backend.hpp"
#include "json.hpp"

namespace {

using namespace wbik_moveit;

Query parse(const std::string& line) {
  std::vector<std::vector<double>> lists;
  std::istringstream input(line);
  for (std::string list; std::getline(input, list, ';');) {
    lists.emplace_back();
    std::istringstream words(list);
    for (std::string word; words >> word;) lists.back().push_back(std::stod(word));
  }
  Query query;
  query.timeout = lists.at(0).at(0);
  query.approximate = lists.at(0).at(1) != 0;
  query.goals.resize(lists.at(1).size() / 7);
  for (std::size_t i = 0; i < 7 * query.goals.size(); ++i) query.goals[i / 7][i % 7] = lists[1][i];
  query.seed = lists.at(2);
  query.max_distances = lists.at(3);
  if (const auto range = lists.at(4); !range.empty())
    query.is_valid = [range](const State& state) { return range[1] <= state[range[0]] && state[range[0]] <= range[2]; };
  if (const auto target = lists.at(5); !target.empty())
    query.cost = [target](const State& state) { return std::abs(state[target[0]] - target[1]); };
  return query;
}

std::string answer(const Backend& backend, const Query& query) {
  try {
    const auto start = std::chrono::steady_clock::now();
    const std::optional<State> state = backend.solve(query);
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    return json::object({{"q", state ? json::numbers(*state) : "null"}, {"seconds", json::number(time.count())}});
  } catch (const std::exception& error) {
    return json::object({{"error", json::string(error.what())}});
  }
}

void run(const Backend& backend, const std::vector<Query>& queries, int count) {
  std::vector<std::string> answers(queries.size());
  std::atomic<std::size_t> next{0};
  std::vector<std::thread> threads;
  while (count-- > 0)
    threads.emplace_back([&] {
      for (std::size_t i; (i = next++) < queries.size();) answers[i] = answer(backend, queries[i]);
    });
  for (std::thread& thread : threads) thread.join();
  std::cout << json::array(answers) << std::endl;
}

}  // namespace

int main(int argc, char** argv) try {
  const Backend backend = open_backend(argc, argv);
  std::cout << json::object({{"tips", json::strings(backend.tips)}, {"variables", json::strings(backend.variables)}})
            << std::endl;
  std::vector<Query> queries;
  for (std::string line; std::getline(std::cin, line);) {
    if (line.rfind("run ", 0) == 0)
      run(backend, std::exchange(queries, {}), std::stoi(line.substr(4)));
    else
      queries.push_back(parse(line));
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << std::endl;
  return 1;
}

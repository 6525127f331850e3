// solver_driver PYTHON DESCRIPTION.json

#include <fstream>

#include "backend.hpp"

Backend open_backend(int argc, char** argv) {
  if (argc != 3) throw std::invalid_argument("usage: solver_driver PYTHON DESCRIPTION.json");
  std::string description;
  std::getline(std::ifstream(argv[2]), description);
  const auto solver = std::make_shared<wbik_moveit::Solver>(argv[1], description);
  return {solver->tips(), {}, [solver](const wbik_moveit::Query& query) { return solver->solve(query); }};
}

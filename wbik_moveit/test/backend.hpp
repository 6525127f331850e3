// What the driver sends its queries to: `Solver` itself, or MoveIt with the plugin.
#pragma once

#include "solver.hpp"

struct Backend {
  std::vector<std::string> tips;
  std::vector<std::string> variables;  // their names, where the backend chooses their order
  std::function<std::optional<wbik_moveit::State>(const wbik_moveit::Query&)> solve;
};

Backend open_backend(int argc, char** argv);

// Writes JSON as Python reads it, with Infinity and NaN, whatever the process's locale.
#pragma once

#include <string>
#include <utility>
#include <vector>

namespace wbik_moveit::json {

std::string number(double value);
std::string string(const std::string& text);
std::string numbers(const std::vector<double>& values);
std::string strings(const std::vector<std::string>& texts);

// The items and the values are JSON already.
std::string array(const std::vector<std::string>& items);
using Members = std::vector<std::pair<std::string, std::string>>;
std::string object(const Members& members);

}  // namespace wbik_moveit::json

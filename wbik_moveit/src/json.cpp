#include "json.hpp"

#include <charconv>
#include <cmath>
#include <cstdio>

namespace wbik_moveit::json {
namespace {

template <class Item, class Write>
std::string join(const std::vector<Item>& items, Write write) {
  std::string text;
  for (const Item& item : items) text += (text.empty() ? "" : ",") + write(item);
  return text;
}

}  // namespace

std::string number(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value < 0 ? "-Infinity" : "Infinity";
  char digits[32];
  return {digits, std::to_chars(digits, digits + sizeof digits, value).ptr};
}

std::string string(const std::string& text) {
  std::string quoted = "\"";
  for (const unsigned char letter : text) {
    char code[8];
    std::snprintf(code, sizeof code, letter < ' ' || letter == '"' || letter == '\\' ? "\\u%04x" : "%c", letter);
    quoted += code;
  }
  return quoted + '"';
}

std::string numbers(const std::vector<double>& values) { return '[' + join(values, number) + ']'; }

std::string strings(const std::vector<std::string>& texts) { return '[' + join(texts, string) + ']'; }

std::string array(const std::vector<std::string>& items) {
  return '[' + join(items, [](const std::string& item) { return item; }) + ']';
}

std::string object(const Members& members) {
  return '{' + join(members, [](const auto& member) { return string(member.first) + ':' + member.second; }) + '}';
}

}  // namespace wbik_moveit::json

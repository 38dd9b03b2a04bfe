#include "base/settings.h"

#include <strings.h>

#include <array>
#include <cctype>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace gshim {
namespace {

bool is_one_of(const char* value, std::initializer_list<const char*> words) {
  for (const char* word : words) {
    if (strcasecmp(value, word) == 0) return true;
  }
  return false;
}

template <bool Settings::*Field>
bool parse_switch(const char* value, Settings& settings) {
  const bool on = is_one_of(value, {"on", "1", "true", "yes"});
  if (!on && !is_one_of(value, {"off", "0", "false", "no"})) return false;
  settings.*Field = on;
  return true;
}

bool parse_size(const char* value, Settings& settings) {
  if (isdigit(static_cast<unsigned char>(*value)) == 0) return false;
  char* unit = nullptr;
  uint64_t bytes = strtoull(value, &unit, 10);
  constexpr std::string_view kUnits = "KMGT";
  const size_t power = kUnits.find(static_cast<char>(toupper(static_cast<unsigned char>(*unit)))) + 1;
  if (!(power == 0 ? is_one_of(unit, {"", "B"}) : is_one_of(unit + 1, {"", "B", "iB"}))) return false;
  if (bytes > (uint64_t{1} << 60) >> (10 * power)) return false;
  bytes <<= 10 * power;
  if (bytes < 1 << 20) return false;
  settings.max_size = bytes;
  return true;
}

bool parse_output(const char* value, Settings& settings) {
  settings.output = value;
  return true;
}

struct Declaration {
  std::string_view name;
  bool (*parse)(const char* value, Settings& settings);
  const char* advice;
};

constexpr std::array<Declaration, 5> kDeclarations = {{
    {kOutputVariable, parse_output, ""},
    {"GSHIM_MAX_SIZE", parse_size, "is not a size of 1M or more, such as 500M or 2G; using 1G"},
    {"GSHIM_FROM_START", parse_switch<&Settings::from_start>, "is neither on nor off; using on"},
    {"GSHIM_TIMING", parse_switch<&Settings::timing>, "is neither on nor off; using on"},
    {"GSHIM_QUIET", parse_switch<&Settings::quiet>, "is neither on nor off; using off"},
}};

void apply(const char* assignment, Settings& settings) {
  const char* equals = strchr(assignment, '=');
  if (equals == nullptr || equals[1] == '\0') return;
  const std::string_view name(assignment, static_cast<size_t>(equals - assignment));
  if (name == kRunVariable) return;
  std::string known;
  for (const Declaration& declaration : kDeclarations) {
    known.append(" ").append(declaration.name);
    if (declaration.name != name) continue;
    if (!declaration.parse(equals + 1, settings)) {
      settings.complaints.push_back(std::string(assignment) + " " + declaration.advice);
    }
    return;
  }
  settings.complaints.push_back(std::string(name) + " is not a setting and is ignored; the settings are" + known);
}

}  // namespace

Settings parse_settings(const char* const* environment) {
  Settings settings;
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    if (strncmp(*environment, "GSHIM_", 6) == 0) apply(*environment, settings);
  }
  return settings;
}

}  // namespace gshim

// Every setting of the shim. docs/recording.md describes them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace gshim {

constexpr const char* kOutputVariable = "GSHIM_OUTPUT";
constexpr const char* kRunVariable = "GSHIM_RUN";
constexpr const char* kDefaultOutput = "log.bin";

struct Settings {
  std::string output;
  uint64_t max_size = uint64_t{1} << 30;
  bool from_start = true;
  bool timing = true;
  bool quiet = false;
  std::vector<std::string> complaints;  // one for each bad setting, which keeps its default
};

/// `environment` is a null-terminated array of NAME=value.
Settings parse_settings(const char* const* environment);

}  // namespace gshim

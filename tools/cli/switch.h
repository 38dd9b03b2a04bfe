#pragma once

#include <string>
#include <vector>

namespace gshim::cli {

struct Switched {
  size_t processes = 0;
  std::vector<std::string> silent;  // live logs whose processes have not answered
};

/// Asks the process of each log to record or to stop, and waits a little for those that are alive.
Switched switch_recording(const std::vector<std::string>& logs, bool record);

}  // namespace gshim::cli

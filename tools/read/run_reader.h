#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "read/events.h"

namespace gshim::read {

/// Reads the run that a log belongs to: that file, and those beside it that continue its name and
/// carry its run id. With `pids`, only those processes. Throws events::InputError.
void read_run(const std::string& path, const std::vector<uint32_t>& pids, events::Run& run, events::Sink& sink);

}  // namespace gshim::read

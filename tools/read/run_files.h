#pragma once

#include <string>
#include <vector>

#include "read/events.h"

namespace gshim::read {

/// Describes the run that a log belongs to: that file, and those beside it that continue its name and
/// carry its run id. `unreadable` gets a message for each that is left out. Throws events::InputError.
std::vector<events::Process> processes_of_run(const std::string& path, std::vector<std::string>& unreadable);

}  // namespace gshim::read

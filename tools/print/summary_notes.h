// The sentences around the summary's tables. All that they return is printable.
#pragma once

#include <string>
#include <vector>

#include "analyse/summary.h"
#include "print/style.h"

namespace gshim::print {

std::string command_of(const events::Process& process, const Style& style);

/// Command, wall time, and each GPU's use.
std::vector<std::string> head_lines(const analyse::Summary& summary, const Style& style);

/// What is missing or in doubt, and last the line on quality.
std::vector<std::string> closing_lines(const analyse::Summary& summary, const Style& style);

}  // namespace gshim::print

// nvprof's flags that gshim has no use for, or cannot honour.
#pragma once

#include <string>

#include "cli/command.h"

namespace gshim::cli {

/// Accepts, without listing them, those that change nothing here.
void add_idle_nvprof_flags(Command& command);

/// Throws UsageError, naming the tool to use, for one that events cannot serve. `next` is the word after it.
void check_nvprof_flag(const std::string& word, const std::string& next);

}  // namespace gshim::cli

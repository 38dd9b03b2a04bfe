#pragma once

#include <string>
#include <vector>

namespace gshim::cli {

/// What to say when a program made no CUDA call that gshim saw: that, and the likely reasons.
std::vector<std::string> reasons_for_silence(const std::string& program);

}  // namespace gshim::cli

#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace gshim::print {

/// Drops from a demangled name what tells least, until it fits: first the return type, parameters and
/// namespaces, then the template arguments that most kernels share. The result may still be too wide.
std::string shortened(std::string_view name, size_t width);

}  // namespace gshim::print

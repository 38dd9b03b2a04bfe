#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace gshim::print {

/// A name that is not mangled, or that would grow past all reason, comes back unchanged.
std::string demangled(const std::string& name);

/// Drops from a demangled name what tells least, until it fits: first the return type, parameters and
/// namespaces, then the template arguments that most kernels share. The result may still be too wide.
std::string shortened(std::string_view name, size_t width);

}  // namespace gshim::print

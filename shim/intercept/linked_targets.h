// The exported door: finds the function that the loader would have bound without the shim.
// That depends on the caller, since one process can hold several runtimes, even of one release.
#pragma once

#include <cstddef>

namespace gshim {

/// Looks in the global scope and among the dependencies of the library that holds `caller`.
/// May leave a dlerror.
void* definition_in_scope(const char* symbol, const void* caller);

/// Takes no lock after a library's first call of that stub. Null when nothing defines it.
void* linked_target(size_t stub, const void* caller);

}  // namespace gshim

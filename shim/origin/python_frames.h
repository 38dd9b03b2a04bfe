// The calling thread's Python stack, read without the GIL. A thread inside a C call cannot change its own frames,
// and they keep their code alive.
#pragma once

#include <string_view>

#include "log/items.h"

namespace gshim::python_frames {

/// Returns whether the program has a CPython that is known. Of another it says so.
bool prepare();

const Frame* capture();

/// Code from this file is logged under that name from now on. A notebook's cells have no other.
void rename_file(std::string_view file, std::string_view name);

}  // namespace gshim::python_frames

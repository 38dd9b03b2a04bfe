// The program's CPython, if it has one. The shim is built without Python's headers, and does not link it.
#pragma once

#include <dlfcn.h>

#include "base/loader.h"

namespace gshim::python {

struct Object;

inline void* symbol(const char* name) {
  void* found = libc_dlsym()(RTLD_DEFAULT, name);
  if (found == nullptr) forget_dlerror();
  return found;
}

/// Returns whether the interpreter has it.
template <class Function>
bool bind(Function*& function, const char* name) {
  function = reinterpret_cast<Function*>(symbol(name));
  return function != nullptr;
}

}  // namespace gshim::python

// A preloaded allocator that finds the real one by dlsym, and cannot serve a request meanwhile.
#include <dlfcn.h>

#include <cstdlib>

namespace {

template <class Function>
Function* next(Function*& cache, const char* name) {
  static bool looking = false;
  if (cache != nullptr) return cache;
  if (looking) abort();
  looking = true;
  cache = reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
  looking = false;
  return cache;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" void* malloc(size_t size) noexcept {
  static void* (*real)(size_t);
  return next(real, "malloc")(size);
}

extern "C" void* calloc(size_t count, size_t size) noexcept {
  static void* (*real)(size_t, size_t);
  return next(real, "calloc")(count, size);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

#include "base/driver.h"

#include <atomic>
#include <new>

#include "base/loader.h"

namespace gshim {
namespace {

template <class... Arguments>
CUresult absent(Arguments... /*unused*/) {
  return CUDA_ERROR_NOT_SUPPORTED;
}

#define GSHIM_ABSENT(member, name, parameters) absent,
constexpr Driver kNoDriver = {GSHIM_DRIVER_CALLS(GSHIM_ABSENT)};

std::atomic<const Driver*> g_driver{nullptr};

// Takes no lock: the caller may hold the loader's. Threads that race load a copy each.
const Driver* load() {
  void* library = driver_library();
  auto* loaded = library != nullptr ? new (std::nothrow) Driver(kNoDriver) : nullptr;
  if (loaded != nullptr) {
#define GSHIM_LOAD(member, name, parameters) \
  if (void* found = libc_dlsym()(library, name)) loaded->member = reinterpret_cast<decltype(loaded->member)>(found);
    GSHIM_DRIVER_CALLS(GSHIM_LOAD)
    g_driver.store(loaded, std::memory_order_release);
  }
  forget_dlerror();
  return loaded != nullptr ? loaded : &kNoDriver;
}

}  // namespace

const Driver& driver() {
  const Driver* loaded = g_driver.load(std::memory_order_acquire);
  return *(loaded != nullptr ? loaded : load());
}

}  // namespace gshim

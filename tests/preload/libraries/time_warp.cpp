// Lets a program skip the monotonic clock forward, for all its libraries at once.
#include <dlfcn.h>

#include <atomic>
#include <ctime>

namespace {
std::atomic<time_t> g_skipped{0};
}

extern "C" void skip_seconds(int seconds) { g_skipped += seconds; }

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  static const auto next = reinterpret_cast<int (*)(clockid_t, timespec*)>(dlsym(RTLD_NEXT, "clock_gettime"));
  const int result = next(clock, time);
  if (clock == CLOCK_MONOTONIC) time->tv_sec += g_skipped;
  return result;
}

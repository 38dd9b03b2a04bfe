// The shim's own threads, and bounded waits for them.
#pragma once

#include <atomic>
#include <cstdint>

#include "base/clock.h"

namespace gshim {

/// Starts a detached thread with every signal blocked, so that the program's signals stay its own.
bool start_background_thread(const char* name, void (*body)());

/// Lets one thread sleep until another rings. Safe in signal handlers, and no cancellation point.
class Doorbell {
 public:
  void ring();
  void sleep(uint64_t at_most_ns);

 private:
  std::atomic<uint32_t> rung_{0};
};

template <class Condition>
bool wait_until(uint64_t at_most_ns, Condition done) {
  const uint64_t deadline = now() + at_most_ns;
  while (!done()) {
    if (now() > deadline) return false;
    Doorbell().sleep(100 * kMicrosecond);
  }
  return true;
}

}  // namespace gshim

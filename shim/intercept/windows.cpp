#include "intercept/windows.h"

#include "base/clock.h"
#include "intercept/ranges.h"
#include "intercept/thread_state.h"
#include "log/run.h"

namespace gshim::windows {

std::atomic<bool> g_open{false};

namespace {

bool g_open_at_start;
uint64_t g_duration;
uint64_t g_delay_ends;  // 0 when none is running
std::atomic<uint64_t> g_opened_at{0};

void keep_time() {
  if (g_delay_ends != 0 && now() >= g_delay_ends) {
    g_delay_ends = 0;
    set(true);
  }
  if (g_duration != 0 && g_open && now() >= g_opened_at + g_duration) set(false);
}

void ask(bool open) {
  g_delay_ends = 0;
  set(open);
}

}  // namespace

void configure(const Settings& settings) {
  const uint64_t passed = time_since_run_start();
  if (passed < settings.delay_ns) g_delay_ends = now() + settings.delay_ns - passed;
  g_open = g_open_at_start = settings.delay_ns != 0 ? g_delay_ends == 0 : settings.from_start;
  g_duration = settings.duration_ns;
}

// A duration counts from CUDA's start at the earliest, or a slow import would use it up.
WindowKeeper keeper() {
  g_opened_at = now();
  return {g_open_at_start, keep_time, ask};
}

void set(bool open) {
  if (open && !g_open) g_opened_at = now();
  if (g_open.exchange(open) == open) return;
  if (ThreadState* thread = ThreadState::current()) thread->channel.ring.push(WindowItem{open, now()});
  if (open) restate_open_ranges();
}

void restate_open_ranges() {
  ++g_restate_generation;
  ranges::log_waiting_starts();
}

}  // namespace gshim::windows

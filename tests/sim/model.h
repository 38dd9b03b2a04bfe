// How long things take. These are assumptions, not measurements.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sim {

constexpr uint64_t kSecond = 1'000'000'000;
constexpr uint64_t kNever = uint64_t{1} << 62;

/// In ns. Chosen by SIM_PROFILE.
struct Profile {
  std::string_view name;
  uint64_t launch;      // host time
  uint64_t record;      // host time
  uint64_t query;       // host time
  uint64_t latency;     // from a call to the GPU
  uint64_t empty_pair;  // between two events
  uint64_t excess;      // of a queued pair over its kernel
  uint64_t tick;
  double drift;
};

const Profile& profile();
const char* setting(const char* name);

uint64_t now();
uint64_t jittered(uint64_t duration);
uint64_t host_cost_of(std::string_view call);

/// What the GPU's drifting, stepping clock shows at a host time.
uint64_t device_clock(uint64_t host_time);

/// A name can fix it: NAME_takes_250us, NAME_never_ends. One with SIM_SLOW in it takes 5 ms.
uint64_t kernel_duration(const std::string& name, uint64_t threads);

uint64_t transfer_duration(uint64_t bytes, bool crosses_bus);

}  // namespace sim

// The doctor's own CUDA program. It runs in a child process, under the shim, and needs only the driver.
#pragma once

#include <array>
#include <cstdint>
#include <ostream>

namespace gshim::doctor {

/// Kernels spin for these many ns, by the GPU's own timer. The first length is the one that calibrates.
constexpr std::array<uint64_t, 7> kLengths = {50'000, 1000, 2000, 5000, 10'000, 100'000, 1'000'000};

constexpr int kCostLaunches = 1000;

/// Prints a line for each fact:
///   driver VERSION DEVICES
///   device MAJOR MINOR NAME
///   kernel PHASE ASKED_NS OWN_NS     for each launch, in order; PHASE is queued, idle or other
///   cost NS                          of a launch call
///   error TEXT
/// Returns the exit status.
int run_probe(int device, std::ostream& out);

}  // namespace gshim::doctor

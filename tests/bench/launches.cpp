// Prints the median ns per step of one kind of step. Usage: bench-launches KIND
// It works in bursts with pauses between, so that the shim's buffers never fill: a launch that is
// dropped or untimed is cheaper, and would flatter the figure.
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <functional>
#include <thread>
#include <vector>

#include "support/gpu.h"

namespace {

constexpr int kBursts = 60;
constexpr int kStepsPerBurst = 1000;

std::function<void()> step_of(const std::string& kind) {
  use_device();
  CUfunction kernel = kernel_named("work");
  CUstream stream = new_stream();
  if (kind == "launch") return [=] { launch(kernel, stream); };
  if (kind == "range") {
    return [] {
      nvtxRangePushA("aten::addmm, seq = 1234, op_id = 56789");
      nvtxRangePop();
    };
  }
  EXPECT(kind == "by-hand");
  std::array<CUevent, 2> events{};
  for (CUevent& event : events) CHECKED(cuEventCreate(&event, CU_EVENT_DEFAULT));
  return [=] {
    CHECKED(cuEventRecord(events[0], stream));
    launch(kernel, stream);
    CHECKED(cuEventRecord(events[1], stream));
  };
}

double median_ns(const std::string& kind) {
  const std::function<void()> step = step_of(kind);
  std::vector<double> bursts;
  for (int burst = 0; burst < kBursts; ++burst) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    const auto start = std::chrono::steady_clock::now();
    for (int done = 0; done < kStepsPerBurst; ++done) step();
    bursts.push_back(std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count());
  }
  CHECKED(cuCtxSynchronize());
  std::sort(bursts.begin(), bursts.end());
  return bursts[bursts.size() / 2] / kStepsPerBurst;
}

}  // namespace

int main(int count, char** arguments) {
  EXPECT(count == 2);
  printf("%.1f\n", median_ns(arguments[1]));
}

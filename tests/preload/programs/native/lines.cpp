// A program whose lines the tests of native stacks look for, by the comments on them.
#include <stdexcept>

#include "support/gpu.h"

namespace {

__attribute__((always_inline)) inline void train(CUfunction kernel) {
  CHECKED(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));  // launches
}

__attribute__((noinline)) void epoch(CUfunction kernel) {
  for (int step = 0; step < 3; ++step) train(kernel);  // inlines
  CHECKED(cuCtxSynchronize());                         // waits
  throw std::runtime_error("exceptions still work");
}

}  // namespace

int main() try {
  use_device();
  epoch(kernel_named("work_takes_2000us"));
} catch (const std::exception& error) {
  puts(error.what());
}

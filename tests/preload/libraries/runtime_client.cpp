// A plugin that is linked to one runtime, or has one inside it.
#include "support/gpu.h"

struct Size {
  unsigned x, y, z;
};

using Launch = int(CUfunction, Size, Size, void**, size_t, CUstream);
extern "C" Launch cudaLaunchKernel;
extern "C" Launch __cudaLaunchKernel;  // NOLINT(bugprone-reserved-identifier)
extern "C" int cudaDeviceSynchronize();

extern "C" __attribute__((visibility("default"))) void run() {
  CUfunction kernel = kernel_named("from_" RUNTIME_NAME);
  CHECKED(cudaLaunchKernel(kernel, {1, 2, 3}, {4, 5, 6}, nullptr, 7, new_stream()));
  CHECKED(__cudaLaunchKernel(kernel, {1, 2, 3}, {4, 5, 6}, nullptr, 7, nullptr));
  CHECKED(cudaDeviceSynchronize());
}

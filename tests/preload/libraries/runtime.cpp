// Stands in for a shared CUDA runtime, and reaches the driver as they do.
#include <dlfcn.h>

#include <cstdint>
#include <cstdio>

#include "support/gpu.h"

struct Size {
  unsigned x, y, z;
};

namespace {

template <class Function>
Function* from_driver(const char* name, int version) {
  using Resolver = CUresult (*)(const char*, void**, int, uint64_t, void*);
  static auto resolver = reinterpret_cast<Resolver>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2"));
  void* answer = nullptr;
  CHECKED(resolver(name, &answer, version, 0, nullptr));
  return reinterpret_cast<Function*>(answer);
}

int launch_here(CUfunction kernel, Size grid, Size block, size_t shared, CUstream stream) {
  printf("runtime %s\n", RUNTIME_NAME);
  return from_driver<decltype(cuLaunchKernel)>("cuLaunchKernel", 4000)(kernel, grid.x, grid.y, grid.z, block.x, block.y,
                                                                       block.z, static_cast<unsigned>(shared), stream,
                                                                       nullptr, nullptr);
}

}  // namespace

extern "C" {

int cudaLaunchKernel(CUfunction kernel, Size grid, Size block, void** /*arguments*/, size_t shared, CUstream stream) {
  return launch_here(kernel, grid, block, shared, stream);
}

// NOLINTNEXTLINE(bugprone-reserved-identifier)
int __cudaLaunchKernel(CUfunction kernel, Size grid, Size block, void** /*arguments*/, size_t shared, CUstream stream) {
  return launch_here(kernel, grid, block, shared, stream);
}

int cudaDeviceSynchronize() { return from_driver<CUresult()>("cuCtxSynchronize", 2000)(); }
}

// A libcuda.so.1 that passes launches to the library behind it by dlsym, as on WSL2. Its other
// calls are found in that library, which it is linked to.
#include <cuda.h>
#include <dlfcn.h>

#include <cstdio>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                                   unsigned bz, unsigned shared, CUstream stream, void** params, void** extra) {
  static auto* inner =
      reinterpret_cast<decltype(&cuLaunchKernel)>(dlsym(dlopen("libinner.so", RTLD_NOW), "cuLaunchKernel"));
  puts("forwarded");
  return inner(function, gx, gy, gz, bx, by, bz, shared, stream, params, extra);
}

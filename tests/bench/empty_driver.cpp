// A driver whose calls do nothing. The simulator's one lock would hide the shim's own time on two threads.
#include <atomic>
#include <cstdint>

namespace {

int give_handle(uintptr_t* handle) {
  static std::atomic<uintptr_t> last{4096};
  *handle = last += 64;
  return 0;
}

int give_context(uintptr_t* context) {
  *context = 4096;
  return 0;
}

}  // namespace

#define SUCCEEDS(name) \
  int name() { return 0; }

extern "C" {
SUCCEEDS(cuInit)
SUCCEEDS(cuCtxSetCurrent)
SUCCEEDS(cuCtxPushCurrent_v2)
SUCCEEDS(cuCtxPopCurrent_v2)
SUCCEEDS(cuCtxGetDevice)
SUCCEEDS(cuCtxSynchronize)
SUCCEEDS(cuEventRecord)
SUCCEEDS(cuEventQuery)
SUCCEEDS(cuEventElapsedTime)
SUCCEEDS(cuEventElapsedTime_v2)
SUCCEEDS(cuLaunchKernel)
int cuDevicePrimaryCtxRetain(uintptr_t* context) { return give_context(context); }
int cuStreamGetCtx(uintptr_t /*stream*/, uintptr_t* context) { return give_context(context); }
int cuModuleLoadData(uintptr_t* module) { return give_handle(module); }
int cuModuleGetFunction(uintptr_t* function) { return give_handle(function); }
int cuStreamCreate(uintptr_t* stream) { return give_handle(stream); }
int cuEventCreate(uintptr_t* event) { return give_handle(event); }
}

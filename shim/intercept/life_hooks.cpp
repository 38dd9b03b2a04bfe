#include "intercept/life_hooks.h"

#include "base/driver.h"
#include "intercept/memory_hooks.h"
#include "intercept/windows.h"
#include "origin/kernels.h"
#include "timing/teardown.h"

namespace gshim::observers {
namespace {

struct PrimaryUse {
  std::atomic<int> references{0};
  std::atomic<uint32_t> retains_begun{0};
  std::atomic<uint32_t> retains_done{0};
};

PrimaryUse& primary_use(CUdevice device) {
  static std::array<PrimaryUse, 256> uses;
  return uses[static_cast<size_t>(device) % uses.size()];
}

// Where it is not sure that a context lives on, the shim forgets it: that only leaks its events.
void tear_down(Call& call, const Teardown& teardown, bool is_sure = true) {
  teardown.wait_for_work();
  teardown.begin();
  call.forward();
  if (is_sure) log_end_of_contexts(call, teardown);
  teardown.end(true);
  kernels::suspect_reuse();
}

}  // namespace

void create_context(Call& call, const CUcontext* context) {
  if (call.forward()) note_context_origin(*context, true);
}

void destroy_context(Call& call, CUcontext context) {
  if (context == nullptr) {
    call.forward();
    return;
  }
  tear_down(call, Teardown::of_context(context));
}

// It also releases a primary context, and its handle is not the one that its streams report.
void destroy_green_context(Call& call) { tear_down(call, Teardown::of_all_contexts(), false); }

void retain_primary(Call& call, CUcontext* context, CUdevice device) {
  PrimaryUse& use = primary_use(device);
  ++use.retains_begun;
  if (call.forward()) {
    ++use.references;
    note_context_origin(*context, false);
  }
  ++use.retains_done;
}

// Only the last release destroys the context, and runtimes may hold references that no hook saw.
void release_primary(Call& call, CUdevice device) {
  PrimaryUse& use = primary_use(device);
  const Teardown teardown = Teardown::of_primary_context(device);
  const bool maybe_last = --use.references <= 0;
  if (maybe_last) teardown.wait_for_work();
  teardown.begin();
  const uint32_t retains = use.retains_done;
  if (!call.forward()) ++use.references;
  unsigned flags = 0;
  int active = 0;
  driver().primary_context_state(device, &flags, &active);
  // A retain on another thread may have begun the next life of the context already.
  const bool destroyed = active == 0 || (maybe_last && use.retains_begun != retains);
  if (active == 0) log_end_of_contexts(call, teardown);
  teardown.end(destroyed);
  if (destroyed) kernels::suspect_reuse();
}

void reset_primary(Call& call, CUdevice device) { tear_down(call, Teardown::of_primary_context(device)); }

void destroy_stream(Call& call, CUstream stream) {
  forget_stream(stream);
  call.forward();
}

void get_function(Call& call, const CUfunction* function, CUmodule /*module*/, const char* name) {
  if (call.forward()) kernels::name_handle(*function, kernels::HandleKind::Function, name);
}

void get_kernel(Call& call, const CUfunction* kernel, void* /*library*/, const char* name) {
  if (call.forward()) kernels::name_handle(*kernel, kernels::HandleKind::LibraryKernel, name);
}

void get_kernel_function(Call& call, const CUfunction* function, CUfunction kernel) {
  if (call.forward()) kernels::name_handle(*function, kernels::HandleKind::Function, kernels::name_of(kernel));
}

void unload(Call& call) {
  if (call.forward()) kernels::suspect_reuse();
}

void start_profiler(Call& call) {
  call.needs_row = false;
  if (call.forward()) windows::set(true);
}

void stop_profiler(Call& call) {
  call.needs_row = false;
  if (call.forward()) windows::set(false);
}

}  // namespace gshim::observers

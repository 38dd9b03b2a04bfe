#pragma once

#include <cuda.h>

#include "timing/contexts.h"

namespace gshim {

/// Guards a call that may destroy contexts, after which using their events is undefined.
///
/// `begin` bars the poller and new events from those contexts.
/// The poller sets `poller_inside` and then reads `bars`; `begin` raises `bars` and then
/// reads `poller_inside`; both in sequential order, so one sees the other. Every wait is bounded,
/// since a kernel may never end.
class Teardown {
 public:
  static Teardown of_context(CUcontext handle) { return {handle, kAnyDevice}; }
  static Teardown of_primary_context(CUdevice device) { return {nullptr, device}; }
  static Teardown of_all_contexts() { return {nullptr, kAnyDevice}; }

  /// Gives work in flight a short time to finish. Safe in a signal handler.
  void wait_for_work() const;

  void begin() const;
  void end(bool destroyed) const;

  template <class Visit>
  void for_each(Visit visit) const {
    for (Context* context = first_; context != nullptr; context = context->next) {
      const bool on_device = device_ == kAnyDevice || (context->info.device == device_ && context->maybe_primary);
      if (!context->dead && on_device && (handle_ == nullptr || context->handle == handle_)) visit(*context);
    }
  }

 private:
  static constexpr CUdevice kAnyDevice = -1;

  Teardown(CUcontext handle, CUdevice device) : first_(g_contexts.first()), handle_(handle), device_(device) {}

  Context* first_;  // contexts listed later began after the call
  CUcontext handle_;
  CUdevice device_;
};

}  // namespace gshim

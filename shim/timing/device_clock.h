#pragma once

#include <cuda.h>

#include <array>
#include <cstdint>
#include <string>

#include "log/ring.h"
#include "timing/contexts.h"

namespace gshim {

/// The driver's float milliseconds, as ns.
CUresult elapsed_ns(CUevent from, CUevent to, int64_t& nanoseconds);

/// One context's clock. It counts from the first anchor: an event on a private stream, logged with
/// the host times around it. Anchors are renewed each second, because floats lose precision and
/// clocks drift. It also measures the floor. Only the poller uses it, with the context current.
class DeviceClock {
 public:
  DeviceClock(const Context& context, const std::string& calibration_folder)
      : context_(context), calibration_folder_(calibration_folder) {}

  /// Renews the anchor when it is due. Waits only briefly.
  void maintain(Ring& ring);

  /// Where a finished event lies on this clock. False until the first anchor has finished.
  bool place(CUevent event, int64_t& device_ns) const;

 private:
  static constexpr size_t kFloorPairs = 16;

  bool set_up();
  bool record_candidate();
  bool candidate_finished(uint64_t patience);
  void measure_floor();
  void accept_candidate(Ring& ring);

  const Context& context_;
  const std::string& calibration_folder_;
  CUstream stream_ = nullptr;
  bool broken_ = false;
  std::array<CUevent, 2 * kFloorPairs> floor_events_{};
  CUevent anchor_event_ = nullptr;
  CUevent candidate_event_ = nullptr;
  bool anchored_ = false;
  bool candidate_pending_ = false;
  uint64_t candidate_before_ = 0;
  uint64_t candidate_recorded_ = 0;
  uint64_t candidate_after_ = 0;
  uint64_t narrowest_ = UINT64_MAX;
  uint64_t first_anchor_at_ = 0;
  format::Anchor anchor_{};
};

}  // namespace gshim

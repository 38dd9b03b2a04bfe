#include "timing/device_clock.h"

#include <algorithm>
#include <utility>

#include "base/clock.h"
#include "base/driver.h"

namespace gshim {
namespace {

constexpr uint64_t kAnchorPeriod = kSecond;
constexpr uint64_t kSpinPatience = 500 * kMicrosecond;
constexpr uint64_t kTightBracket = 30 * kMicrosecond;
constexpr int kAttempts = 3;

template <class Array>
uint64_t median(Array values) {
  std::nth_element(values.begin(), values.begin() + values.size() / 2, values.end());
  return static_cast<uint64_t>(values[values.size() / 2]);
}

}  // namespace

CUresult elapsed_ns(CUevent from, CUevent to, int64_t& nanoseconds) {
  float milliseconds = 0;
  const CUresult result = driver().elapsed_time(&milliseconds, from, to);
  nanoseconds = static_cast<int64_t>(static_cast<double>(milliseconds) * 1e6 + (milliseconds < 0 ? -0.5 : 0.5));
  return result;
}

// Each step checks the context first, so that a teardown waits for one driver call at most.
bool DeviceClock::set_up() {
  const auto create = [&](CUevent& event) {
    return context_.usable() && (event != nullptr || driver().create_event(&event, CU_EVENT_DEFAULT) == CUDA_SUCCESS);
  };
  if (!std::all_of(floor_events_.begin(), floor_events_.end(), create) || !create(anchor_event_) ||
      !create(candidate_event_) || driver().create_stream(&stream_, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS) {
    return false;
  }
  std::array<uint64_t, 2 * kFloorPairs> costs{};
  for (size_t at = 0; at < costs.size() && context_.usable(); ++at) {
    const uint64_t before = now();
    driver().record_event(floor_events_[at], stream_);
    costs[at] = now() - before;
  }
  anchor_.context = context_.info.id;
  anchor_.record_ns = median(costs);
  return true;
}

void DeviceClock::measure_floor() {
  std::array<int64_t, kFloorPairs> floors{};
  for (size_t at = 0; at < floors.size(); ++at) {
    if (!context_.usable() ||
        elapsed_ns(floor_events_[2 * at], floor_events_[2 * at + 1], floors[at]) != CUDA_SUCCESS) {
      return;
    }
  }
  anchor_.empty_pair_ns = median(floors);
}

bool DeviceClock::record_candidate() {
  candidate_before_ = now();
  candidate_pending_ = context_.usable() && driver().record_event(candidate_event_, stream_) == CUDA_SUCCESS;
  return candidate_pending_;
}

bool DeviceClock::candidate_finished(uint64_t patience) {
  const uint64_t deadline = now() + patience;
  do {
    candidate_pending_ = !context_.usable() || driver().query_event(candidate_event_) != CUDA_SUCCESS;
    candidate_after_ = now();
  } while (candidate_pending_ && candidate_after_ < deadline);
  return !candidate_pending_;
}

void DeviceClock::accept_candidate(Ring& ring) {
  int64_t since_anchor = 0;
  if (anchored_ && elapsed_ns(anchor_event_, candidate_event_, since_anchor) != CUDA_SUCCESS) return;
  if (anchor_.empty_pair_ns == 0) measure_floor();
  std::swap(anchor_event_, candidate_event_);
  anchored_ = true;
  anchor_.device_ns += since_anchor;
  anchor_.host_before = candidate_before_;
  anchor_.host_after = candidate_after_;
  ring.push(AnchorItem{anchor_});
}

void DeviceClock::maintain(Ring& ring) {
  if (broken_) return;
  if (stream_ == nullptr && !set_up()) {
    broken_ = context_.usable();
    return;
  }
  if (candidate_pending_) {
    // It is late, which its host times show. It still keeps the floats precise.
    if (candidate_finished(0)) accept_candidate(ring);
    return;
  }
  if (anchored_ && now() < anchor_.host_before + kAnchorPeriod) return;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    if (!record_candidate() || !candidate_finished(kSpinPatience)) return;
    if (candidate_after_ - candidate_before_ <= kTightBracket) break;
  }
  accept_candidate(ring);
}

bool DeviceClock::place(CUevent event, int64_t& device_ns) const {
  if (!anchored_ || elapsed_ns(anchor_event_, event, device_ns) != CUDA_SUCCESS) return false;
  device_ns += anchor_.device_ns;
  return true;
}

}  // namespace gshim

// The thread that reads finished events. No other thread waits on the driver for the shim.
#pragma once

#include <cstdint>

namespace gshim {

bool start_poller();

/// Has the poller make a whole pass that begins after this call, and returns that pass's number.
/// Returns 0 if it is not running or has not done so by `deadline`: it may be stuck in the driver.
uint64_t poll_now(uint64_t deadline);

}  // namespace gshim

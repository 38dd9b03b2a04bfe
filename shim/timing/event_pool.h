// Pairs of events, one for each ticket. A context's pool grows to the number of operations that
// are in flight or waiting to be logged, and from then on taking a pair is one atomic operation.
#pragma once

#include <cuda.h>

#include <array>
#include <cstdint>

#include "log/tickets.h"
#include "timing/contexts.h"

namespace gshim {

struct EventPair {
  CUevent start;
  CUevent stop;
  Context* context;
  uint32_t stream;
};

inline std::array<EventPair, kMaxTickets> g_event_pairs;

/// Recorded around their work, for the poller.
inline IndexStack g_submitted_tickets;

/// Returns 0 when no events are left.
uint32_t take_ticket(Context& context);

void return_ticket(uint32_t ticket);

/// Frees a dead context's idle tickets for other contexts. Their events went with it.
void reclaim_tickets(Context& context);

}  // namespace gshim

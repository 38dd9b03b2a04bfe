#include "timing/event_pool.h"

#include "base/driver.h"

namespace gshim {
namespace {

// So that one stuck context leaves tickets for the others.
constexpr uint32_t kMaxTicketsPerContext = kMaxTickets / 2;

IndexStack g_blank_tickets;
std::atomic<uint32_t> g_tickets_made{0};

uint32_t take_blank_ticket() {
  if (const uint32_t ticket = g_blank_tickets.pop(g_ticket_links.data())) return ticket;
  uint32_t made = g_tickets_made;
  do {
    if (made == kMaxTickets - 1) return 0;
  } while (!g_tickets_made.compare_exchange_weak(made, made + 1));
  return made + 1;
}

bool create_events(Context& context, EventPair& pair) {
  const ContextScope scope(context.handle);
  return scope.result() == CUDA_SUCCESS && driver().create_event(&pair.start, CU_EVENT_DEFAULT) == CUDA_SUCCESS &&
         driver().create_event(&pair.stop, CU_EVENT_DEFAULT) == CUDA_SUCCESS;
}

}  // namespace

uint32_t take_ticket(Context& context) {
  if (const uint32_t ticket = context.free_tickets.pop(g_ticket_links.data())) return ticket;
  const uint32_t ticket = context.tickets_held < kMaxTicketsPerContext ? take_blank_ticket() : 0;
  if (ticket == 0) return 0;
  if (!create_events(context, g_event_pairs[ticket])) {
    g_blank_tickets.push(g_ticket_links.data(), ticket);
    return 0;
  }
  ++context.tickets_held;
  g_event_pairs[ticket].context = &context;
  g_tickets[ticket].pool = &context.free_tickets;
  return ticket;
}

void return_ticket(uint32_t ticket) { g_tickets[ticket].pool->push(g_ticket_links.data(), ticket); }

void reclaim_tickets(Context& context) {
  while (const uint32_t ticket = context.free_tickets.pop(g_ticket_links.data())) {
    g_blank_tickets.push(g_ticket_links.data(), ticket);
    --context.tickets_held;
  }
}

}  // namespace gshim

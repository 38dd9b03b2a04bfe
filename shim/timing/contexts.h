// The contexts and streams that work was launched in.
#pragma once

#include <cuda.h>

#include <array>
#include <atomic>
#include <cstdint>

#include "base/growing_list.h"
#include "base/index_stack.h"
#include "log/items.h"

namespace gshim {

/// One life of a context: the driver gives the same handle to the next. Never freed.
struct Context {
  ContextInfo info{};
  CUcontext handle = nullptr;
  uint32_t legacy_stream = 0;
  bool maybe_primary = true;

  IndexStack free_tickets;
  std::atomic<uint32_t> tickets_held{0};  // free or in use

  // See timing/teardown.h.
  std::atomic<uint32_t> bars{0};
  std::atomic<bool> dead{false};
  std::atomic<bool> poller_inside{false};
  std::atomic<uint64_t> busy_in_pass{0};  // the last poll after which work was still pending

  Context* next = nullptr;

  bool usable() const { return bars == 0 && !dead; }
};

inline GrowingList<Context> g_contexts;

struct Stream {
  Context* context;  // null when the driver does not know the stream
  uint32_t id;
};

/// The ids of one thread's per-thread default streams, by context.
using PerThreadStreams = std::array<Stream, 16>;

/// `handle` is never 0: the caller has chosen CU_STREAM_LEGACY or CU_STREAM_PER_THREAD.
Stream find_stream(CUstream handle, PerThreadStreams& per_thread);

void forget_stream(CUstream handle);

/// A context that the program created outlives a reset of the device's primary one.
void note_context_origin(CUcontext handle, bool created_by_program);

}  // namespace gshim

#include "log/ring.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>

#include "base/index_stack.h"

namespace gshim {
namespace {

constexpr uint32_t kMaxChunks = 4096;
constexpr size_t kPoolBytes = kMaxChunks * Ring::kChunkBytes;

// Only address space until used. The free chunks form a stack, so a run touches few of them.
std::atomic<char*> g_memory{nullptr};
std::array<IndexStack::Link, kMaxChunks> g_links;
IndexStack g_free;
std::atomic<uint32_t> g_made{0};
std::atomic<uint32_t> g_rings{0};

char* chunk_memory(uint32_t chunk) { return g_memory.load(std::memory_order_acquire) + chunk * Ring::kChunkBytes; }

bool map_pool() {
  if (g_memory.load(std::memory_order_acquire) != nullptr) return true;
  void* memory = mmap(nullptr, kPoolBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return false;
  char* none = nullptr;
  if (!g_memory.compare_exchange_strong(none, static_cast<char*>(memory))) munmap(memory, kPoolBytes);
  return true;
}

uint32_t take_chunk() {
  if (const uint32_t chunk = g_free.pop(g_links.data())) return chunk;
  if (!map_pool()) return 0;
  uint32_t made = g_made;
  do {
    if (made >= std::min(Ring::kSharedChunks + g_rings, kMaxChunks - 1)) return 0;
  } while (!g_made.compare_exchange_weak(made, made + 1));
  return made + 1;
}

}  // namespace

bool Ring::extend(size_t bytes) {
  constexpr size_t kRoom = kChunkBytes - sizeof(Header);  // the end mark always fits
  const uint32_t chunk = bytes <= kRoom ? take_chunk() : 0;
  if (chunk == 0) return false;
  if (tail_ != nullptr) {
    new (tail_) Header{0, 0, 0, static_cast<uint16_t>(chunk)};
  } else {
    first_chunk_ = chunk;
    ++g_rings;
  }
  tail_ = chunk_memory(chunk);
  room_ = kRoom;
  return true;
}

void Ring::advance() {
  const uint32_t next = head_ != nullptr ? at_head().next_chunk : first_chunk_;
  if (head_ != nullptr) g_free.push(g_links.data(), head_chunk_);
  head_chunk_ = next;
  head_ = chunk_memory(next);
}

}  // namespace gshim

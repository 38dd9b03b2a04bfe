#pragma once

namespace gshim {

/// Takes a cache line from the core that last had it. Unless told the processor, compilers for x86-64 ask only to read.
inline void prefetch_to_write(const void* address) {
#if defined(__x86_64__)
  asm("prefetchw (%0)" : : "r"(address));
#else
  __builtin_prefetch(address, 1);
#endif
}

}  // namespace gshim

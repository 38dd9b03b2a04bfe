// The two doors at which a program asks for a driver function by name: dlsym and cuGetProcAddress.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "intercept/hooks.h"

namespace gshim {

/// What each stub of those doors calls. Set before the stub is handed out.
inline std::array<std::atomic<void*>, kDriverStubCount> g_lookup_targets;

bool needs_hooked_lookup(const void* handle, const char* symbol);

/// Stands in for dlsym, and is entered by a jump, so its return address is the program's.
void* look_up_hooked(void* handle, const char* symbol);

/// Returns what to hand out in place of the resolver's answer.
void* substitute_resolved(const char* name, void* answer, int version, uint64_t flags);

}  // namespace gshim

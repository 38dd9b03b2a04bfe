#pragma once

#include <cstdint>

namespace gshim {

/// Every bit of the result depends on every bit of `value`.
inline uint64_t mixed(uint64_t value) {
  value = (value ^ value >> 32) * 0xD6E8FEB86659FD93;
  value = (value ^ value >> 32) * 0xD6E8FEB86659FD93;
  return value ^ value >> 32;
}

/// Adds a word to a running hash, in one multiplication.
inline uint64_t folded(uint64_t hash, uint64_t word) {
  const __uint128_t product = __uint128_t{hash ^ word ^ 0x2D358DCCAA6C78A5} * 0x9E3779B97F4A7C15;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

}  // namespace gshim

// Turns the records of format.h into bytes.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include "log/format.h"

namespace gshim::wire {

/// CRC-32, as in zlib.
uint32_t checksum(const void* data, size_t bytes);

/// Sets the `checksum` that ends each of the format's fixed headers.
template <class Header>
void seal(Header& header) {
  header.checksum = checksum(&header, sizeof(header) - sizeof(header.checksum));
}

inline void put_varint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

template <class Field>
void put_field(std::string& out, Field field) {
  if constexpr (std::is_same_v<Field, std::string_view>) {
    put_varint(out, field.size());
    out.append(field);
  } else if constexpr (std::is_signed_v<Field>) {
    const auto value = static_cast<int64_t>(field);
    put_varint(out, static_cast<uint64_t>(value) << 1 ^ static_cast<uint64_t>(value >> 63));
  } else {
    put_varint(out, static_cast<uint64_t>(field));
  }
}

template <class Record>
void put_record(std::string& out, Record record) {
  out.push_back(static_cast<char>(Record::kTag));
  const size_t body = out.size();
  record.fields([&](auto... fields) { (put_field(out, fields), ...); });
  if constexpr (Record::kTag >= format::kFirstSizedTag) {
    std::string length;
    put_varint(length, out.size() - body);
    out.insert(body, length);
  }
}

}  // namespace gshim::wire

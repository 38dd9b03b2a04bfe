// Times and sizes with nvprof's digits.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace gshim::print {

enum class Unit { Nanoseconds, Microseconds, Milliseconds, Seconds };

/// The largest unit in which the time is at least 1.
Unit unit_for(uint64_t ns);
std::string_view suffix(Unit unit);

/// With its own unit: 2.8130us.
std::string time_text(uint64_t ns);

/// Under a unit row: 2.813000.
std::string time_text(uint64_t ns, Unit unit);
std::string time_csv(uint64_t ns, Unit unit);

/// 0 for B, 1 for KB (1024 B), 2 for MB and 3 for GB: the smallest in which the size is under 1000.
int size_unit_for(double bytes);
std::string_view size_suffix(int unit);

/// With its own unit, in a cell of `width`: 2.0000KB, or 10.851GB/s.
std::string size_text(uint64_t bytes, size_t width = SIZE_MAX);
std::string rate_text(double bytes_per_second, size_t width = SIZE_MAX);

/// Under a unit row. A size is `whole`, and a rate is not.
std::string size_in_unit(double bytes, int unit, bool whole, bool csv);

/// With a prefix of the SI: 12.3G.
std::string quantity_text(double value);

/// 1,234,567.
std::string grouped(uint64_t count);

/// "1 window", "2 windows".
std::string counted(uint64_t count, std::string_view noun);

}  // namespace gshim::print

// Times with nvprof's digits.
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

/// 1,234,567.
std::string grouped(uint64_t count);

/// "1 window", "2 windows".
std::string counted(uint64_t count, std::string_view noun);

}  // namespace gshim::print

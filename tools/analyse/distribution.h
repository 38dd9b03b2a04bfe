#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

namespace gshim::analyse {

/// Durations, in bounded memory. They are exact up to kExactValues distinct ones, and then within 0.05%.
class Distribution {
 public:
  static constexpr size_t kExactValues = 8192;

  void add(uint64_t value, uint64_t times = 1);
  void merge(const Distribution& other);

  /// These need a value. The median of an even count is the mean of the middle two, as in nsys.
  uint64_t median() const;
  uint64_t percentile(uint64_t percent) const;  // by nearest rank
  uint64_t deviation() const;                   // of a sample

 private:
  uint64_t at_rank(uint64_t rank) const;

  std::map<uint64_t, uint64_t> counts_;
  uint64_t size_ = 0;
  bool rounded_ = false;
};

}  // namespace gshim::analyse

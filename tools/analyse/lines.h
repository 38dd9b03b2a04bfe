// GPU time, launches and blocking synchronisation by line of source.
#pragma once

#include <map>
#include <string>

#include "analyse/table.h"
#include "origin/origins.h"
#include "origin/source_lines.h"

namespace gshim::analyse {

class Lines final : public events::Sink {
 public:
  explicit Lines(const origin::Origins& origins) : origins_(origins) {}

  void on_operation(const events::Operation& operation) override;
  void on_call(const events::Call& call) override;

  bool has_stacks() const;

  /// `frames` tells lines apart by their callers too. `sort` is "time", "calls" or "sync".
  Table table(origin::SourceLines& lines, size_t frames, const std::string& sort) const;

 private:
  struct Totals {
    uint64_t launches = 0;
    double gpu_ns = 0;
    double backward_ns = 0;
    uint64_t syncs = 0;
    uint64_t sync_ns = 0;
  };

  const origin::Origins& origins_;
  std::map<events::Stacks, Totals> by_stacks_;
};

}  // namespace gshim::analyse

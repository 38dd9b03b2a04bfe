#pragma once

#include <chrono>
#include <cstddef>

namespace gshim::cli {

/// 0 when the descriptor is no terminal.
size_t terminal_width(int descriptor);

/// A line on standard error, if that is a terminal, once a read has taken long enough to wonder about.
class ProgressLine {
 public:
  ProgressLine();
  ~ProgressLine() { erase(); }
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  void show(double done);
  void erase();
  void disable() { enabled_ = false; }

 private:
  bool enabled_;
  bool shown_ = false;
  std::chrono::steady_clock::time_point next_;
};

}  // namespace gshim::cli

#include "cli/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <string>
#include <utility>

namespace gshim::cli {

using namespace std::chrono_literals;

size_t terminal_width(int descriptor) {
  if (isatty(descriptor) == 0) return 0;
  winsize size{};
  return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

ProgressLine::ProgressLine() : enabled_(isatty(STDERR_FILENO) != 0), next_(std::chrono::steady_clock::now() + 300ms) {}

void ProgressLine::show(double done) {
  if (!enabled_ || std::chrono::steady_clock::now() < next_) return;
  next_ = std::chrono::steady_clock::now() + 100ms;
  shown_ = true;
  std::cerr << "\rReading: " + std::to_string(static_cast<int>(std::min(99.0, 100 * done))) + "% ";
}

void ProgressLine::erase() {
  if (std::exchange(shown_, false)) std::cerr << "\r             \r";
}

}  // namespace gshim::cli

#include "read/events.h"

namespace gshim::events {

std::string Range::label() const {
  std::string text;
  auto number = numbers.begin();
  for (const char character : *pattern) {
    if (character != format::kNumberPlaceholder) {
      text += character;
    } else if (number != numbers.end()) {
      text += std::to_string(*number++);
    }
  }
  return text;
}

}  // namespace gshim::events

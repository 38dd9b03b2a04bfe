#include "analyse/nearly_sorted.h"

#include <random>

#include "catch.h"

namespace gshim {

TEST_CASE("Items that come a little out of order leave in order, with ties as they came") {
  struct Item {
    events::Interval time;  // its end is its number
  };
  const int disorder = GENERATE(0, 3, 50);
  std::mt19937 random(1);
  analyse::NearlySorted<Item> queue;
  std::vector<std::pair<events::Time, events::Time>> given;
  std::vector<std::pair<events::Time, events::Time>> taken;
  const auto take = [&](const Item& item) { taken.emplace_back(item.time.start, item.time.end); };
  for (events::Time number = 0; number < 2000; ++number) {
    const events::Time start = number / 2 + std::uniform_int_distribution(0, disorder)(random);
    queue.add(start).time = {start, number};
    given.emplace_back(start, number);
    if (random() % 40 == 0) queue.release(number / 2, take);
  }
  CHECK(taken.size() > given.size() / 2);
  queue.release(INT64_MAX, take);
  std::sort(given.begin(), given.end());
  CHECK(taken == given);
}

}  // namespace gshim

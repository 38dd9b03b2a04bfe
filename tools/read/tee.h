#pragma once

#include "read/events.h"

namespace gshim::read {

/// Gives one stream to two sinks.
class Tee final : public events::Sink {
 public:
  Tee(events::Sink& first, events::Sink& second) : sinks_{&first, &second} {}

  void on_call(const events::Call& call) override { each(&Sink::on_call, call); }
  void on_operation(const events::Operation& operation) override { each(&Sink::on_operation, operation); }
  void on_range_start(const events::Range& range) override { each(&Sink::on_range_start, range); }
  void on_range(const events::Range& range) override { each(&Sink::on_range, range); }
  void on_mark(const events::Range& mark) override { each(&Sink::on_mark, mark); }
  void on_allocation(const events::Allocation& allocation) override { each(&Sink::on_allocation, allocation); }
  void on_switch(const events::Process& process, events::Time time, bool recording) override {
    each(&Sink::on_switch, process, time, recording);
  }
  void on_watermark(events::Time time) override { each(&Sink::on_watermark, time); }

 private:
  template <class Member, class... Event>
  void each(Member member, const Event&... event) {
    for (events::Sink* sink : sinks_) (sink->*member)(event...);
  }

  std::array<events::Sink*, 2> sinks_;
};

}  // namespace gshim::read

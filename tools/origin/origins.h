// Where work came from: its operator, layer and stack. Backward work gets those of the forward operator that made it.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "origin/label.h"
#include "read/events.h"

namespace gshim::origin {

/// A node of a tree of names.
struct Layer {
  const Layer* parent;
  std::string name;  // within its parent
  std::string type;
  std::string full_name;  // as its label has it
  size_t order;           // of first appearance

  /// Joined by colons.
  std::string path() const { return parent != nullptr ? parent->path() + ':' + name : name; }
  size_t depth() const { return parent != nullptr ? parent->depth() + 1 : 0; }
};

/// Of one range. All but its label may come from the ranges around it.
struct Origin {
  std::shared_ptr<const Label> label;
  std::shared_ptr<Origin> outer;
  std::shared_ptr<Origin> forward;  // for backward work, where it is known
  bool is_backward = false;

  std::shared_ptr<const Label> module;  // the innermost `layer:` range
  const Layer* layer = nullptr;
  const Layer* range_layer = nullptr;  // in the tree of plain ranges and outermost operators
  const events::Frame* stack = nullptr;

  std::optional<uint64_t> sequence;
  uint32_t thread = 0;
  events::Time start = 0;
  size_t links = 0;  // in the longest chain from here

  // An operator's work counts once, however many kernels it launches.
  bool flops_counted = false;
  bool bytes_counted = false;

  /// The outermost operator or PyProf function, in the forward pass if that is known. Null if there is none.
  const Label* named_operator() const;
};

/// It must get the whole stream, before any report and any filter.
class Origins final : public events::Sink {
 public:
  explicit Origins(events::Run& run) : run_(run) {}

  void on_range_start(const events::Range& range) override;
  void on_range(const events::Range& range) override;
  void on_call(const events::Call& call) override;

  /// Null outside all ranges.
  static Origin* of(const std::shared_ptr<const events::Scope>& scope) {
    return scope != nullptr ? scope->range->origin.get() : nullptr;
  }

  /// For a call that has just arrived.
  const Origin* around(const events::Call& call) const;

  events::Stacks stacks_of(const events::Call& call, const Origin* origin) const;

  bool has_modules() const { return has_modules_; }
  bool has_operators() const { return has_operators_; }

 private:
  struct Thread {
    std::vector<const events::Range*> open;
    std::shared_ptr<Origin> last_node;  // of autograd's graph
  };
  struct Process {
    std::unordered_map<uint32_t, Thread> threads;
    std::unordered_map<uint64_t, std::vector<std::shared_ptr<Origin>>> by_sequence;  // the latest of each thread
    std::deque<uint64_t> sequences;
    std::map<events::Time, const events::Frame*> backward_calls;
  };

  std::shared_ptr<const Label> label_of(const std::string& pattern);
  const Layer* layer_in(const Layer* parent, const Label& label);
  const events::Frame* stack_in(const Label& trace);
  void place(Origin& origin);
  static void link_backward(Origin& origin, Process& process, Thread& thread);
  static void note_forward(const std::shared_ptr<Origin>& origin, Process& process);

  events::Run& run_;
  std::unordered_map<std::string, std::shared_ptr<const Label>> labels_;
  std::map<std::tuple<const Layer*, Label::Kind, std::string>, Layer> layers_;
  std::map<const events::Process*, Process> processes_;
  std::unordered_map<const events::Frame*, const events::Frame*> backward_frames_;
  bool has_modules_ = false;
  bool has_operators_ = false;
};

}  // namespace gshim::origin

#include "origin/origins.h"

#include <algorithm>
#include <cctype>

#include "origin/text.h"

namespace gshim::origin {
namespace {

using Kind = Label::Kind;

constexpr size_t kMaxLabels = 20'000;
constexpr size_t kMaxLayers = 20'000;
constexpr size_t kMaxLayerDepth = 64;
constexpr size_t kMaxLinks = 600;
constexpr size_t kMaxSequences = 65'536;
constexpr size_t kMaxForwardThreads = 16;
constexpr size_t kMaxBackwardCalls = 4096;

std::string letters_of(std::string_view text) {
  std::string letters;
  for (const unsigned char each : text) {
    if (isalpha(each) != 0) letters += static_cast<char>(tolower(each));
  }
  return letters;
}

// Each thread counts for itself, so with several the name must decide.
std::shared_ptr<Origin> best_match(const std::vector<std::shared_ptr<Origin>>& candidates, const Label& node) {
  if (candidates.size() == 1) return candidates.front();
  const std::string name = letters_of(node.name.substr(node.name.rfind(' ') + 1));
  const auto named = std::find_if(candidates.rbegin(), candidates.rend(), [&](const std::shared_ptr<Origin>& each) {
    return starts_with(name, letters_of(each->label->function()) + "backward");
  });
  return named != candidates.rend() ? *named : candidates.back();
}

// One bucket holds the gradients of many layers, whichever filled it.
bool reduces_gradients(const Origin& origin) {
  if (!contains_any(origin.label->name, {"c10d::", "nccl:", "record_param_comms"})) return false;
  for (const Origin* outer = origin.outer.get(); outer != nullptr; outer = outer->outer.get()) {
    if (contains(outer->label->name, "AccumulateGrad")) return true;
  }
  return false;
}

void charge_to(Origin& origin, const std::shared_ptr<Origin>& forward) {
  origin.is_backward = true;
  if (forward == nullptr || forward->links >= kMaxLinks) return;
  origin.forward = forward;
  origin.links = std::max(origin.links, forward->links + 1);
  origin.module = forward->module;
  origin.layer = forward->layer;
  origin.range_layer = forward->range_layer;
  origin.stack = forward->stack;
}

}  // namespace

const Label* Origin::named_operator() const {
  const Label* function = nullptr;
  const Label* found = nullptr;
  for (const Origin* level = forward != nullptr ? forward.get() : this; level != nullptr; level = level->outer.get()) {
    const Label& each = *level->label;
    if (each.kind == Kind::Layer || (each.is_engine && found != nullptr)) break;
    if (each.kind == Kind::Function) function = &each;
    if (each.kind == Kind::Operator) found = &each;
    if (each.is_backward) break;
  }
  return function != nullptr ? function : found;
}

std::shared_ptr<const Label> Origins::label_of(const std::string& pattern) {
  if (labels_.size() >= kMaxLabels) labels_.clear();
  std::shared_ptr<const Label>& label = labels_[pattern];
  if (label == nullptr) label = std::make_shared<Label>(pattern);
  return label;
}

const Layer* Origins::layer_in(const Layer* parent, const Label& label) {
  const auto known = layers_.find({parent, label.kind, label.name});
  if (known != layers_.end()) return &known->second;
  if (parent != nullptr && parent->depth() >= kMaxLayerDepth) return parent;
  const std::string full_name = layers_.size() < kMaxLayers ? label.name : "[too many names]";
  const bool repeats_parent = parent != nullptr && starts_with(full_name, parent->full_name + ".");
  const Layer layer{parent, full_name.substr(repeats_parent ? parent->full_name.size() + 1 : 0), label.module,
                    full_name, layers_.size()};
  if (layers_.size() >= kMaxLayers && parent != nullptr) return parent;
  return &layers_.try_emplace({parent, label.kind, full_name}, layer).first->second;
}

const events::Frame* Origins::stack_in(const Label& trace) {
  const events::Frame* stack = nullptr;
  for (const std::string& frame : trace.trace) {
    const size_t colon = std::min(frame.rfind(':'), frame.size());
    const Shape line = numbers_in(frame.substr(colon));
    stack = run_.frame({stack, run_.name(frame.substr(0, colon)), run_.name(""), line.empty() ? 0 : line.front()});
  }
  return stack;
}

// The engine runs the node that stores a gradient straight after the one that computed it. PyTorch 1.4 has no range
// around a node's last steps, and numbers them 0.
void Origins::link_backward(Origin& origin, Process& process, Thread& thread) {
  const Label& label = *origin.label;
  const bool is_sequel =
      label.is_backward ? contains(label.name, "AccumulateGrad") : origin.outer == nullptr && origin.sequence == 0U;
  if (is_sequel && thread.last_node != nullptr && thread.last_node->thread == origin.thread) {
    return charge_to(origin, thread.last_node->forward);
  }
  if (origin.is_backward && reduces_gradients(origin)) {
    origin.forward = nullptr;
    origin.module = nullptr;
    origin.layer = origin.range_layer = nullptr;
    origin.stack = nullptr;
  }
  if (!label.is_backward) return;
  const auto candidates = origin.sequence ? process.by_sequence.find(*origin.sequence) : process.by_sequence.end();
  const bool is_made = candidates != process.by_sequence.end() && !contains(label.name, "GraphRoot");
  charge_to(origin, is_made ? best_match(candidates->second, label) : nullptr);
  // In some releases the engine's range has no number.
  if (is_made && origin.outer != nullptr && origin.outer->label->is_engine) charge_to(*origin.outer, origin.forward);
}

// Several ranges share a number, and the last to start made the node.
void Origins::note_forward(const std::shared_ptr<Origin>& origin, Process& process) {
  auto& candidates = process.by_sequence[*origin->sequence];
  if (candidates.empty()) process.sequences.push_back(*origin->sequence);
  const auto same_thread = [&](const std::shared_ptr<Origin>& each) { return each->thread == origin->thread; };
  candidates.erase(std::remove_if(candidates.begin(), candidates.end(), same_thread), candidates.end());
  if (candidates.size() >= kMaxForwardThreads) candidates.erase(candidates.begin());
  candidates.push_back(origin);
  if (process.sequences.size() <= kMaxSequences) return;
  process.by_sequence.erase(process.sequences.front());
  process.sequences.pop_front();
}

void Origins::place(Origin& origin) {
  const Label& label = *origin.label;
  const Origin* outer = origin.outer.get();
  if (label.kind == Kind::Layer) {
    has_modules_ = true;
    origin.module = origin.label;
    origin.layer = layer_in(origin.layer, label);
    origin.forward = nullptr;  // a checkpoint runs the forward pass again
  } else if (label.kind == Kind::Trace) {
    origin.stack = stack_in(label);
  } else if (label.kind != Kind::Other && !origin.is_backward &&
             (outer == nullptr || outer->named_operator() == nullptr)) {
    origin.range_layer = layer_in(origin.range_layer, label);
  }
  has_operators_ = has_operators_ || label.kind == Kind::Operator;
}

void Origins::on_range_start(const events::Range& range) {
  Process& process = processes_[range.process];
  Thread& thread = process.threads[range.thread];
  const std::shared_ptr<Origin> outer = thread.open.empty() ? nullptr : thread.open.back()->origin;
  const auto origin = range.origin = std::make_shared<Origin>(outer != nullptr ? *outer : Origin());
  thread.open.push_back(&range);
  origin->outer = origin->links++ < kMaxLinks ? outer : nullptr;
  if (origin->outer == nullptr) *origin = Origin();
  origin->label = label_of(*range.pattern);
  origin->sequence = origin->label->sequence(range.numbers);
  origin->thread = range.thread;
  origin->start = range.time.start;
  origin->flops_counted = origin->bytes_counted = false;
  if (range.stack != nullptr && origin->forward == nullptr) origin->stack = range.stack;

  link_backward(*origin, process, thread);
  place(*origin);
  if (origin->label->is_backward) {
    thread.last_node = origin;
  } else if (origin->sequence && !(origin->is_backward && *origin->sequence == 0)) {
    note_forward(origin, process);
  }
}

void Origins::on_range(const events::Range& range) {
  auto& threads = processes_[range.process].threads;
  Thread& thread = threads[range.thread];
  const auto found = std::find(thread.open.rbegin(), thread.open.rend(), &range);
  if (found != thread.open.rend()) thread.open.erase(std::next(found).base());
  if (thread.open.empty() && thread.last_node == nullptr) threads.erase(range.thread);
}

// Without operator ranges, autograd's threads have no Python stack at all. backward() launches a fill on its
// own thread first, which shows the line that called it.
void Origins::on_call(const events::Call& call) {
  if (call.stacks.python == nullptr) return;
  const auto [known, is_new] = backward_frames_.try_emplace(call.stacks.python);
  for (const events::Frame* frame = call.stacks.python; is_new && frame != nullptr; frame = frame->caller) {
    const bool runs_engine = frame->file != nullptr && ends_with(*frame->file, "torch/autograd/__init__.py") &&
                             (*frame->function == "backward" || *frame->function == "grad");
    if (runs_engine) known->second = frame->caller;
  }
  if (known->second == nullptr) return;
  auto& calls = processes_[call.process].backward_calls;
  calls[call.time.start] = known->second;
  if (calls.size() > kMaxBackwardCalls) calls.erase(calls.begin());
}

const Origin* Origins::around(const events::Call& call) const {
  const auto process = processes_.find(call.process);
  if (process == processes_.end()) return nullptr;
  const auto thread = process->second.threads.find(call.thread);
  if (thread == process->second.threads.end() || thread->second.open.empty()) return nullptr;
  return thread->second.open.back()->origin.get();
}

events::Stacks Origins::stacks_of(const events::Call& call, const Origin* origin) const {
  events::Stacks stacks = call.stacks;
  if (origin != nullptr && origin->stack != nullptr && (stacks.python == nullptr || origin->forward != nullptr))
    stacks.python = origin->stack;
  const auto process = stacks.python == nullptr ? processes_.find(call.process) : processes_.end();
  if (process == processes_.end()) return stacks;
  const auto later = process->second.backward_calls.upper_bound(call.time.start);
  if (later != process->second.backward_calls.begin()) stacks.python = std::prev(later)->second;
  return stacks;
}

}  // namespace gshim::origin

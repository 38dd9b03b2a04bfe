#include "timing/contexts.h"

#include "base/driver.h"
#include "base/handle_map.h"

namespace gshim {
namespace {

struct ContextEntry {
  std::atomic<Context*> context{nullptr};
  std::atomic<bool> created_by_program{false};
};

struct StreamEntry {
  std::atomic<Context*> context{nullptr};
  std::atomic<uint32_t> id{0};
};

HandleMap<ContextEntry> g_by_handle;
HandleMap<StreamEntry> g_streams;
std::atomic<uint32_t> g_context_ids{0};
std::atomic<uint32_t> g_stream_ids{0};

bool read_info(CUcontext handle, ContextInfo& info) {
  const ContextScope scope(handle);
  const Driver& calls = driver();
  if (scope.result() != CUDA_SUCCESS || calls.context_device(&info.device) != CUDA_SUCCESS) return false;
  calls.device_name(info.name.data(), static_cast<int>(info.name.size() - 1), info.device);
  // Only the newer call tells the parts of a partitioned GPU apart.
  if (calls.device_uuid_v2(info.uuid.data(), info.device) != CUDA_SUCCESS)
    calls.device_uuid(info.uuid.data(), info.device);
  calls.device_attribute(&info.multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, info.device);
  calls.device_attribute(&info.compute_major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, info.device);
  calls.device_attribute(&info.compute_minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, info.device);
  calls.driver_version(&info.driver_version);
  info.id = ++g_context_ids;
  return true;
}

bool is_alive(const Context* context) { return context != nullptr && !context->dead; }

__attribute__((noinline)) Context* find_context(CUcontext handle) {
  ContextEntry* entry = handle != nullptr ? g_by_handle.find_or_add(handle) : nullptr;
  if (entry == nullptr) return nullptr;
  Context* known = entry->context;
  if (is_alive(known)) return known;

  ContextInfo info{};
  auto* context = read_info(handle, info) ? new (std::nothrow) Context : nullptr;
  if (context == nullptr) return nullptr;
  context->info = info;
  context->handle = handle;
  context->legacy_stream = ++g_stream_ids;
  context->maybe_primary = !entry->created_by_program;
  // Listed first, so that a teardown never misses a context that a launch can find.
  g_contexts.add(context);
  if (entry->context.compare_exchange_strong(known, context)) return context;
  context->dead = true;
  return known;
}

Stream find_default_stream(CUstream handle, DefaultStreams& defaults) {
  CUcontext current = nullptr;
  driver().current_context(&current);
  Context*& context = defaults.last_context;
  if (!is_alive(context) || context->handle != current) context = find_context(current);
  if (context == nullptr) return {};
  if (handle == CU_STREAM_LEGACY) return {context, context->legacy_stream};
  Stream& own = defaults.per_thread[context->info.id % defaults.per_thread.size()];
  if (own.context != context) own = {context, ++g_stream_ids};
  return own;
}

}  // namespace

Stream find_stream(CUstream handle, DefaultStreams& defaults) {
  if (handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD) return find_default_stream(handle, defaults);
  StreamEntry* entry = g_streams.find_or_add(handle);
  if (entry == nullptr) return {};
  Context* context = entry->context;
  if (!is_alive(context)) {
    CUcontext owner = nullptr;  // need not be the current context
    context = driver().stream_context(handle, &owner) == CUDA_SUCCESS ? find_context(owner) : nullptr;
    uint32_t none = 0;
    if (entry->id == none) entry->id.compare_exchange_strong(none, ++g_stream_ids);
    entry->context = context;
  }
  return {context, entry->id};
}

void forget_stream(CUstream handle) {
  if (StreamEntry* entry = g_streams.find(handle)) {
    entry->context = nullptr;
    entry->id = 0;
  }
}

void note_context_origin(CUcontext handle, bool created_by_program) {
  if (ContextEntry* entry = g_by_handle.find_or_add(handle)) entry->created_by_program = created_by_program;
}

}  // namespace gshim

// The four private tables that runtimes up to 11.1 need. Their layout is as the ZLUDA project
// documents it. Every other table is refused, so later runtimes, which verify that the driver is
// NVIDIA's own, do not start. That check is not imitated.
#include <cstring>

#include "objects.h"

namespace sim {
namespace {

template <class Body>
CUresult locked(Body body) {
  const std::lock_guard<std::mutex> lock(driver_lock());
  try {
    body();
    return CUDA_SUCCESS;
  } catch (const Failure& failure) {
    return failure.code;
  }
}

CUresult not_modelled() { return CUDA_ERROR_NOT_SUPPORTED; }
CUresult nothing_to_do() { return CUDA_SUCCESS; }

CUresult load(Module** loaded) {
  return locked([&] { *loaded = load_module(nullptr, &current_context()); });
}

CUresult load_into_second(const void* /*image*/, Module** loaded) { return load(loaded); }

CUresult get_primary_context(Context** context, CUdevice device) {
  return locked([&] { *context = &primary_context(device); });
}

template <size_t Words>
void get_buffer(void** buffer, size_t* count) {
  static std::array<uint32_t, Words> words;
  *buffer = words.data();
  *count = words.size();
}

std::map<void*, StoredValue>& stored_in(Context* context) {
  return (context != nullptr ? *context : current_context()).stored;
}

CUresult store_value(Context* context, void* key, void* value, void (*destructor)(Context*, void*, void*)) {
  return locked([&] { stored_in(context)[key] = {value, destructor}; });
}

CUresult delete_value(Context* context, void* key) {
  return locked([&] { stored_in(context).erase(key); });
}

CUresult fetch_value(void** value, Context* context, void* key) {
  return locked([&] {
    const auto found = stored_in(context).find(key);
    require(found != stored_in(context).end());
    *value = found->second.value;
  });
}

using Table = std::array<void*, 12>;

template <class Function>
std::pair<size_t, void*> slot(size_t index, Function* function) {
  return {index, reinterpret_cast<void*>(function)};
}

Table table_with(std::initializer_list<std::pair<size_t, void*>> slots) {
  Table table;
  table.fill(reinterpret_cast<void*>(not_modelled));
  table[0] = reinterpret_cast<void*>(sizeof(table));
  for (const auto& [index, function] : slots) table.at(index) = function;
  return table;
}

}  // namespace

CALL(cuGetExportTable, , 3000, const void** table, const CUuuid* id) {
  static const std::array<std::pair<const char*, Table>, 4> kTables = {{
      {"\x6b\xd5\xfb\x6c", table_with({slot(1, load), slot(2, get_primary_context), slot(6, load),
                                       slot(7, nothing_to_do), slot(8, load_into_second)})},
      {"\xa0\x94\x79\x8c", table_with({slot(2, get_buffer<1024>), slot(6, get_buffer<14>)})},
      {"\x42\xd8\x5a\x81", table_with({})},
      {"\xc6\x93\x33\x6e", table_with({slot(0, store_value), slot(1, delete_value), slot(2, fetch_value)})},
  }};
  for (const auto& [start_of_id, known] : kTables) {
    if (memcmp(id->bytes, start_of_id, 4) != 0) continue;
    *table = known.data();
    return;
  }
  throw Failure{CUDA_ERROR_NOT_SUPPORTED};
}

}  // namespace sim

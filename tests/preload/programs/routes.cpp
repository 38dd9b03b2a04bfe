// Every call that puts work on the GPU, through one door, in one of the default-stream modes.
#include <dlfcn.h>

#include <array>
#include <cstring>

#include "scenario.h"

namespace {

constexpr size_t kBytes = 1 << 16;

template <class Value>
uint64_t word(Value value) {
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof(Value));  // NOLINT(bugprone-sizeof-expression)
  return bits;
}

class Door {
 public:
  Door(std::string kind, bool per_thread, CUstream stream)
      : kind_(std::move(kind)), per_thread_(per_thread), stream_(stream) {}

  /// Prints the row and bytes that the call should have, and whether it went to the default stream.
  template <class... Values>
  void call(const std::string& symbol, const char* twin, int version, const char* row, size_t bytes, Values... values) {
    const std::string base = symbol.substr(0, symbol.find('_'));
    const std::string name = symbol + (per_thread_ ? twin : "");
    void* function = kind_ == "export"  ? dlsym(RTLD_DEFAULT, name.c_str())
                     : kind_ == "dlsym" ? dlsym(driver_, name.c_str())
                                        : resolve(base, std::max(version, 7000));
    EXPECT(function != nullptr);
    CHECKED(reinterpret_cast<CUresult (*)(decltype(word(values))...)>(function)(word(values)...));
    const bool given_stream = stream_ != nullptr && ((word(values) == word(stream_)) || ...);
    printf("%s\t%s\t%zu\t%s\n", base.c_str(), row, bytes,
           given_stream                   ? "own"
           : per_thread_ && *twin != '\0' ? "per-thread"
                                          : "legacy");
  }

 private:
  // As cudart 12 and 13 do it: the resolver is asked for itself, and that answer is used.
  void* resolve(const std::string& name, int version) const {
    using Resolver = CUresult (*)(const char*, void**, int, uint64_t, void*);
    auto resolver = reinterpret_cast<Resolver>(dlsym(driver_, "cuGetProcAddress_v2"));
    void* answer = nullptr;
    CHECKED(resolver("", &answer, 0, 0, nullptr));
    CHECKED(resolver("cuGetProcAddress", &answer, kind_ == "old-resolver" ? 11030 : 12000, 0, nullptr));
    CHECKED(reinterpret_cast<Resolver>(answer)(name.c_str(), &answer, version, per_thread_ ? 2 : 0, nullptr));
    return answer;
  }

  std::string kind_;
  bool per_thread_;
  CUstream stream_;
  void* driver_ = dlopen("libcuda.so.1", RTLD_NOW);
};

struct Memory {
  CUdeviceptr device = device_memory(kBytes);
  CUdeviceptr other = device + kBytes / 2;
  CUdeviceptr peer = 0;
  CUdeviceptr managed = 0;
  void* host = pinned_memory(kBytes);
  CUarray array = nullptr;
};

void launches(Door& door, CUstream stream) {
  CUfunction kernel = kernel_named("kernel");
  door.call("cuLaunchKernel", "_ptsz", 4000, "kernel", 0, kernel, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr);
  door.call("cuLaunchCooperativeKernel", "_ptsz", 9000, "kernel", 0, kernel, 1, 1, 1, 1, 1, 1, 0, stream, nullptr);
  door.call("cuLaunch", "", 2000, "kernel", 0, kernel);
  door.call("cuLaunchGrid", "", 2000, "kernel", 0, kernel, 2, 2);
  door.call("cuLaunchGridAsync", "", 2000, "kernel", 0, kernel, 2, 2, stream);
  // These two hold the stream in a structure. It is passed once more only to tell `call` of it.
  const CUlaunchConfig config{1, 1, 1, 1, 1, 1, 0, stream, nullptr, 0};
  door.call("cuLaunchKernelEx", "_ptsz", 11060, "kernel", 0, &config, kernel, nullptr, nullptr, stream);
  const CUDA_LAUNCH_PARAMS one{kernel, 1, 1, 1, 1, 1, 1, 0, stream, nullptr};
  door.call("cuLaunchCooperativeKernelMultiDevice", "", 9000, "kernel", 0, &one, 1, 0, stream);

  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  CHECKED(cuGraphCreate(&graph, 0));
  CHECKED(cuGraphInstantiate(&executable, graph, 0));
  door.call("cuGraphLaunch", "_ptsz", 10000, "graph", 0, executable, stream);
}

void linear_copies(Door& door, CUstream stream, const Memory& m) {
  door.call("cuMemcpy", "_ptds", 4000, "HtoD", 1, m.device, m.host, size_t{1});
  door.call("cuMemcpy", "_ptds", 4000, "HtoH", 2, m.host, &m, size_t{2});
  door.call("cuMemcpyAsync", "_ptsz", 4000, "DtoH", 3, m.host, m.managed, size_t{3}, stream);
  door.call("cuMemcpyAsync", "_ptsz", 4000, "PtoP", 4, m.peer, m.device, size_t{4}, stream);
  door.call("cuMemcpyWithAttributesAsync", "_ptsz", 13020, "DtoD", 5, m.other, m.device, size_t{5}, nullptr, stream);
  door.call("cuMemcpyHtoD_v2", "_ptds", 3020, "HtoD", 6, m.device, m.host, size_t{6});
  door.call("cuMemcpyHtoDAsync_v2", "_ptsz", 3020, "HtoD", 7, m.device, m.host, size_t{7}, stream);
  door.call("cuMemcpyDtoH_v2", "_ptds", 3020, "DtoH", 8, m.host, m.device, size_t{8});
  door.call("cuMemcpyDtoHAsync_v2", "_ptsz", 3020, "DtoH", 9, m.host, m.device, size_t{9}, stream);
  door.call("cuMemcpyDtoD_v2", "_ptds", 3020, "DtoD", 10, m.other, m.device, size_t{10});
  door.call("cuMemcpyDtoDAsync_v2", "_ptsz", 3020, "DtoD", 11, m.other, m.device, size_t{11}, stream);
  door.call("cuMemcpyPeer", "_ptds", 4000, "PtoP", 12, m.peer, nullptr, m.device, nullptr, size_t{12});
  door.call("cuMemcpyPeerAsync", "_ptsz", 4000, "PtoP", 13, m.device, nullptr, m.peer, nullptr, size_t{13}, stream);
  door.call("cuMemcpyHtoA_v2", "_ptds", 3020, "HtoA", 16, m.array, size_t{4}, m.host, size_t{16});
  door.call("cuMemcpyHtoAAsync_v2", "_ptsz", 3020, "HtoA", 20, m.array, size_t{4}, m.host, size_t{20}, stream);
  door.call("cuMemcpyDtoA_v2", "_ptds", 3020, "DtoA", 24, m.array, size_t{4}, m.device, size_t{24});
  door.call("cuMemcpyAtoH_v2", "_ptds", 3020, "AtoH", 28, m.host, m.array, size_t{4}, size_t{28});
  door.call("cuMemcpyAtoHAsync_v2", "_ptsz", 3020, "AtoH", 32, m.host, m.array, size_t{4}, size_t{32}, stream);
  door.call("cuMemcpyAtoD_v2", "_ptds", 3020, "AtoD", 36, m.device, m.array, size_t{4}, size_t{36});
  door.call("cuMemcpyAtoA_v2", "_ptds", 3020, "AtoA", 40, m.array, size_t{64}, m.array, size_t{4}, size_t{40});
}

template <class Params>
Params box(CUdeviceptr to, CUmemorytype to_type, CUdeviceptr from) {
  Params params{};
  params.srcMemoryType = CU_MEMORYTYPE_DEVICE;
  params.srcDevice = from;
  params.dstMemoryType = to_type;
  params.dstDevice = to;
  params.dstHost = reinterpret_cast<void*>(to);
  params.srcPitch = params.dstPitch = 64;
  params.WidthInBytes = 12;
  params.Height = 5;
  if constexpr (!std::is_same_v<Params, CUDA_MEMCPY2D>) {
    params.srcHeight = params.dstHeight = 5;
    params.Depth = 3;
  }
  return params;
}

void box_copies(Door& door, CUstream stream, const Memory& m) {
  auto flat = box<CUDA_MEMCPY2D>(word(m.host), CU_MEMORYTYPE_HOST, m.device);
  door.call("cuMemcpy2D_v2", "_ptds", 3020, "DtoH", 60, &flat);
  flat.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
  door.call("cuMemcpy2DUnaligned_v2", "_ptds", 3020, "DtoH", 60, &flat);
  flat.dstMemoryType = CU_MEMORYTYPE_ARRAY;
  flat.dstArray = m.array;
  door.call("cuMemcpy2DAsync_v2", "_ptsz", 3020, "DtoA", 60, &flat, stream);
  const auto solid = box<CUDA_MEMCPY3D>(m.other, CU_MEMORYTYPE_DEVICE, m.device);
  door.call("cuMemcpy3D_v2", "_ptds", 3020, "DtoD", 180, &solid);
  door.call("cuMemcpy3DAsync_v2", "_ptsz", 3020, "DtoD", 180, &solid, stream);
  const auto across = box<CUDA_MEMCPY3D_PEER>(m.peer, CU_MEMORYTYPE_DEVICE, m.device);
  door.call("cuMemcpy3DPeer", "_ptds", 4000, "PtoP", 180, &across);
  door.call("cuMemcpy3DPeerAsync", "_ptsz", 4000, "PtoP", 180, &across, stream);
}

void batches(Door& door, CUstream stream, const Memory& m) {
  const std::array<CUdeviceptr, 2> to = {m.device, m.other};
  const std::array<void*, 2> from = {m.host, m.host};
  const std::array<size_t, 2> sizes = {100, 11};
  const size_t two = 2;
  size_t failed = 0;
  door.call("cuMemcpyBatchAsync", "_ptsz", 12080, "HtoD", 111, &to, &from, &sizes, two, nullptr, nullptr, 0, &failed,
            stream);
  door.call("cuMemcpyBatchAsync_v2", "_ptsz", 13000, "HtoD", 111, &to, &from, &sizes, two, nullptr, nullptr, 0, stream);

  CUDA_MEMCPY3D_BATCH_OP copy{};
  copy.src.type = CU_MEMCPY_OPERAND_TYPE_POINTER;
  copy.src.op.ptr.ptr = m.device;
  copy.dst.type = CU_MEMCPY_OPERAND_TYPE_ARRAY;
  copy.dst.op.array.array = m.array;
  copy.extent = {3, 2, 1};
  const std::array<CUDA_MEMCPY3D_BATCH_OP, 2> copies = {copy, copy};
  door.call("cuMemcpy3DBatchAsync", "_ptsz", 12080, "DtoA", 48, two, &copies, &failed, 0, stream);
  door.call("cuMemcpy3DBatchAsync_v2", "_ptsz", 13000, "DtoA", 48, two, &copies, 0, stream);
  door.call("cuMemcpy3DWithAttributesAsync", "_ptsz", 13020, "DtoA", 24, &copy, 0, stream);

  CUmemLocation location{};
  location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  door.call("cuMemPrefetchAsync", "_ptsz", 8000, "prefetch", 70, m.managed, size_t{70}, 0, stream);
  door.call("cuMemPrefetchAsync_v2", "_ptsz", 12020, "prefetch", 71, m.managed, size_t{71}, location, 0, stream);
  for (const char* name : {"cuMemPrefetchBatchAsync", "cuMemDiscardAndPrefetchBatchAsync"}) {
    door.call(name, "_ptsz", 13000, "prefetch", 111, &to, &sizes, two, &location, nullptr, 1, 0, stream);
  }
  std::array<CUmemDecompressParams, 2> jobs{};
  jobs[0].srcNumBytes = 30;
  jobs[1].srcNumBytes = 3;
  door.call("cuMemBatchDecompressAsync", "_ptsz", 12060, "decompress", 33, &jobs, two, 0, &failed, stream);
}

void memsets(Door& door, CUstream stream, const Memory& m) {
  for (const size_t element : {1, 2, 4}) {
    const std::string bits = std::to_string(8 * element);
    const size_t pitch = 64;
    door.call("cuMemsetD" + bits + "_v2", "_ptds", 3020, "memset", 5 * element, m.device, 1, size_t{5});
    door.call("cuMemsetD" + bits + "Async", "_ptsz", 3020, "memset", 6 * element, m.device, 1, size_t{6}, stream);
    door.call("cuMemsetD2D" + bits + "_v2", "_ptds", 3020, "memset", 21 * element, m.device, pitch, 1, size_t{7},
              size_t{3});
    door.call("cuMemsetD2D" + bits + "Async", "_ptsz", 3020, "memset", 27 * element, m.device, pitch, 1, size_t{9},
              size_t{3}, stream);
  }
}

}  // namespace

// every_route DOOR legacy|per-thread
SCENARIO(every_route) {
  use_device(1);
  const CUdeviceptr peer = device_memory(kBytes);
  use_device(0);
  Memory memory;
  memory.peer = peer;
  CHECKED(cuMemAllocManaged(&memory.managed, kBytes, CU_MEM_ATTACH_GLOBAL));
  const CUDA_ARRAY3D_DESCRIPTOR shape{64, 64, 0, CU_AD_FORMAT_FLOAT, 1, 0};
  CHECKED(cuArray3DCreate(&memory.array, &shape));
  for (CUstream stream : {CUstream{}, new_stream()}) {
    Door door(arguments[0], arguments[1] == "per-thread", stream);
    launches(door, stream);
    linear_copies(door, stream, memory);
    box_copies(door, stream, memory);
    batches(door, stream, memory);
    memsets(door, stream, memory);
  }
}

// The resolver must give each version of a name its own ABI.
SCENARIO(copy_beyond_32_bits) {
  use_device();
  constexpr size_t kHuge = (size_t{1} << 32) + 5;
  void* old_abi = nullptr;
  void* new_abi = nullptr;
  CHECKED(cuGetProcAddress("cuMemcpyHtoD", &old_abi, 2000, 0, nullptr));
  CHECKED(cuGetProcAddress("cuMemcpyHtoD", &new_abi, 3020, 0, nullptr));
  using Copy = CUresult (*)(CUdeviceptr, void*, size_t);
  EXPECT_RESULT(CUDA_ERROR_INVALID_CONTEXT, reinterpret_cast<Copy>(old_abi)(0, nullptr, 0));
  CHECKED(reinterpret_cast<Copy>(new_abi)(device_memory(kHuge), pinned_memory(kHuge), kHuge));
}

SCENARIO(null_descriptors) {
  use_device();
  printf("%d ", cuMemcpy2D(nullptr));
  printf("%d ", cuMemcpy3DAsync(nullptr, nullptr));
  printf("%d ", cuMemcpyBatchAsync(nullptr, nullptr, nullptr, 3, nullptr, nullptr, 0, nullptr));
  printf("%d ", cuMemcpy3DBatchAsync(3, nullptr, 0, nullptr));
  printf("%d ", cuLaunchKernelEx(nullptr, nullptr, nullptr, nullptr));
  printf("%d\n", try_launch(nullptr));
}

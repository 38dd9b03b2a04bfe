#include <nvtx3/nvToolsExt.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <iostream>
#include <random>

#include "scenario.h"

SCENARIO(basics) {
  use_device();
  CUfunction scale = kernel_named("_Z5scalePfi");
  CUstream stream = new_stream();
  CHECKED(cuLaunchKernel(scale, 2, 3, 4, 5, 6, 7, 128, stream, nullptr, nullptr));
  EXPECT_RESULT(CUDA_ERROR_INVALID_VALUE, cuLaunchKernel(scale, 1, 1, 1, 2048, 1, 1, 0, stream, nullptr, nullptr));

  const CUdeviceptr device = device_memory(4096);
  std::array<char, 1000> pageable{"the same text"};
  auto* pinned = static_cast<char*>(pinned_memory(4096));
  CHECKED(cuMemcpyHtoD(device, pageable.data(), pageable.size()));
  CHECKED(cuMemcpyDtoHAsync(pinned, device, 200, stream));
  CHECKED(cuMemcpyHtoD(device, pageable.data(), 0));
  CHECKED(cuMemsetD32(device, 7, 10));
  CHECKED(cuCtxSynchronize());
  puts(pinned);
  CHECKED(cuMemFree(device));
}

// launches COUNT [THREADS [KERNEL...]]
SCENARIO(launches) {
  use_device();
  std::vector<CUfunction> kernels;
  for (size_t at = 2; at < arguments.size(); ++at) kernels.push_back(kernel_named(arguments[at]));
  if (kernels.empty()) kernels.push_back(kernel_named("work"));
  on_threads(arguments.size() > 1 ? std::stoi(arguments[1]) : 1, [&](int /*index*/) {
    CUstream stream = new_stream();
    for (CUfunction kernel : kernels) launch(kernel, stream, std::stol(arguments[0]));
    CHECKED(cuStreamSynchronize(stream));
  });
}

// paced_launches COUNT THREADS RATE: each thread launches COUNT, at RATE a second between them all.
SCENARIO(paced_launches) {
  constexpr long kBurst = 50;
  use_device();
  CUfunction kernel = kernel_named("work");
  const int threads = std::stoi(arguments[1]);
  const std::chrono::nanoseconds period(1'000'000'000 * kBurst * threads / std::stol(arguments[2]));
  on_threads(threads, [&](int /*index*/) {
    CUstream stream = new_stream();
    auto next = std::chrono::steady_clock::now();
    for (long left = std::stol(arguments[0]); left > 0; left -= kBurst) {
      launch(kernel, stream, std::min(left, kBurst));
      next = std::max(next + period, std::chrono::steady_clock::now());
      std::this_thread::sleep_until(next);
    }
  });
}

SCENARIO(launches_then_pauses) {
  use_device();
  launch(kernel_named("work"), nullptr, 100);
  CHECKED(cuCtxSynchronize());
  pause_for_test();
  launch(kernel_named("later"), nullptr, 50);
}

// A server: it launches once the kernel that each line of input names, inside one range, and repeats the line.
SCENARIO(serves) {
  use_device();
  nvtxRangePushA("serving");
  puts("ready");
  fflush(stdout);
  for (std::string name; std::getline(std::cin, name);) {
    launch(kernel_named(name));
    CHECKED(cuCtxSynchronize());
    std::cout << name << std::endl;
  }
  nvtxRangePop();
}

// Two GPUs, and ranges in ranges, for filters and traces.
SCENARIO(mixed_work) {
  use_device(1);
  const CUdeviceptr other = device_memory(4096);
  launch(kernel_named("remote_takes_30us"), nullptr, 2);
  use_device(0);
  const CUdeviceptr memory = device_memory(1 << 20);
  CUstream stream = new_stream();
  const std::vector<char> pageable(1000);
  nvtxRangePushA("epoch");
  CHECKED(cuMemcpyHtoD(memory, pageable.data(), pageable.size()));
  CHECKED(cuMemcpyHtoDAsync(memory, pinned_memory(1 << 20), 1 << 20, stream));
  for (const char* step : {"step 1", "step 10"}) {
    nvtxRangePushA(step);
    nvtxMarkA("tick");
    launch(kernel_named("_Z5scalePfi"), stream, 3);
    nvtxRangePushA("aten::mm, seq = 7, op_id = 9");
    launch(kernel_named("gemm_takes_2000us"));
    nvtxRangePop();
    CHECKED(cuCtxSynchronize());
    nvtxRangePop();
  }
  nvtxRangePop();
  CHECKED(cuMemcpyDtoD(other, memory, 4096));
  CHECKED(cuMemsetD8(memory, 0, 100));
  CHECKED(cuCtxSynchronize());
}

SCENARIO(overlapping_streams) {
  use_device();
  CUfunction kernel = kernel_named("long_takes_100000us");
  for (CUstream stream : {new_stream(), new_stream()}) launch(kernel, stream, 2);
  CHECKED(cuCtxSynchronize());
}

SCENARIO(profiler_switch) {
  use_device();
  launch(kernel_named("before"), nullptr, 1);
  nvtxRangePushA("opened outside");
  const nvtxRangeId_t started = nvtxRangeStartA("started outside");
  for (int step = 0; step < 2; ++step) {
    CHECKED(cuProfilerStart());
    launch(kernel_named("first_window"));
  }
  nvtxRangePushA("closed outside");
  CHECKED(cuProfilerStop());
  nvtxRangePop();
  nvtxRangePushA("wholly outside");
  launch(kernel_named("between"), nullptr, 3);
  sleep_ms(100);
  nvtxRangePop();
  CHECKED(cuProfilerStart());
  launch(kernel_named("second_window"), nullptr, 4);
  CHECKED(cuProfilerStop());
  nvtxRangeEnd(started);
  nvtxRangePop();
  launch(kernel_named("after"), nullptr, 5);
}

SCENARIO(keeps_errno) {
  CHECKED(cuInit(0));
  CUcontext context = nullptr;
  errno = EDOM;
  CHECKED(cuDevicePrimaryCtxRetain(&context, 0));
  CHECKED(cuCtxSetCurrent(context));
  nvtxRangePushA("range");
  errno = EDOM;
  launch(kernel_named("work"));
  nvtxRangePop();
  CHECKED(cuDevicePrimaryCtxRelease(0));
  puts(strerror(errno));
}

namespace {

void random_steps(unsigned seed, int devices) {
  std::mt19937 random(seed);
  const auto below = [&](size_t bound) { return random() % bound; };
  const int device = static_cast<int>(below(devices));
  use_device(device);
  std::vector<CUstream> streams = {nullptr, CU_STREAM_PER_THREAD, new_stream(), new_stream(CU_STREAM_DEFAULT)};
  std::vector<CUfunction> kernels = {kernel_named("k")};
  const CUdeviceptr memory = device_memory(8192);
  void* pinned = pinned_memory(4096);
  std::array<char, 4096> pageable{};
  for (int step = 0; step < 600; ++step) {
    CUstream& stream = streams[below(streams.size())];
    const size_t bytes = below(4096);
    switch (below(12)) {
      case 0:
        CHECKED(cuMemcpyHtoDAsync(memory, below(2) == 0 ? pinned : pageable.data(), bytes, stream));
        break;
      case 1:
        CHECKED(cuMemcpyDtoH(pageable.data(), memory, bytes));
        break;
      case 2:
        CHECKED(cuMemcpyAsync(memory, memory + 4096, bytes, stream));
        break;
      case 3:
        CHECKED(cuMemsetD16Async(memory, 1, bytes, stream));
        break;
      case 4:
        kernels.push_back(kernel_named("kernel_" + std::to_string(below(40))));
        break;
      case 5:
        below(2) == 0 ? nvtxRangePushA(("step " + std::to_string(step)).c_str()) : nvtxRangePop();
        break;
      case 6:
        CHECKED(cuStreamSynchronize(stream));
        break;
      case 7:
        CHECKED(cuStreamDestroy(streams[2]));
        streams[2] = new_stream();
        break;
      default:
        launch(kernels[below(kernels.size())], stream, static_cast<long>(below(8)));
    }
  }
}

}  // namespace

// random_program SEED DEVICES
SCENARIO(random_program) {
  nvtxInitialize(nullptr);  // NVTX's own start-up is a data race when several threads reach it
  use_device();
  const auto seed = static_cast<unsigned>(std::stoul(arguments[0]));
  on_threads(static_cast<int>(2 + seed % 5),
             [&](int index) { random_steps(seed * 100 + index, std::stoi(arguments[1])); });
}

// A CPU build of PyTorch has nowhere to send its ranges. This gives it NVTX, as a CUDA build has.
#include <nvtx3/nvToolsExt.h>
#include <torch/csrc/profiler/stubs/base.h>

namespace {

using torch::profiler::impl::ProfilerVoidEventStub;

struct Nvtx final : torch::profiler::impl::ProfilerStubs {
  Nvtx() { torch::profiler::impl::registerCUDAMethods(this); }
  void record(c10::DeviceIndex* /*device*/, ProfilerVoidEventStub* /*event*/, int64_t* /*ns*/) const override {}
  float elapsed(const ProfilerVoidEventStub* /*from*/, const ProfilerVoidEventStub* /*to*/) const override { return 0; }
  void mark(const char* name) const override { nvtxMarkA(name); }
  void rangePush(const char* name) const override { nvtxRangePushA(name); }
  void rangePop() const override { nvtxRangePop(); }
  bool enabled() const override { return true; }
  void onEachDevice(std::function<void(int)> /*action*/) const override {}
  void synchronize() const override {}
};

const Nvtx* const g_nvtx = new Nvtx;

}  // namespace

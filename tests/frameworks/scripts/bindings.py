"""Launches through cuda-bindings, which fetches every call from cuGetProcAddress_v2, inside nvtx-python's ranges."""

import nvtx
from cuda.bindings import driver, nvrtc


def checked(answer):
    error, *values = answer
    assert error == 0, error
    return values[0] if values else None


program = checked(nvrtc.nvrtcCreateProgram(b'extern "C" __global__ void nothing() {}', b"nothing.cu", 0, [], []))
checked(nvrtc.nvrtcCompileProgram(program, 0, []))
ptx = b" " * checked(nvrtc.nvrtcGetPTXSize(program))
checked(nvrtc.nvrtcGetPTX(program, ptx))

checked(driver.cuInit(0))
checked(driver.cuCtxSetCurrent(checked(driver.cuDevicePrimaryCtxRetain(0))))
kernel = checked(driver.cuModuleGetFunction(checked(driver.cuModuleLoadData(ptx)), b"nothing"))
config = driver.CUlaunchConfig()
config.gridDimX = config.gridDimY = config.gridDimZ = config.blockDimX = config.blockDimY = config.blockDimZ = 1
for _ in range(3):
    with nvtx.annotate("outer"), nvtx.annotate("inner", domain="own"):
        checked(driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0))
    started = nvtx.start_range("started")
    checked(driver.cuLaunchKernelEx(config, kernel, 0, 0))
    nvtx.end_range(started)
checked(driver.cuCtxSynchronize())
print("done")

"""Prints the ns that a launch takes from 40 Python frames deep, in bursts as launches.cpp has them."""

import ctypes
import statistics
import time

cuda = ctypes.CDLL("libcuda.so.1")
context, kernel = ctypes.c_void_p(), ctypes.c_void_p()
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuModuleGetFunction(ctypes.byref(kernel), None, b"work")


def burst(levels):
    if levels:
        return burst(levels - 1)
    time.sleep(0.01)
    began = time.perf_counter()
    for _ in range(1000):
        cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)
    return 1e6 * (time.perf_counter() - began)


print(statistics.median(burst(37) for _ in range(60)))

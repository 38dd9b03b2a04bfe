"""Runs four cells in the kernel that kernels/gshim/kernel.json describes, and prints their errors."""

from jupyter_client import KernelManager

CELLS = [
    """import ctypes
cuda, context, module, kernel = ctypes.CDLL("libcuda.so.1"), *(ctypes.c_void_p() for _ in range(3))
def launch():
    cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)""",
    """import torch
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0), cuda.cuCtxSetCurrent(context)
cuda.cuModuleLoadData(ctypes.byref(module), b"any"), cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"work")
launch()""",
    "torch.nn.ReLU()(torch.ones(1))\nlaunch()\n1 / 0",
    "launch()",
]

manager = KernelManager(kernel_name="gshim", transport="ipc")
manager.start_kernel()
client = manager.client()
client.start_channels()
client.wait_for_ready(timeout=60)
for cell in CELLS:
    print(client.execute_interactive(cell, timeout=60, output_hook=lambda _: None)["content"].get("ename"))
client.stop_channels()
manager.shutdown_kernel()

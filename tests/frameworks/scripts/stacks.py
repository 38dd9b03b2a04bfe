"""Launches a kernel from many kinds of Python stack, and prints each kernel's name with Python's own traceback."""

import asyncio
import ctypes
import json
import sys
import threading

cuda = ctypes.CDLL("libcuda.so.1")
context, module = ctypes.c_void_p(), ctypes.c_void_p()
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)
cuda.cuModuleLoadData(ctypes.byref(module), b"any")
stacks = {}


def launch(name):
    name, kernel, frames = f"{name}_takes_50us", ctypes.c_void_p(), []
    cuda.cuModuleGetFunction(ctypes.byref(kernel), module, name.encode())
    frame, line = sys._getframe(1), sys._getframe().f_lineno + 1
    cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)
    while frame:
        frames.insert(0, f"{frame.f_code.co_filename}:{frame.f_lineno} ({frame.f_code.co_name})")
        frame = frame.f_back
    stacks[name] = [*frames, f"{__file__}:{line} (launch)"]


class Made:
    def __init__(self, name):
        if name:
            launch(name)


def generate(name):
    yield launch(name)


async def wait(name):
    await asyncio.sleep(0)
    launch(name)


def recurse(name, depth):
    return recurse(name, depth - 1) if depth else launch(name)


def work(thread):
    cuda.cuCtxSetCurrent(context)
    for step in range(300):  # the interpreter specialises a call that it sees often
        Made(f"made{thread}" if step == 299 else "")
    list(generate(f"generated{thread}"))
    sorted([1], key=lambda _: launch(f"called_back{thread}"))
    recurse(f"deep{thread}", 100)
    loop = asyncio.new_event_loop()
    loop.run_until_complete(wait(f"awaited{thread}"))
    loop.close()


threads = [threading.Thread(target=work, args=[at]) for at in range(3)]
for each in threads:
    each.start()
work("main")
for each in threads:
    each.join()
# Each is freed before the next is made, most likely at the same address.
for at, file in enumerate(["/données/é.py", "/学習/模型.py", "/😀/a.py", "/a/1.py", "/a/2.py", "<string>", "<string>"]):
    exec(compile("\n" * at + f"def 学ぶ(): launch('made_up{at}')\n学ぶ()", file, "exec"))
print(json.dumps(stacks))

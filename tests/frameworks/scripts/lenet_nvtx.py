"""LeNet under emit_nvtx. As in PyProf's example, the profiler is started in each step and stopped once."""

import torch
from torch.cuda import profiler

from lenet import Training

training = Training()
with torch.autograd.profiler.emit_nvtx(record_shapes=True):
    for step in range(6):
        profiler.start()
        with torch.cuda.nvtx.range("step"):
            print(step, training.step())
    profiler.stop()
    for _ in range(4):
        training.step()
print("done")

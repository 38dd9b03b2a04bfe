"""Ten warm LeNet steps, under torch.profiler (given a path for its trace) or between cudaProfilerStart and Stop."""

import sys
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "scripts"))
from lenet import Training


def steps(count):
    for _ in range(count):
        training.step()
    torch.cuda.synchronize()


training = Training()
steps(3)
if len(sys.argv) > 1:
    activities = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
    with torch.profiler.profile(activities=activities) as profile:
        steps(10)
    profile.export_chrome_trace(sys.argv[1])
else:
    torch.cuda.profiler.start()
    steps(10)
    torch.cuda.profiler.stop()

"""Five LeNet steps, in the way that the argument names. It prints what torch.profiler counted, if that ran."""

import contextlib
import json
import sys

import torch

from lenet import Training

training = Training()
around = {
    "emit_nvtx": torch.autograd.profiler.emit_nvtx,
    "autocast": torch.cuda.amp.autocast,
    "profiler": lambda: torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]),
}.get(sys.argv[1], contextlib.nullcontext)
training.step()
torch.cuda.profiler.start()
with around() as profile:
    for _ in range(5):
        training.step()
torch.cuda.profiler.stop()
if sys.argv[1] == "profiler":
    averages = profile.key_averages()
    print(json.dumps({"counts": {each.key: each.count for each in averages}, "table": averages.table()}))

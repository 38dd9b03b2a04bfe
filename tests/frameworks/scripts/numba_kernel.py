"""A kernel compiled by numba-cuda."""

import numpy
from numba import cuda


@cuda.jit
def add_one(values):
    values[cuda.grid(1)] += 1


values = cuda.to_device(numpy.arange(128 * 256, dtype="float32"))
for _ in range(3):
    add_one[128, 256](values)
print(values.copy_to_host().shape)

// Device memory is zeroed host memory.
#pragma once

#include <cuda.h>

#include <cstddef>

namespace sim {

enum class Kind { Pageable, Pinned, Device, Managed, Array };

struct Allocation {
  CUdeviceptr base;
  size_t bytes;
  Kind kind;
  int device;
};

struct Array {
  CUDA_ARRAY3D_DESCRIPTOR shape;
  size_t element_bytes;
  CUdeviceptr data;
};

/// An address that the driver does not know is pageable.
Allocation allocation_at(CUdeviceptr address);

}  // namespace sim

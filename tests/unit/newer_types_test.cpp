#include "intercept/newer_types.h"

#include "catch.h"

using namespace gshim;

#define SAME_PLACE(Ours, our_field, Theirs, their_field) \
  CHECK(offsetof(Ours, our_field) == offsetof(Theirs, their_field))

TEST_CASE("the shim's copies of newer structures match cuda.h") {
  CHECK(sizeof(LaunchAttribute) == sizeof(CUlaunchAttribute));
  SAME_PLACE(LaunchAttribute, value, CUlaunchAttribute, value);
  CHECK(LaunchAttribute::kCooperative == CU_LAUNCH_ATTRIBUTE_COOPERATIVE);
  CHECK(LaunchAttribute::kProgrammaticSerialization == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
  SAME_PLACE(LaunchConfig, block, CUlaunchConfig, blockDimX);
  SAME_PLACE(LaunchConfig, dynamic_shared, CUlaunchConfig, sharedMemBytes);
  SAME_PLACE(LaunchConfig, stream, CUlaunchConfig, hStream);
  SAME_PLACE(LaunchConfig, attributes, CUlaunchConfig, attrs);
  SAME_PLACE(LaunchConfig, attribute_count, CUlaunchConfig, numAttrs);

  CHECK(sizeof(BatchedCopy3D) == sizeof(CUDA_MEMCPY3D_BATCH_OP));
  SAME_PLACE(BatchedCopy3D, destination, CUDA_MEMCPY3D_BATCH_OP, dst);
  SAME_PLACE(BatchedCopy3D, extent, CUDA_MEMCPY3D_BATCH_OP, extent);
  SAME_PLACE(CopyOperand, pointer, CUmemcpy3DOperand, op.ptr.ptr);
  SAME_PLACE(CopyOperand, array, CUmemcpy3DOperand, op.array.array);
  CHECK(CopyOperand::kArray == CU_MEMCPY_OPERAND_TYPE_ARRAY);
  CHECK(sizeof(DecompressParams) == sizeof(CUmemDecompressParams));
  SAME_PLACE(DecompressParams, source_bytes, CUmemDecompressParams, srcNumBytes);

  CHECK(sizeof(KernelNodeParams) == sizeof(CUDA_KERNEL_NODE_PARAMS_v2));
  SAME_PLACE(KernelNodeParams, kernel, CUDA_KERNEL_NODE_PARAMS_v2, kern);
  SAME_PLACE(AnyNodeParams, kernel.kernel, CUgraphNodeParams, kernel.kern);
  SAME_PLACE(AnyNodeParams, child, CUgraphNodeParams, graph.graph);
}

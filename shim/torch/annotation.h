// GSHIM_TORCH: runs annotate.py, which is part of the library, inside the program's interpreter.
#pragma once

namespace gshim {

/// For the moment at which Python looks up the entry point of an extension called _C, as PyTorch's is.
/// The thread then holds the GIL and is inside `import torch`, so a program that has no torch is never touched.
void offer_torch_annotation();

}  // namespace gshim

// What device code can use of <float.h>, for NVRTC, which has no host headers.
#pragma once
#include <cuda/std/cfloat>

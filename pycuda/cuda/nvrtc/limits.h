// What device code can use of <limits.h>, for NVRTC, which has no host headers.
#pragma once
#include <cuda/std/climits>

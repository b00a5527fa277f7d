// What device code can use of <stdint.h>, for NVRTC, which has no host headers.
#pragma once
#include <cuda/std/cstdint>

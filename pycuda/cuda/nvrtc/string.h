// What device code can use of <string.h>, for NVRTC, which has no host headers.
#pragma once
// memcpy and memset are built in.

// What device code can use of <stddef.h>, for NVRTC, which has no host headers.
#pragma once
// size_t and ptrdiff_t are built in.

// What device code can use of <assert.h>, for NVRTC, which has no host headers.
#pragma once
// assert is built in.

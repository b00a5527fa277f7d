// What device code can use of <stdlib.h>, for NVRTC, which has no host headers.
#pragma once
// malloc, free and abs are built in.

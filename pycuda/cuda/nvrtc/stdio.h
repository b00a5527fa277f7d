// What device code can use of <stdio.h>, for NVRTC, which has no host headers.
#pragma once
// printf is built in.

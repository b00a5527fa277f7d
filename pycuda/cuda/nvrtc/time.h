// What device code can use of <time.h>, for NVRTC, which has no host headers.
#pragma once
#include "stddef.h"

#ifndef __PYCUDA_INT64  // see <stdint.h>
#define __PYCUDA_INT64 long long
#endif

// clock and clock_t are built in.
typedef __PYCUDA_INT64 time_t;

#ifdef __LP64__
#define CLOCKS_PER_SEC 1000000L
#else  // Windows
#define CLOCKS_PER_SEC 1000L
#endif

// What device code can use of <float.h>, for NVRTC, which has no host headers.
#pragma once

#ifndef FLT_EPSILON
#define FLT_EPSILON 1.19209289550781250e-7F
#define FLT_MIN 1.17549435082228751e-38F
#define DBL_EPSILON 2.2204460492503131e-16
#define DBL_MIN 2.2250738585072014e-308
#endif

#ifndef FLT_MAX
#define FLT_MAX 3.402823466E+38F
#define DBL_MAX 1.7976931348623158e+308
#endif

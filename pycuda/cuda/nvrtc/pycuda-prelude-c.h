// The names of the C library that nvcc provides with no #include.
#pragma once
#include "pycuda-prelude-bare.h"

#ifdef __LP64__  // not Windows
// The C library replaces a -D option for one of these.
#undef INFINITY
#undef NAN
#undef HUGE_VALF
#undef HUGE_VAL
#undef HUGE_VALL
#undef MAXFLOAT
#undef M_E
#undef M_LOG2E
#undef M_LOG10E
#undef M_LN2
#undef M_LN10
#undef M_PI
#undef M_PI_2
#undef M_PI_4
#undef M_1_PI
#undef M_2_PI
#undef M_2_SQRTPI
#undef M_SQRT2
#undef M_SQRT1_2
#undef M_PIf

// GCC's description of the platform. Undefined, any two of these would be equal in an #if.
#define __ORDER_LITTLE_ENDIAN__ 1234
#define __ORDER_BIG_ENDIAN__ 4321
#define __ORDER_PDP_ENDIAN__ 3412
#define __BYTE_ORDER__ __ORDER_LITTLE_ENDIAN__
#define __SIZEOF_SHORT__ 2
#define __SIZEOF_INT__ 4
#define __SIZEOF_LONG__ 8
#define __SIZEOF_LONG_LONG__ 8
#define __SIZEOF_POINTER__ 8
#endif

#include "limits.h"
#include "math.h"
#include "stddef.h"
#include "stdio.h"
#include "stdlib.h"
#include "sys/types.h"
#include "time.h"

// What device code can use of <math.h>, for NVRTC, which has no host headers.
#pragma once
#include "pycuda-math-overloads.h"

// nvcc includes <math.h> before the source, so a definition of the source's own prevails.
// Without the casts, NVRTC takes these for a syntax error in the initialiser of a member.
#ifndef INFINITY
#define INFINITY ((float) __INFINITY__)
#endif
#ifndef NAN
#define NAN ((float) __NAN__)
#endif
#ifndef HUGE_VALF
#define HUGE_VALF ((float) __INFINITY__)
#endif
#ifndef HUGE_VAL
#define HUGE_VAL ((double) __INFINITY__)
#endif
#ifndef HUGE_VALL
#define HUGE_VALL ((long double) __INFINITY__)
#endif
#ifndef MAXFLOAT
#define MAXFLOAT 3.40282347e+38F
#endif

#ifndef M_E
#define M_E 2.7182818284590452354
#endif
#ifndef M_LOG2E
#define M_LOG2E 1.4426950408889634074
#endif
#ifndef M_LOG10E
#define M_LOG10E 0.43429448190325182765
#endif
#ifndef M_LN2
#define M_LN2 0.69314718055994530942
#endif
#ifndef M_LN10
#define M_LN10 2.30258509299404568402
#endif
#ifndef M_PI
#define M_PI 3.14159265358979323846
#endif
#ifndef M_PI_2
#define M_PI_2 1.57079632679489661923
#endif
#ifndef M_PI_4
#define M_PI_4 0.78539816339744830962
#endif
#ifndef M_1_PI
#define M_1_PI 0.31830988618379067154
#endif
#ifndef M_2_PI
#define M_2_PI 0.63661977236758134308
#endif
#ifndef M_2_SQRTPI
#define M_2_SQRTPI 1.12837916709551257390
#endif
#ifndef M_SQRT2
#define M_SQRT2 1.41421356237309504880
#endif
#ifndef M_SQRT1_2
#define M_SQRT1_2 0.70710678118654752440
#endif

#ifndef M_PIf
#define M_Ef 2.7182818284590452354f
#define M_LOG2Ef 1.4426950408889634074f
#define M_LOG10Ef 0.43429448190325182765f
#define M_LN2f 0.69314718055994530942f
#define M_LN10f 2.30258509299404568402f
#define M_PIf 3.14159265358979323846f
#define M_PI_2f 1.57079632679489661923f
#define M_PI_4f 0.78539816339744830962f
#define M_1_PIf 0.31830988618379067154f
#define M_2_PIf 0.63661977236758134308f
#define M_2_SQRTPIf 1.12837916709551257390f
#define M_SQRT2f 1.41421356237309504880f
#define M_SQRT1_2f 0.70710678118654752440f
#endif

// libcu++ has values of its own for these, which are not those of every platform.
#undef FP_NAN
#undef FP_INFINITE
#undef FP_ZERO
#undef FP_SUBNORMAL
#undef FP_NORMAL
#undef FP_ILOGB0
#undef FP_ILOGBNAN
#ifdef __LP64__
#define FP_NAN 0
#define FP_INFINITE 1
#define FP_ZERO 2
#define FP_SUBNORMAL 3
#define FP_NORMAL 4
#else  // Windows
#define FP_NAN 2
#define FP_INFINITE 1
#define FP_ZERO 0
#define FP_SUBNORMAL (-2)
#define FP_NORMAL (-1)
#endif

#ifndef __LP64__  // Windows
#define FP_ILOGB0 (-2147483647 - 1)
#define FP_ILOGBNAN 2147483647
#elif '\xff' > 0  // ARM
#define FP_ILOGB0 (-2147483647)
#define FP_ILOGBNAN 2147483647
#else
#define FP_ILOGB0 (-2147483647 - 1)
#define FP_ILOGBNAN (-2147483647 - 1)
#endif

#define MATH_ERRNO 1
#define MATH_ERREXCEPT 2

typedef float float_t;
typedef double double_t;

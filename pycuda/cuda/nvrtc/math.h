// What device code can use of <math.h>, for NVRTC, which has no host headers.
#pragma once

#ifndef INFINITY
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)
#endif

#ifndef M_PI
#define M_E 2.718281828459045
#define M_LOG2E 1.4426950408889634
#define M_LOG10E 0.4342944819032518
#define M_LN2 0.6931471805599453
#define M_LN10 2.302585092994046
#define M_PI 3.141592653589793
#define M_PI_2 1.5707963267948966
#define M_PI_4 0.7853981633974483
#define M_1_PI 0.3183098861837907
#define M_2_PI 0.6366197723675814
#define M_2_SQRTPI 1.1283791670955126
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476
#endif

// NVRTC has the functions for float and double. As in <cmath>, other arguments become double.
extern "C++" {
template <class T> struct pycuda_number { };
#define PYCUDA_NUMBER(T) template <> struct pycuda_number<T> { typedef double type; };
PYCUDA_NUMBER(bool) PYCUDA_NUMBER(char) PYCUDA_NUMBER(signed char) PYCUDA_NUMBER(unsigned char)
PYCUDA_NUMBER(short) PYCUDA_NUMBER(unsigned short) PYCUDA_NUMBER(int) PYCUDA_NUMBER(unsigned)
PYCUDA_NUMBER(long) PYCUDA_NUMBER(unsigned long) PYCUDA_NUMBER(long long)
PYCUDA_NUMBER(unsigned long long) PYCUDA_NUMBER(float) PYCUDA_NUMBER(double)
#undef PYCUDA_NUMBER

#define PYCUDA_UNARY(F) \
  template <class T> __device__ typename pycuda_number<T>::type F(T x) { return F(double(x)); }
PYCUDA_UNARY(fabs) PYCUDA_UNARY(ceil) PYCUDA_UNARY(floor) PYCUDA_UNARY(round) PYCUDA_UNARY(sqrt)
PYCUDA_UNARY(exp) PYCUDA_UNARY(log) PYCUDA_UNARY(log2) PYCUDA_UNARY(log10)
PYCUDA_UNARY(sin) PYCUDA_UNARY(cos) PYCUDA_UNARY(tan) PYCUDA_UNARY(asin) PYCUDA_UNARY(acos)
PYCUDA_UNARY(atan) PYCUDA_UNARY(sinh) PYCUDA_UNARY(cosh) PYCUDA_UNARY(tanh)
#undef PYCUDA_UNARY

#define PYCUDA_BINARY(F) \
  template <class T, class U, class = typename pycuda_number<U>::type> __device__ \
  typename pycuda_number<T>::type F(T x, U y) { return F(double(x), double(y)); }
PYCUDA_BINARY(pow) PYCUDA_BINARY(fmin) PYCUDA_BINARY(fmax) PYCUDA_BINARY(fmod)
PYCUDA_BINARY(atan2) PYCUDA_BINARY(hypot)
#undef PYCUDA_BINARY
}

// NVRTC has the math functions for float and double. As in <cmath>, other arguments become double.
#pragma once

extern "C++" {
// Has the member __type, which is _Ret, only if _Tp is a number.
template <class _Tp, class _Ret = double> struct __pycuda_number { };
#define __PYCUDA_NUMBER(_Tp) \
  template <class _Ret> struct __pycuda_number<_Tp, _Ret> { typedef _Ret __type; };
__PYCUDA_NUMBER(bool) __PYCUDA_NUMBER(char) __PYCUDA_NUMBER(signed char)
__PYCUDA_NUMBER(unsigned char) __PYCUDA_NUMBER(short) __PYCUDA_NUMBER(unsigned short)
__PYCUDA_NUMBER(int) __PYCUDA_NUMBER(unsigned) __PYCUDA_NUMBER(long) __PYCUDA_NUMBER(unsigned long)
__PYCUDA_NUMBER(long long) __PYCUDA_NUMBER(unsigned long long) __PYCUDA_NUMBER(float)
__PYCUDA_NUMBER(double)
#undef __PYCUDA_NUMBER

#define __PYCUDA_UNARY_AS(_Ret, _Name) \
  template <class _Tp> __device__ typename __pycuda_number<_Tp, _Ret>::__type _Name(_Tp __x) \
  { return _Name(double(__x)); }
#define __PYCUDA_UNARY(_Name) __PYCUDA_UNARY_AS(double, _Name)
__PYCUDA_UNARY(acos) __PYCUDA_UNARY(acosh) __PYCUDA_UNARY(asin) __PYCUDA_UNARY(asinh)
__PYCUDA_UNARY(atan) __PYCUDA_UNARY(atanh) __PYCUDA_UNARY(cbrt) __PYCUDA_UNARY(ceil)
__PYCUDA_UNARY(cos) __PYCUDA_UNARY(cosh) __PYCUDA_UNARY(erf) __PYCUDA_UNARY(erfc)
__PYCUDA_UNARY(exp) __PYCUDA_UNARY(exp2) __PYCUDA_UNARY(expm1) __PYCUDA_UNARY(fabs)
__PYCUDA_UNARY(floor) __PYCUDA_UNARY(lgamma) __PYCUDA_UNARY(log) __PYCUDA_UNARY(log10)
__PYCUDA_UNARY(log1p) __PYCUDA_UNARY(log2) __PYCUDA_UNARY(logb) __PYCUDA_UNARY(nearbyint)
__PYCUDA_UNARY(rint) __PYCUDA_UNARY(round) __PYCUDA_UNARY(sin) __PYCUDA_UNARY(sinh)
__PYCUDA_UNARY(sqrt) __PYCUDA_UNARY(tan) __PYCUDA_UNARY(tanh) __PYCUDA_UNARY(tgamma)
__PYCUDA_UNARY(trunc) __PYCUDA_UNARY_AS(int, ilogb) __PYCUDA_UNARY_AS(long, lrint)
__PYCUDA_UNARY_AS(long, lround) __PYCUDA_UNARY_AS(long long, llrint)
__PYCUDA_UNARY_AS(long long, llround) __PYCUDA_UNARY_AS(bool, isfinite)
__PYCUDA_UNARY_AS(bool, isinf) __PYCUDA_UNARY_AS(bool, isnan) __PYCUDA_UNARY_AS(bool, signbit)
#undef __PYCUDA_UNARY
#undef __PYCUDA_UNARY_AS

#define __PYCUDA_IF_NUMBERS(_Ret) \
  typename __pycuda_number<_Tp, typename __pycuda_number<_Up, _Ret>::__type>::__type
#define __PYCUDA_BINARY(_Name) \
  template <class _Tp, class _Up> __device__ __PYCUDA_IF_NUMBERS(double) _Name(_Tp __x, _Up __y) \
  { return _Name(double(__x), double(__y)); }
__PYCUDA_BINARY(atan2) __PYCUDA_BINARY(copysign) __PYCUDA_BINARY(fdim) __PYCUDA_BINARY(fmax)
__PYCUDA_BINARY(fmin) __PYCUDA_BINARY(fmod) __PYCUDA_BINARY(hypot) __PYCUDA_BINARY(nextafter)
__PYCUDA_BINARY(pow) __PYCUDA_BINARY(remainder)
#undef __PYCUDA_BINARY

template <class _Tp, class _Up> __device__ __PYCUDA_IF_NUMBERS(double)
remquo(_Tp __x, _Up __y, int *__q) { return remquo(double(__x), double(__y), __q); }

template <class _Tp, class _Up, class _Vp> __device__
__PYCUDA_IF_NUMBERS(typename __pycuda_number<_Vp>::__type)
fma(_Tp __x, _Up __y, _Vp __z) { return fma(double(__x), double(__y), double(__z)); }
#undef __PYCUDA_IF_NUMBERS

// Here only the first argument decides, so a float stays a float.
template <class _Tp> struct __pycuda_integer : __pycuda_number<_Tp> { };
template <> struct __pycuda_integer<float> { };
template <> struct __pycuda_integer<double> { };
#define __PYCUDA_WITH(_Up, _Name) \
  template <class _Tp> __device__ typename __pycuda_integer<_Tp>::__type _Name(_Tp __x, _Up __y) \
  { return _Name(double(__x), __y); }
__PYCUDA_WITH(int *, frexp) __PYCUDA_WITH(int, ldexp) __PYCUDA_WITH(int, scalbn)
__PYCUDA_WITH(long, scalbln)
#undef __PYCUDA_WITH
}

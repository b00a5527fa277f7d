// What comes before every source. Alone, it serves one that conflicts with the other preludes.
#pragma once

// Since C++11, pow(x, 3) is pow(double(x), 3.0). NVRTC still has C++03's overloads for an int,
// which give other values, and which no declaration can replace. So a call of one is made
// ambiguous. The source is then compiled again, with pow as a macro for a set that lacks them.
#if __cplusplus >= 201103L && !defined(pow)
#ifndef __PYCUDA_OWN_POW
struct __pycuda_ambiguous;
__device__ double pow(float, int, __pycuda_ambiguous * = 0);
__device__ double pow(double, int, __pycuda_ambiguous * = 0);
#else
__device__ __forceinline__ float __pycuda_pow(float __x, float __y) { return pow(__x, __y); }
__device__ __forceinline__ double __pycuda_pow(double __x, double __y) { return pow(__x, __y); }
#define pow __pycuda_pow
#include "pycuda-math-overloads.h"
#endif
#endif

// This only had NVRTC declare the device runtime, as it does for relocatable code.
#ifdef __PYCUDA_DEVICE_RUNTIME
#undef __CUDACC_EWP__
#endif

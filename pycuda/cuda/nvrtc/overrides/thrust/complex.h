// thrust::complex without its streams and its conversions from and to std::complex, which are
// host code. They only need to be declared.
#pragma once
#include <thrust/detail/config.h>
#if CCCL_VERSION < 2008000
#error "With NVRTC, <thrust/complex.h> needs CUDA 12.9. Use <cuda/std/complex>, or backend='nvcc'."
#endif
#include <thrust/detail/type_traits.h>
#include <thrust/type_traits/is_trivially_relocatable.h>

namespace std {
template <class> class complex;
template <class, class> class basic_istream;
template <class, class> class basic_ostream;
}

#define __PYCUDA_IN_THRUST_COMPLEX
#undef _CCCL_HOST
#define _CCCL_HOST __device__
#include_next <thrust/complex.h>
#undef _CCCL_HOST
#define _CCCL_HOST __host__
#undef __PYCUDA_IN_THRUST_COMPLEX

// The part of cuRAND's host interface that PyCUDA calls, bound on first use.
// Building PyCUDA and importing pycuda.driver therefore need no cuRAND.

#ifndef PYCUDA_HEADER_SEEN_CURAND_ON_DEMAND_HPP
#define PYCUDA_HEADER_SEEN_CURAND_ON_DEMAND_HPP

#include <cstdint>
#include <boost/python.hpp>

typedef int curandStatus_t;
const curandStatus_t CURAND_STATUS_SUCCESS = 0;

enum curandDirectionVectorSet_t
{
  CURAND_DIRECTION_VECTORS_32_JOEKUO6 = 101,
  CURAND_SCRAMBLED_DIRECTION_VECTORS_32_JOEKUO6 = 102,
  CURAND_DIRECTION_VECTORS_64_JOEKUO6 = 103,
  CURAND_SCRAMBLED_DIRECTION_VECTORS_64_JOEKUO6 = 104
};

typedef unsigned int curandDirectionVectors32_t[32];
typedef unsigned long long curandDirectionVectors64_t[64];

// The caller holds the GIL. A missing library raises ImportError.
#define PYCUDA_CURAND_FUNCTION(NAME) \
  template <class... Args> \
  curandStatus_t NAME(Args... args) \
  { \
    const std::uintptr_t address = boost::python::extract<std::uintptr_t>( \
        boost::python::import("pycuda._curand_library").attr("address")(#NAME)); \
    return reinterpret_cast<curandStatus_t (*)(Args...)>(address)(args...); \
  }

PYCUDA_CURAND_FUNCTION(curandGetVersion)
PYCUDA_CURAND_FUNCTION(curandGetDirectionVectors32)
PYCUDA_CURAND_FUNCTION(curandGetDirectionVectors64)
PYCUDA_CURAND_FUNCTION(curandGetScrambleConstants32)
PYCUDA_CURAND_FUNCTION(curandGetScrambleConstants64)

#undef PYCUDA_CURAND_FUNCTION

#endif

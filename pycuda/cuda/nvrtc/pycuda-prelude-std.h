// The names of the C library that nvcc provides with no #include, also in namespace std.
#pragma once
#include "pycuda-prelude-c.h"
#include "cmath"
#include "cstddef"
#include "cstdlib"

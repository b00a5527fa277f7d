// The names of the C and C++ libraries that nvcc provides with no #include.
#pragma once
#include "pycuda-prelude-std.h"
#include "algorithm"
#include "limits"
#include "type_traits"
#include "utility"

// In CUDA 12.8, libcu++ replaces the offsetof of <stddef.h> with one that is not a constant.
#pragma once
#undef offsetof
#include_next <cuda/std/__cuda/cstddef_prelude.h>
#undef offsetof
#define offsetof(_Tp, ...) ((size_t) __INTADDR__(&((_Tp *) 0)->__VA_ARGS__))

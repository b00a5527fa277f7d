// What device code can use of <stddef.h>, for NVRTC, which has no host headers.
#pragma once
// size_t and ptrdiff_t are built in.

// The built-in NULL is an int, and libcu++'s offsetof is not a constant.
#undef NULL
#undef offsetof
#define offsetof(_Tp, ...) ((size_t) __INTADDR__(&((_Tp *) 0)->__VA_ARGS__))

#ifdef __LP64__
#define NULL 0L
typedef struct { long long __integer; long double __real; } max_align_t;
#else  // Windows
#define NULL 0
typedef double max_align_t;
#endif

#if __cplusplus >= 201103L
typedef decltype(nullptr) nullptr_t;
#endif

// What device code can use of <stdint.h>, for NVRTC, which has no host headers.
#ifndef __PYCUDA_STDINT_H
#define __PYCUDA_STDINT_H

// The 64-bit types are long long, as in libcu++. With nvcc on Linux they are long, and a source
// that says so itself is compiled with __PYCUDA_INT64 defined as long.
#ifndef __PYCUDA_INT64
#define __PYCUDA_INT64 long long
#endif

typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef __PYCUDA_INT64 int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
typedef unsigned __PYCUDA_INT64 uint64_t;

#define INT8_MIN (-128)
#define INT16_MIN (-32768)
#define INT32_MIN (-INT32_MAX - 1)
#define INT64_MIN (-INT64_MAX - 1)
#define INT8_MAX 127
#define INT16_MAX 32767
#define INT32_MAX 2147483647
#define INT64_MAX 9223372036854775807LL
#define UINT8_MAX 255
#define UINT16_MAX 65535
#define UINT32_MAX 4294967295U
#define UINT64_MAX 18446744073709551615ULL

#define INT8_C(__c) __c
#define INT16_C(__c) __c
#define INT32_C(__c) __c
#define INT64_C(__c) __c##LL
#define INTMAX_C(__c) __c##LL
#define UINT8_C(__c) __c
#define UINT16_C(__c) __c
#define UINT32_C(__c) __c##U
#define UINT64_C(__c) __c##ULL
#define UINTMAX_C(__c) __c##ULL

typedef int8_t int_least8_t;
typedef uint8_t uint_least8_t;
#define INT_LEAST8_MIN INT8_MIN
#define INT_LEAST8_MAX INT8_MAX
#define UINT_LEAST8_MAX UINT8_MAX

typedef int16_t int_least16_t;
typedef uint16_t uint_least16_t;
#define INT_LEAST16_MIN INT16_MIN
#define INT_LEAST16_MAX INT16_MAX
#define UINT_LEAST16_MAX UINT16_MAX

typedef int32_t int_least32_t;
typedef uint32_t uint_least32_t;
#define INT_LEAST32_MIN INT32_MIN
#define INT_LEAST32_MAX INT32_MAX
#define UINT_LEAST32_MAX UINT32_MAX

typedef int64_t int_least64_t;
typedef uint64_t uint_least64_t;
#define INT_LEAST64_MIN INT64_MIN
#define INT_LEAST64_MAX INT64_MAX
#define UINT_LEAST64_MAX UINT64_MAX

typedef int8_t int_fast8_t;
typedef uint8_t uint_fast8_t;
#define INT_FAST8_MIN INT8_MIN
#define INT_FAST8_MAX INT8_MAX
#define UINT_FAST8_MAX UINT8_MAX

typedef int64_t int_fast64_t;
typedef uint64_t uint_fast64_t;
#define INT_FAST64_MIN INT64_MIN
#define INT_FAST64_MAX INT64_MAX
#define UINT_FAST64_MAX UINT64_MAX

typedef int64_t intptr_t;
typedef uint64_t uintptr_t;
#define INTPTR_MIN INT64_MIN
#define INTPTR_MAX INT64_MAX
#define UINTPTR_MAX UINT64_MAX

typedef int64_t intmax_t;
typedef uint64_t uintmax_t;
#define INTMAX_MIN INT64_MIN
#define INTMAX_MAX INT64_MAX
#define UINTMAX_MAX UINT64_MAX

#ifdef __LP64__
typedef long int_fast16_t, int_fast32_t;
typedef unsigned long uint_fast16_t, uint_fast32_t;
#define PTRDIFF_MAX 9223372036854775807L
#define SIZE_MAX 18446744073709551615UL
#define INT_FAST32_MAX PTRDIFF_MAX
#define UINT_FAST32_MAX SIZE_MAX
#define WINT_MAX UINT32_MAX
#define WINT_MIN 0U
#else  // Windows
typedef int int_fast16_t, int_fast32_t;
typedef unsigned int uint_fast16_t, uint_fast32_t;
#define PTRDIFF_MAX INT64_MAX
#define SIZE_MAX UINT64_MAX
#define INT_FAST32_MAX INT32_MAX
#define UINT_FAST32_MAX UINT32_MAX
#define WINT_MAX UINT16_MAX
#define WINT_MIN 0
#endif
#define PTRDIFF_MIN (-PTRDIFF_MAX - 1)
#define INT_FAST32_MIN (-INT_FAST32_MAX - 1)
#define INT_FAST16_MIN INT_FAST32_MIN
#define INT_FAST16_MAX INT_FAST32_MAX
#define UINT_FAST16_MAX UINT_FAST32_MAX
#define SIG_ATOMIC_MIN INT32_MIN
#define SIG_ATOMIC_MAX INT32_MAX

#ifndef __LP64__  // Windows
#define WCHAR_MIN 0
#define WCHAR_MAX UINT16_MAX
#elif '\xff' > 0  // ARM
#define WCHAR_MIN 0U
#define WCHAR_MAX UINT32_MAX
#else
#define WCHAR_MIN INT32_MIN
#define WCHAR_MAX INT32_MAX
#endif

#endif

// What device code can use of <sys/types.h>, for NVRTC, which has no host headers.
#pragma once

#ifndef __PYCUDA_INT64  // see <stdint.h>
#define __PYCUDA_INT64 long long
#endif

typedef ptrdiff_t ssize_t;
typedef unsigned char u_char, u_int8_t;
typedef unsigned short ushort, u_short, u_int16_t;
typedef unsigned int uint, u_int, u_int32_t;
typedef unsigned long ulong, u_long;
typedef unsigned __PYCUDA_INT64 u_int64_t;

// As in <stdint.h>. The C library leaves out the unsigned ones here.
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef __PYCUDA_INT64 int64_t;

#ifdef __LP64__  // not Windows
#define __WORDSIZE 64
#define __LITTLE_ENDIAN 1234
#define __BIG_ENDIAN 4321
#define __PDP_ENDIAN 3412
#define __BYTE_ORDER __LITTLE_ENDIAN
#define LITTLE_ENDIAN __LITTLE_ENDIAN
#define BIG_ENDIAN __BIG_ENDIAN
#define PDP_ENDIAN __PDP_ENDIAN
#define BYTE_ORDER __BYTE_ORDER
#endif

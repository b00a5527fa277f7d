// Host code. See <thrust/complex.h>.

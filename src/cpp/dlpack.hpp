// The binary layout of DLPack 1.x, as far as a consumer that only borrows an array needs it.
// See https://dmlc.github.io/dlpack/latest/c_api.html.

#ifndef PYCUDA_HEADER_SEEN_DLPACK_HPP
#define PYCUDA_HEADER_SEEN_DLPACK_HPP

#include <stdint.h>

namespace pycuda { namespace dlpack
{
  const uint32_t major_version = 1;
  const int32_t cuda_device = 2;
  const uint64_t read_only_flag = 1, copied_flag = 2;

  // A capsule named "dltensor" points to a struct that starts with this.
  struct tensor
  {
    void *data;
    int32_t device_type, device_id;
    int32_t rank;
    uint8_t type_code, bits;
    uint16_t lanes;
    const int64_t *shape;
    const int64_t *strides;  // in elements; null means C order
    uint64_t byte_offset;
  };

  // In a capsule named "dltensor_versioned". With another major version, the rest may differ.
  struct versioned_tensor
  {
    uint32_t major, minor;
    void *owner, *deleter;
    uint64_t flags;
    tensor view;
  };

  // In the capsule __dlpack_c_exchange_api__ of an array's type. A function that fails returns
  // -1 and sets a Python exception.
  struct exchange_api
  {
    uint32_t major, minor;
    const exchange_api *older;
    void *allocate, *export_owned, *import_owned;
    int (*borrow)(void *array, tensor *view);  // may be null; valid until Python code runs
    int (*current_stream)(int32_t device_type, int32_t device_id, void **stream);
  };
} }

#endif

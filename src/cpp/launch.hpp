// The driver calls behind pycuda.compiler.Kernel. A stream is a raw handle here, so that it may
// belong to another library.

#ifndef PYCUDA_HEADER_SEEN_LAUNCH_HPP
#define PYCUDA_HEADER_SEEN_LAUNCH_HPP

#include <climits>
#include <vector>
#include <cuda.hpp>

#if CUDAPP_CUDA_VERSION >= 9000

namespace pycuda
{
  // One to three extents, from a Python integer or a tuple of them.
  struct launch_extents
  {
    unsigned axis[3];

    explicit launch_extents(PyObject *value) : axis{1, 1, 1}
    {
      if (!PyTuple_Check(value))
        axis[0] = extent(value);
      else if (PyTuple_GET_SIZE(value) < 1 || PyTuple_GET_SIZE(value) > 3)
        throw error("launch", CUDA_ERROR_INVALID_VALUE, "there must be one to three dimensions");
      else
        for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(value); ++i)
          axis[i] = extent(PyTuple_GET_ITEM(value, i));
    }

    bool empty() const { return !(axis[0] && axis[1] && axis[2]); }

    static unsigned extent(PyObject *value)
    {
      const Py_ssize_t result = PyNumber_AsSsize_t(value, NULL);
      if (result == -1 && PyErr_Occurred())
        throw py::error_already_set();
      if (result < 0 || result > INT_MAX)
        throw error("launch", CUDA_ERROR_INVALID_VALUE, "a size is out of range");
      return unsigned(result);
    }
  };

  // Parameter i is read from the bytes `arguments` at offsets[i]. The driver knows how long each
  // is, and where the kernel expects it. An empty grid launches nothing.
  inline void launch_with_offsets(const function &kernel, PyObject *grid_py, PyObject *block_py,
      PyObject *arguments, PyObject *offsets, PyObject *shared_py, uintptr_t stream_handle,
      PyObject *cooperative)
  {
    const launch_extents grid(grid_py), block(block_py);
    const unsigned shared = launch_extents::extent(shared_py);
    const CUstream s_handle = reinterpret_cast<CUstream>(stream_handle);
    if (!PyBytes_Check(arguments) || !PyTuple_Check(offsets))
      throw error("launch", CUDA_ERROR_INVALID_VALUE, "expected bytes and a tuple of offsets");
    if (grid.empty())
      return;

    std::vector<void *> pointers(PyTuple_GET_SIZE(offsets));
    for (size_t i = 0; i < pointers.size(); ++i)
      pointers[i] = PyBytes_AS_STRING(arguments)
        + launch_extents::extent(PyTuple_GET_ITEM(offsets, i));

    kernel.copy_constants(s_handle);
    if (py::object(py::borrowed(cooperative)))
      CUDAPP_CALL_GUARDED(cuLaunchCooperativeKernel, (kernel.handle(),
            grid.axis[0], grid.axis[1], grid.axis[2], block.axis[0], block.axis[1], block.axis[2],
            shared, s_handle, pointers.data()))
    else
      CUDAPP_CALL_GUARDED(cuLaunchKernel, (kernel.handle(),
            grid.axis[0], grid.axis[1], grid.axis[2], block.axis[0], block.axis[1], block.axis[2],
            shared, s_handle, pointers.data(), NULL))
  }

  inline int max_blocks_per_multiprocessor(const function &kernel, int threads, size_t shared)
  {
    int result;
    CUDAPP_CALL_GUARDED(cuOccupancyMaxActiveBlocksPerMultiprocessor,
        (&result, kernel.handle(), threads, shared));
    return result;
  }

  inline void synchronize_stream_handle(uintptr_t stream_handle)
  {
    CUDAPP_CALL_GUARDED_THREADED(cuStreamSynchronize, (reinterpret_cast<CUstream>(stream_handle)));
  }
}

#endif

#endif

// The launch behind pycuda.compiler.Kernel, and its order with other streams. A stream is a raw
// handle here, so that it may belong to another library. The legacy default stream is always null.

#ifndef PYCUDA_HEADER_SEEN_LAUNCH_HPP
#define PYCUDA_HEADER_SEEN_LAUNCH_HPP

#include <algorithm>
#include <atomic>
#include <climits>
#include <iterator>
#include <list>
#include <vector>
#include <cuda.hpp>

#if CUDAPP_CUDA_VERSION >= 10000

namespace pycuda
{
  // An array of zeros that is on the stack unless it is long.
  template <class T, size_t Short> class scratch : boost::noncopyable
  {
    private:
      T m_short[Short] = {};
      std::vector<T> m_long;

    public:
      explicit scratch(size_t size) : m_long(size > Short ? size : 0) { }
      T *data() { return m_long.empty() ? m_short : m_long.data(); }
  };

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
    int count() const { return axis[0] * axis[1] * axis[2]; }

    static unsigned extent(PyObject *value)
    {
      int overflow;  // which gives -1
      const long result = PyLong_AsLongAndOverflow(value, &overflow);
      if (result == -1 && PyErr_Occurred())
        throw py::error_already_set();
      if (result < 0 || result > INT_MAX)
        throw error("launch", CUDA_ERROR_INVALID_VALUE, "a size is out of range");
      return unsigned(result);
    }
  };

  inline CUstream stream_from(void *handle)
  { return handle == CU_STREAM_LEGACY ? NULL : static_cast<CUstream>(handle); }

  // None is the legacy default stream as well.
  inline CUstream stream_from_python(PyObject *handle)
  {
    void *result = handle == Py_None ? NULL : PyLong_AsVoidPtr(handle);
    if (!result && PyErr_Occurred())
      throw py::error_already_set();
    return stream_from(result);
  }

  // The keywords of a call, from an array of grid, block, shared, stream, cooperative, cluster and
  // dependent. The stream is a handle. It and the cluster may be None.
  struct launch_options
  {
    launch_extents grid, block;
    unsigned shared;
    PyObject *stream;
    bool cooperative;
    PyObject *cluster;
    bool dependent;

    static const int count = 7;

    explicit launch_options(PyObject *const *all)
      : grid(all[0]), block(all[1]), shared(launch_extents::extent(all[2])), stream(all[3]),
      cooperative(is_true(all[4])), cluster(all[5]), dependent(is_true(all[6]))
    { }

    static launch_options from_tuple(const py::tuple &all)
    {
      if (py::len(all) != count)
        throw std::invalid_argument("expected seven options");
      return launch_options(PySequence_Fast_ITEMS(all.ptr()));
    }

    static bool is_true(PyObject *value)
    { return value != Py_False && py::object(py::borrowed(value)); }
  };

  // The streams on which a call's arrays may have work pending.
  class array_streams
  {
    private:
      bool m_has_legacy = false;
      std::vector<CUstream> m_streams;  // the others

      static bool is_capturing(CUstream stream)
      {
        // This fails for the legacy stream while a blocking one is being captured.
        CUstreamCaptureStatus status;
        return cuStreamIsCapturing(stream, &status) != CUDA_SUCCESS
          || status != CU_STREAM_CAPTURE_STATUS_NONE;
      }

      // A graph cannot be ordered with what is outside it. A blocking stream is already ordered
      // with the legacy stream, on which an event would hold up all other blocking streams.
      static bool needs_event(CUstream launching, CUstream other)
      {
        if (launching == other)
          return false;
        if (launching && other)
          return !is_capturing(launching) || is_capturing(other);
        if (is_capturing(launching) || is_capturing(other))
          return false;
        unsigned flags;
        CUDAPP_CALL_GUARDED(cuStreamGetFlags, (launching ? launching : other, &flags));
        return flags & CU_STREAM_NON_BLOCKING;
      }

      static void wait(CUstream later, CUstream earlier)
      {
        CUevent event;
        CUDAPP_CALL_GUARDED(cuEventCreate, (&event, CU_EVENT_DISABLE_TIMING));
        CUresult result = cuEventRecord(event, earlier);
        if (result == CUDA_SUCCESS)
          result = cuStreamWaitEvent(later, event, 0);
        CUDAPP_CALL_GUARDED_CLEANUP(cuEventDestroy, (event));
        if (result != CUDA_SUCCESS)
          throw error("cuStreamWaitEvent", result);
      }

    public:
      void add(CUstream stream)
      {
        if (!stream)
          m_has_legacy = true;
        else if (std::find(m_streams.begin(), m_streams.end(), stream) == m_streams.end())
          m_streams.push_back(stream);
      }

      // Returns the first that is not the legacy stream, or else that.
      CUstream preferred() const
      { return m_streams.empty() ? NULL : m_streams.front(); }

      void come_before(CUstream launching) const
      {
        if (m_has_legacy && needs_event(launching, NULL))
          wait(launching, NULL);
        for (CUstream stream : m_streams)
          if (needs_event(launching, stream))
            wait(launching, stream);
      }

      void come_after(CUstream launching) const
      {
        if (m_has_legacy && needs_event(launching, NULL))
          wait(NULL, launching);
        for (CUstream stream : m_streams)
          if (needs_event(launching, stream))
            wait(stream, launching);
      }
  };

  // Keeps a Python object alive until a stream has done the work that it has now.
  class kept_object
  {
    private:
      py::object m_object;
      std::atomic<bool> m_done;

      // Guarded by the GIL, and never destroyed, since the driver may outlive Python.
      static std::list<kept_object> &all()
      {
        static std::list<kept_object> *list = new std::list<kept_object>;
        return *list;
      }

      static int release_done(void *)
      {
        std::list<kept_object> done;  // whose destructors may run code that keeps more
        for (auto each = all().begin(); each != all().end(); )
          if (each++->m_done)
            done.splice(done.end(), all(), std::prev(each));
        return 0;
      }

      // This runs on the driver's thread, which must neither wait for the GIL nor free memory.
      static void CUDA_CB mark_done(void *kept)
      {
        static_cast<kept_object *>(kept)->m_done = true;
        if (Py_IsInitialized())
          Py_AddPendingCall(release_done, NULL);
      }

    public:
      explicit kept_object(const py::object &object) : m_object(object), m_done(false) { }

      // A graph's arrays are for its owner to keep, so this does nothing during a capture.
      static void keep(const py::object &object, uintptr_t stream_handle)
      {
        const CUstream stream = reinterpret_cast<CUstream>(stream_handle);
        CUstreamCaptureStatus status;
        CUDAPP_CALL_GUARDED(cuStreamIsCapturing, (stream, &status));
        if (status != CU_STREAM_CAPTURE_STATUS_NONE)
          return;
        release_done(NULL);  // pending calls wait for the main thread, which may be blocked
        all().emplace_back(object);
        kept_object *kept = &all().back();
        CUDAPP_CALL_GUARDED_THREADED(cuLaunchHostFunc, (stream, mark_done, kept));
      }
  };

  // Launches one kernel. Its context has to be current, also for the constructor.
  class launcher : boost::noncopyable
  {
    private:
      py::object m_kernel_py;
      const function &m_kernel;
      boost::shared_ptr<context> m_context;
      std::vector<size_t> m_offsets;
      bool m_has_clusters;  // and dependent launches

#if CUDAPP_CUDA_VERSION >= 12000
      // `attributes` has room for three.
      CUlaunchConfig configure(const launch_options &options, CUlaunchAttribute *attributes) const
      {
        const unsigned *grid = options.grid.axis, *block = options.block.axis;
        CUlaunchConfig config = {grid[0], grid[1], grid[2], block[0], block[1], block[2],
          options.shared, NULL, attributes, 0};
        auto add = [&](CUlaunchAttributeID id) -> CUlaunchAttributeValue &
        {
          attributes[config.numAttrs].id = id;
          return attributes[config.numAttrs++].value;
        };
        if (options.cluster != Py_None)
        {
          const launch_extents cluster(options.cluster);
          if (cluster.empty())
            throw error("launch", CUDA_ERROR_INVALID_VALUE, "the cluster is empty");
          add(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim =
            {cluster.axis[0], cluster.axis[1], cluster.axis[2]};
        }
        if (options.cooperative)
          add(CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative = 1;
        if (options.dependent)
          add(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
            .programmaticStreamSerializationAllowed = 1;
        return config;
      }
#endif

      void enqueue(const launch_options &options, CUstream stream, void **parameters) const
      {
        const unsigned *grid = options.grid.axis, *block = options.block.axis;
#if CUDAPP_CUDA_VERSION >= 12000
        if (m_has_clusters && (options.cluster != Py_None || options.dependent))
        {
          CUlaunchAttribute attributes[3] = {};
          CUlaunchConfig config = configure(options, attributes);
          config.hStream = stream;
          CUDAPP_CALL_GUARDED(cuLaunchKernelEx, (&config, m_kernel.handle(), parameters, NULL));
          return;
        }
#endif
        if (options.cluster != Py_None)
          throw error("launch", CUDA_ERROR_NOT_SUPPORTED);
        if (options.cooperative)
          CUDAPP_CALL_GUARDED(cuLaunchCooperativeKernel, (m_kernel.handle(), grid[0], grid[1],
                grid[2], block[0], block[1], block[2], options.shared, stream, parameters))
        else
          CUDAPP_CALL_GUARDED(cuLaunchKernel, (m_kernel.handle(), grid[0], grid[1], grid[2],
                block[0], block[1], block[2], options.shared, stream, parameters, NULL))
      }

    public:
      // The dynamic shared memory that the kernel is known to allow. Python raises it.
      unsigned m_shared_allowed;

      launcher(py::object kernel, boost::shared_ptr<context> its_context, py::tuple offsets)
        : m_kernel_py(kernel), m_kernel(py::extract<function &>(kernel)), m_context(its_context),
        m_has_clusters(false), m_shared_allowed(0)
      {
        for (Py_ssize_t i = 0; i < py::len(offsets); ++i)
          m_offsets.push_back(py::extract<size_t>(offsets[i]));
#if CUDAPP_CUDA_VERSION >= 12000
        m_has_clusters = context::get_device().get_attribute(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH);
        if (m_has_clusters)
          m_kernel.set_attribute(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
#endif
      }

      bool has_clusters() const { return m_has_clusters; }

      bool is_in_current_context() const
      {
        CUcontext current;
        return cuCtxGetCurrent(&current) == CUDA_SUCCESS && current == m_context->handle()
          && m_context->is_valid();
      }

      // Launches after the work on the `streams`, and returns the stream that it used. Parameter i
      // is at `packed` + offsets[i]: the driver knows its size, and where the kernel expects it.
      // After an exception, or for an empty grid, nothing was launched.
      CUstream start(const launch_options &options, char *packed, const array_streams &streams)
        const
      {
        if (!is_in_current_context())
          throw error("launch", CUDA_ERROR_INVALID_CONTEXT);
        const CUstream stream =
          options.stream == Py_None ? streams.preferred() : stream_from_python(options.stream);
        if (options.grid.empty())
          return stream;

        scratch<void *, 16> parameters(m_offsets.size());
        for (size_t i = 0; i < m_offsets.size(); ++i)
          parameters.data()[i] = packed + m_offsets[i];
        streams.come_before(stream);
        m_kernel.copy_constants(stream);
        enqueue(options, stream, parameters.data());
        return stream;
      }

      // Puts later work on the `streams` after the launch, unless the caller chose its stream.
      static void finish(const launch_options &options, CUstream stream,
          const array_streams &streams)
      {
        if (options.stream == Py_None && !options.grid.empty())
          streams.come_after(stream);
      }

      // Returns the kernel's __cluster_dims__, or None.
      py::object required_cluster() const
      {
#if CUDAPP_CUDA_VERSION >= 12000
        if (m_has_clusters && m_kernel.get_attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH))
          return py::make_tuple(
              m_kernel.get_attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH),
              m_kernel.get_attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT),
              m_kernel.get_attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH));
#endif
        return py::object();
      }

      // Returns how many blocks can be resident at once. With a cluster, the grid is one cluster.
      int max_blocks(const py::tuple &options_py) const
      {
        const launch_options options = launch_options::from_tuple(options_py);
        int count;
#if CUDAPP_CUDA_VERSION >= 12000
        if (options.cluster != Py_None)
        {
          CUlaunchAttribute attributes[3] = {};
          const CUlaunchConfig config = configure(options, attributes);
          const CUresult result = cuOccupancyMaxActiveClusters(&count, m_kernel.handle(), &config);
          if (result == CUDA_ERROR_INVALID_CLUSTER_SIZE)
            return 0;
          if (result != CUDA_SUCCESS)
            throw error("cuOccupancyMaxActiveClusters", result);
          return count * options.grid.count();
        }
#endif
        CUDAPP_CALL_GUARDED(cuOccupancyMaxActiveBlocksPerMultiprocessor,
            (&count, m_kernel.handle(), options.block.count(), options.shared));
        const int multiprocessors =
          context::get_device().get_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
        return count * multiprocessors;
      }
  };
}

#endif

#endif

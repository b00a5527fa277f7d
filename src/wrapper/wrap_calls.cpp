// pycuda._driver._calls: what the Python side of checked calls, pycuda/_jit/calls, needs from C++.

#include <cstring>
#include <map>
#include <cuda.hpp>
#include <dlpack.hpp>
#include <launch.hpp>

using namespace pycuda;

namespace
{
  // {{{ contexts

  // A context that another library has made, and will destroy.
  class borrowed_context : public context
  {
    public:
      explicit borrowed_context(CUcontext handle) : context(handle) { }
      ~borrowed_context() { m_valid = false; }

      void detach()
      { throw error("context::detach", CUDA_ERROR_INVALID_CONTEXT, "it is another library's"); }

      bool is_valid() const
      {
        unsigned version;
        return cuCtxGetApiVersion(m_context, &version) == CUDA_SUCCESS;
      }
  };

  // Returns the driver's current context, whoever made it current, or null.
  boost::shared_ptr<context> active_context()
  {
    CUcontext handle;
    if (cuCtxGetCurrent(&handle) != CUDA_SUCCESS || !handle)
      return boost::shared_ptr<context>();
    const boost::shared_ptr<context> own = context::current_context();
    return own && own->handle() == handle
      ? own : boost::shared_ptr<context>(new borrowed_context(handle));
  }

  void set_active_context(const context &active)
  { CUDAPP_CALL_GUARDED(cuCtxSetCurrent, (active.handle())); }

#if CUDAPP_CUDA_VERSION >= 10000

  int active_device()
  { return context::get_device().handle(); }

  bool primary_context_is_active()
  {
    unsigned flags;
    int exists;
    CUDAPP_CALL_GUARDED(cuDevicePrimaryCtxGetState, (active_device(), &flags, &exists));
    if (!exists)  // and retaining would create it
      return false;
    CUcontext primary;
    CUDAPP_CALL_GUARDED(cuDevicePrimaryCtxRetain, (&primary, active_device()));
    CUDAPP_CALL_GUARDED(cuDevicePrimaryCtxRelease, (active_device()));
    return primary == active_context()->handle();
  }

  // }}}

  // {{{ reading arrays

  py::object own(PyObject *new_reference) { return py::object(py::handle<>(new_reference)); }

  // The string object for a literal, made once.
#define PYCUDA_NAME(TEXT) \
  [] { static PyObject *name = PyUnicode_InternFromString(TEXT); return name; }()

  py::object attribute(PyObject *value, PyObject *name)
  { return own(PyObject_GetAttr(value, name)); }

  long long integer(PyObject *value)
  {
    const long long result = PyLong_AsLongLong(value);
    if (result == -1 && PyErr_Occurred())
      throw py::error_already_set();
    return result;
  }

  // Returns the GPU to which memory belongs, or -1 if that does not matter or is not known.
  int device_of(CUdeviceptr address)
  {
    static const bool has_several = device::count() > 1;
    if (!has_several || !address)
      return -1;
    CUpointer_attribute which[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
      CU_POINTER_ATTRIBUTE_IS_MANAGED, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    int type = 0, is_managed = 0, ordinal = -1;
    void *results[] = {&type, &is_managed, &ordinal};
    CUDAPP_CALL_GUARDED(cuPointerGetAttributes, (3, which, results, address));
    return type == CU_MEMORYTYPE_DEVICE && !is_managed ? ordinal : -1;
  }

  CUdeviceptr address_of(const py::object &memory)
  {
    if (PyLong_Check(memory.ptr()))
      return integer(memory.ptr());
    const py::extract<const device_allocation &> allocation(memory);
    if (allocation.check())
      return allocation();
    return memory.ptr() == Py_None ? 0 : integer(own(PyNumber_Long(memory.ptr())).ptr());
  }

  struct array_view
  {
    static const int max_rank = 64;

    CUdeviceptr address;
    int rank;
    int64_t shape[max_rank], strides[max_rank];  // in bytes
    int device;
    CUstream stream = NULL;

    void set_c_strides(int64_t step)
    {
      for (int axis = rank; axis--; step *= shape[axis])
        strides[axis] = step;
    }

    // `strides_py` is None for C order. Returns false unless they are tuples of the same length.
    bool set_layout(PyObject *shape_py, PyObject *strides_py, int64_t itemsize)
    {
      if (!PyTuple_Check(shape_py) || PyTuple_GET_SIZE(shape_py) > max_rank)
        return false;
      rank = int(PyTuple_GET_SIZE(shape_py));
      for (int axis = 0; axis < rank; ++axis)
        shape[axis] = integer(PyTuple_GET_ITEM(shape_py, axis));
      if (strides_py == Py_None)
        set_c_strides(itemsize);
      else if (!PyTuple_Check(strides_py) || PyTuple_GET_SIZE(strides_py) != rank)
        return false;
      else
        for (int axis = 0; axis < rank; ++axis)
          strides[axis] = integer(PyTuple_GET_ITEM(strides_py, axis));
      return true;
    }

    void set(const dlpack::tensor &tensor)
    {
      if (tensor.rank < 0 || tensor.rank > max_rank)
        throw std::invalid_argument("It has more than 64 axes.");
      const int64_t itemsize = tensor.bits * tensor.lanes / 8;
      address = reinterpret_cast<CUdeviceptr>(tensor.data) + tensor.byte_offset;
      rank = tensor.rank;
      device = tensor.device_type == dlpack::cuda_device ? tensor.device_id : -1;
      std::copy(tensor.shape, tensor.shape + rank, shape);
      if (!tensor.strides)
        return set_c_strides(itemsize);
      for (int axis = 0; axis < rank; ++axis)
        strides[axis] = tensor.strides[axis] * itemsize;
    }

    bool empty() const { return std::count(shape, shape + rank, 0); }

    bool is_c_contiguous(int64_t step) const
    {
      for (int axis = rank; axis--; step *= shape[axis])
        if (shape[axis] != 1 && strides[axis] != step)
          return empty();
      return true;
    }

    py::object as_tuple(const int64_t *values) const
    {
      const py::object result = own(PyTuple_New(rank));
      for (int axis = 0; axis < rank; ++axis)
        PyTuple_SET_ITEM(result.ptr(), axis, py::incref(py::object(values[axis]).ptr()));
      return result;
    }
  };

  int64_t type_of(const dlpack::tensor &tensor)
  { return tensor.type_code | tensor.bits << 8 | int64_t(tensor.lanes) << 16; }

  // Returns the type's table for DLPack's exchange in C, or null if it has none that we can use.
  const dlpack::exchange_api *exchange_api_of(const py::object &type)
  {
    const py::object capsule = py::getattr(type, "__dlpack_c_exchange_api__", py::object());
    if (!PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api"))
      return NULL;
    auto *api = static_cast<const dlpack::exchange_api *>(
        PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
    while (api && api->major != dlpack::major_version)
      api = api->older;
    return api && api->borrow ? api : NULL;
  }

  dlpack::tensor borrow(const dlpack::exchange_api &api, PyObject *array, array_view &view)
  {
    dlpack::tensor tensor;
    void *stream = NULL;
    if (api.borrow(array, &tensor))
      throw py::error_already_set();
    view.set(tensor);
    if (view.device >= 0 && api.current_stream(tensor.device_type, tensor.device_id, &stream))
      throw py::error_already_set();
    view.stream = stream_from(stream);
    return tensor;
  }

  // Returns the tuple that Inspector._of_tensor in arrays.py reads.
  py::object describe(const dlpack::tensor &tensor, const array_view &view, bool read_only)
  {
    return py::make_tuple(view.address, type_of(tensor), view.as_tuple(view.shape),
        view.as_tuple(view.strides), tensor.device_type, tensor.device_id, read_only,
        reinterpret_cast<uintptr_t>(view.stream));
  }

  // Returns None if the array's type has no such table.
  py::object read_exchange(py::object array)
  {
    const dlpack::exchange_api *api = exchange_api_of(own(PyObject_Type(array.ptr())));
    if (!api)
      return py::object();
    array_view view;
    const dlpack::tensor tensor = borrow(*api, array.ptr(), view);
    return describe(tensor, view, false);
  }

  // The capsule stays the owner of the array. What is written to a copy would be lost.
  py::object read_capsule(PyObject *capsule)
  {
    const dlpack::tensor *tensor;
    uint64_t flags = 0;
    if (PyCapsule_IsValid(capsule, "dltensor_versioned"))
    {
      auto *versioned = static_cast<const dlpack::versioned_tensor *>(
          PyCapsule_GetPointer(capsule, "dltensor_versioned"));
      if (versioned->major != dlpack::major_version)
        throw std::invalid_argument("Its version of DLPack is not 1.");
      tensor = &versioned->view;
      flags = versioned->flags;
    }
    else
      tensor = static_cast<const dlpack::tensor *>(
          py::expect_non_null(PyCapsule_GetPointer(capsule, "dltensor")));
    array_view view;
    view.set(*tensor);
    return describe(*tensor, view, flags & (dlpack::read_only_flag | dlpack::copied_flag));
  }

  // }}}

  // {{{ repeating a call

  struct packed_call
  {
    char *bytes;
    array_streams streams;
    PyObject *asked;  // the function for a current stream whose answer is in `streams`
  };

  // Packs one value. plans.Step explains the members. Each function that returns a bool says
  // whether the value was as expected.
  class step
  {
    private:
      enum class reader
      {
        integer, real, converted, nothing, allocation, plain_array, array_interface, exchange,
        items, attributes
      };

      reader m_kind;
      py::object m_type, m_key;
      size_t m_offset, m_size;
      long long m_lowest, m_highest;
      size_t m_alignment;
      py::object m_convert, m_dtype, m_address_name, m_current_stream;
      int64_t m_itemsize, m_dlpack_type;
      int m_rank;
      size_t m_address_offset;
      bool m_is_written;
      std::vector<py::object> m_flags;
      std::vector<step> m_parts;
      const dlpack::exchange_api *m_api;
      int m_device;

      static reader reader_named(const std::string &name)
      {
        static const std::map<std::string, reader> all = {
          {"integer", reader::integer}, {"real", reader::real}, {"converted", reader::converted},
          {"nothing", reader::nothing}, {"allocation", reader::allocation},
          {"plain_array", reader::plain_array}, {"array_interface", reader::array_interface},
          {"exchange", reader::exchange}, {"items", reader::items},
          {"attributes", reader::attributes}};
        return all.at(name);
      }

      template <class T> static bool store(char *where, T value)
      {
        std::memcpy(where, &value, sizeof value);
        return true;
      }

      bool store_bytes(char *packed, const py::object &data) const
      {
        if (!PyBytes_Check(data.ptr()) || size_t(PyBytes_GET_SIZE(data.ptr())) != m_size)
          return false;
        std::memcpy(packed + m_offset, PyBytes_AS_STRING(data.ptr()), m_size);
        return true;
      }

      bool pack_integer(PyObject *value, char *packed) const
      {
        const long long number = integer(value);
        std::memcpy(packed + m_offset, &number, m_size);  // CUDA's hosts are little-endian
        return m_lowest <= number && number <= m_highest && number % m_alignment == 0;
      }

      bool pack_real(PyObject *value, char *packed) const
      {
        const double number = PyFloat_AsDouble(value);
        if (number == -1 && PyErr_Occurred())
          throw py::error_already_set();
        return m_size == 4
          ? store(packed + m_offset, float(number)) : store(packed + m_offset, number);
      }

      bool pack_allocation(PyObject *value, packed_call &call) const
      {
        const CUdeviceptr address = address_of(py::object(py::borrowed(value)));
        call.streams.add(NULL);
        return address % m_alignment == 0 && store(call.bytes + m_address_offset, address);
      }

      bool has_dtype(PyObject *array) const
      {
        const py::object dtype = attribute(array, PYCUDA_NAME("dtype"));
        return dtype.ptr() == m_dtype.ptr() || dtype == m_dtype;
      }

      bool read_plain_array(PyObject *array, array_view &view) const
      {
        if (!has_dtype(array))
          return false;
        view.address = address_of(attribute(array, m_address_name.ptr()));
        view.device = device_of(view.address);
        return view.set_layout(attribute(array, PYCUDA_NAME("shape")).ptr(),
            attribute(array, PYCUDA_NAME("strides")).ptr(), m_itemsize);
      }

      bool read_interface(PyObject *array, array_view &view) const
      {
        if (!has_dtype(array))
          return false;
        const py::object interface_py = attribute(array, PYCUDA_NAME("__cuda_array_interface__"));
        PyObject *fields = interface_py.ptr();
        PyObject *data = PyDict_GetItem(fields, PYCUDA_NAME("data")),
          *shape = PyDict_GetItem(fields, PYCUDA_NAME("shape")),
          *strides = PyDict_GetItem(fields, PYCUDA_NAME("strides")),
          *stream = PyDict_GetItem(fields, PYCUDA_NAME("stream")),
          *mask = PyDict_GetItem(fields, PYCUDA_NAME("mask"));
        if (!data || !PyTuple_Check(data) || PyTuple_GET_SIZE(data) != 2 || !shape || !stream)
          return false;
        if ((mask && mask != Py_None) || (m_is_written && PyTuple_GET_ITEM(data, 1) != Py_False))
          return false;
        view.address = integer(PyTuple_GET_ITEM(data, 0));
        view.device = device_of(view.address);
        view.stream = stream_from_python(stream);
        return view.set_layout(shape, strides ? strides : Py_None, m_itemsize);
      }

      bool read_exchange(PyObject *array, array_view &view) const
      {
        if (type_of(borrow(*m_api, array, view)) != m_dlpack_type || view.device < 0)
          return false;
        for (const py::object &flag : m_flags)
          if (own(PyObject_CallOneArg(flag.ptr(), array)).ptr() != Py_False)
            return false;
        return true;
      }

      bool pack_array(const array_view &view, packed_call &call) const
      {
        if (view.rank != m_rank || (view.device >= 0 && view.device != m_device))
          return false;
        if ((!view.address || view.address % m_alignment) && !view.empty())
          return false;
        if (m_current_stream.ptr() == Py_None)
          call.streams.add(view.stream);
        else if (m_current_stream.ptr() != call.asked)
        {
          call.asked = m_current_stream.ptr();
          call.streams.add(stream_from_python(own(PyObject_CallNoArgs(call.asked)).ptr()));
        }
        const bool has_layout = m_convert.ptr() == Py_None ? view.is_c_contiguous(m_itemsize)
          : store_bytes(call.bytes,
              m_convert(view.as_tuple(view.shape), view.as_tuple(view.strides)));
        return has_layout && store(call.bytes + m_address_offset, view.address);
      }

      bool pack_parts(PyObject *whole, packed_call &call) const
      {
        const bool by_attribute = m_kind == reader::attributes;
        if (!by_attribute && size_t(PyObject_Length(whole)) != m_parts.size())
          return false;
        for (size_t i = 0; i < m_parts.size(); ++i)
        {
          PyObject *key = m_parts[i].m_key.ptr();
          const py::object value = by_attribute ? attribute(whole, key)
            : PyTuple_CheckExact(whole) ? py::object(py::borrowed(PyTuple_GET_ITEM(whole, i)))
            : own(PyObject_GetItem(whole, key));
          if (!m_parts[i].pack(value.ptr(), call))
            return false;
        }
        return true;
      }

    public:
      explicit step(const py::object &from)
        : m_kind(reader_named(py::extract<std::string>(from.attr("kind")))),
        m_type(from.attr("type")), m_key(from.attr("key")),
        m_offset(py::extract<size_t>(from.attr("offset"))),
        m_size(py::extract<size_t>(from.attr("size"))),
        m_lowest(py::extract<long long>(from.attr("lowest"))),
        m_highest(py::extract<long long>(from.attr("highest"))),
        m_alignment(py::extract<size_t>(from.attr("alignment"))),
        m_convert(from.attr("convert")), m_dtype(from.attr("dtype")),
        m_address_name(from.attr("address_name")), m_current_stream(from.attr("current_stream")),
        m_itemsize(py::extract<int64_t>(py::getattr(m_dtype, "itemsize", py::object(0)))),
        m_dlpack_type(py::extract<int64_t>(from.attr("dlpack_type"))),
        m_rank(py::extract<int>(from.attr("rank"))),
        m_address_offset(py::extract<size_t>(from.attr("address_offset"))),
        m_is_written(py::extract<bool>(from.attr("is_written"))),
        m_api(m_kind == reader::exchange ? exchange_api_of(m_type) : NULL),
        m_device(active_device())
      {
        const py::object flags = from.attr("flags"), parts = from.attr("parts");
        for (Py_ssize_t i = 0; i < py::len(flags); ++i)
          m_flags.push_back(flags[i]);
        for (Py_ssize_t i = 0; i < py::len(parts); ++i)
          m_parts.push_back(step(parts[i]));
      }

      size_t size() const { return m_size; }

      bool pack(PyObject *value, packed_call &call) const
      {
        if (reinterpret_cast<PyObject *>(Py_TYPE(value)) != m_type.ptr())
          return false;
        array_view view;
        switch (m_kind)
        {
          case reader::integer:
            return pack_integer(value, call.bytes);
          case reader::real:
            return pack_real(value, call.bytes);
          case reader::converted:
            return store_bytes(call.bytes, own(PyObject_CallOneArg(m_convert.ptr(), value)));
          case reader::nothing:
            return true;
          case reader::allocation:
            return pack_allocation(value, call);
          case reader::plain_array:
            return read_plain_array(value, view) && pack_array(view, call);
          case reader::array_interface:
            return read_interface(value, view) && pack_array(view, call);
          case reader::exchange:
            return read_exchange(value, view) && pack_array(view, call);
          default:
            return pack_parts(value, call);
        }
      }
  };

  // Repeats a call that Python has checked, with other values of the same types and dtypes.
  class plan : boost::noncopyable
  {
    private:
      py::object m_launcher_py;
      const launcher &m_launcher;
      step m_arguments;

    public:
      plan(py::object launcher_py, py::object arguments)
        : m_launcher_py(launcher_py), m_launcher(py::extract<launcher &>(launcher_py)),
        m_arguments(arguments)
      { }

      // Launches and returns true. Or launches nothing, and leaves it to Python to see why not.
      bool repeat(PyObject *args, PyObject *const *options_py) const
      {
        bool is_launched = false;
        try
        {
          const launch_options options(options_py);
          if (options.shared > m_launcher.m_shared_allowed || !m_launcher.is_in_current_context())
            return false;
          scratch<char, 128> bytes(m_arguments.size());
          packed_call call = {bytes.data(), array_streams(), NULL};
          if (!m_arguments.pack(args, call))
            return false;
          const CUstream stream = m_launcher.start(options, call.bytes, call.streams);
          is_launched = true;
          launcher::finish(options, stream, call.streams);
        }
        catch (const std::exception &)
        {
          if (is_launched)
            throw;
        }
        catch (const py::error_already_set &)
        {
          if (!PyErr_ExceptionMatches(PyExc_Exception))
            throw;
          PyErr_Clear();
        }
        return is_launched;
      }
  };

  typedef std::vector<boost::shared_ptr<plan> > plan_list;

  PyObject *repeat_any(PyObject *capsule, PyObject *const *args, Py_ssize_t count)
  {
    try
    {
      if (count != 1 + launch_options::count)
        throw std::invalid_argument("expected the arguments and seven options");
      for (const auto &each : *static_cast<plan_list *>(PyCapsule_GetPointer(capsule, NULL)))
        if (each->repeat(args[0], args + 1))
          Py_RETURN_TRUE;
      Py_RETURN_FALSE;
    }
    catch (...)
    {
      py::handle_exception();
      return NULL;
    }
  }

  // Returns a function that tries each plan. It does without Boost.Python, whose call is slower.
  py::object repeater(const py::tuple &plans_py)
  {
    static PyMethodDef method = {"repeat", (PyCFunction) (void (*)()) repeat_any, METH_FASTCALL};
    plan_list plans;
    for (Py_ssize_t i = 0; i < py::len(plans_py); ++i)
      plans.push_back(py::extract<boost::shared_ptr<plan> >(plans_py[i]));
    const py::object capsule = own(PyCapsule_New(new plan_list(plans), NULL, [](PyObject *self)
          { delete static_cast<plan_list *>(PyCapsule_GetPointer(self, NULL)); }));
    return own(PyCFunction_New(&method, capsule.ptr()));
  }

  // }}}

  // `streams_py` are those of the arrays. Returns the stream that was used.
  uintptr_t launch(const launcher &self, const py::tuple &options_py, py::object packed,
      const py::list &streams_py)
  {
    const launch_options options = launch_options::from_tuple(options_py);
    array_streams streams;
    for (Py_ssize_t i = 0; i < py::len(streams_py); ++i)
      streams.add(stream_from_python(py::object(streams_py[i]).ptr()));
    const CUstream stream =
      self.start(options, py::expect_non_null(PyBytes_AsString(packed.ptr())), streams);
    launcher::finish(options, stream, streams);
    return reinterpret_cast<uintptr_t>(stream);
  }

  void synchronize(uintptr_t stream)
  { CUDAPP_CALL_GUARDED_THREADED(cuStreamSynchronize, (reinterpret_cast<CUstream>(stream))); }

#endif
}

void pycuda_expose_calls()
{
  const py::object calls(py::handle<>(PyModule_New("pycuda._driver._calls")));
  py::scope().attr("_calls") = calls;
  const py::scope within(calls);

  py::def("active_context", active_context);
  py::def("set_active_context", set_active_context);
#if CUDAPP_CUDA_VERSION >= 10000
  py::def("active_device", active_device);
  py::def("primary_context_is_active", primary_context_is_active);
  py::def("device_of", device_of);
  py::def("read_exchange", read_exchange);
  py::def("read_capsule", read_capsule);
  py::def("keep", kept_object::keep);
  py::def("synchronize", synchronize);

  py::class_<launcher, boost::noncopyable>("Launcher",
      py::init<py::object, boost::shared_ptr<context>, py::tuple>())
    .def("launch", launch)
    .def("max_blocks", &launcher::max_blocks)
    .add_property("has_clusters", &launcher::has_clusters)
    .add_property("required_cluster", &launcher::required_cluster)
    .def_readwrite("shared_allowed", &launcher::m_shared_allowed);
  py::class_<plan, boost::noncopyable>("Plan", py::init<py::object, py::object>());
  py::def("repeater", repeater);
#endif
}

// vim: foldmethod=marker

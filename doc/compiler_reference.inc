.. class:: SourceModule(source, nvcc="nvcc", options=None, keep=False, no_extern_c=False, arch=None, code=None, cache_dir=None, include_dirs=None, *, relocatable=False, libraries=(), library_dirs=(), lto=False, name_expressions=(), headers=None, backend=None)

    :func:`compile` *source*, link it if it is relocatable, and load it into the current context.
    :ref:`compiling` is the guide. This class has the interface of :class:`pycuda.driver.Module`,
    but does not inherit from it.

    :param source: One input, or a list, tuple or iterator of them. A :class:`str` is CUDA C++ text.
        An :class:`os.PathLike` is a file: ``.ptx``, ``.cubin``, ``.fatbin``, ``.o``, ``.obj``,
        ``.a``, ``.lib``, ``.ltoir``, or else CUDA C++, which finds ``#include "x.h"`` beside
        itself. :class:`bytes` are compiled code of one of those kinds. Several inputs imply a link.
        A finished image alone is loaded as it is. Messages call an input without a name
        ``input N``, counting from 1.
    :param nvcc: The compiler's name or path.
    :param options: nvcc's options, by default :data:`DEFAULT_NVCC_FLAGS`. Relative paths of headers
        and libraries start at the working directory. ``--cubin`` yields to the output that is
        needed, and ``-arch`` to *arch* or the current GPU.
    :param keep: Keep the compiler's folder, and print where it is. A cache hit has none.
    :param no_extern_c: Do not wrap the source in ``extern "C" { }``. The wrapper applies only to a
        single :class:`str`, only if that compiles with it, and not with *relocatable*, *link*,
        *libraries*, *lto* or *name_expressions*. Their spellings in *options* keep it. Either way,
        kernels are found under their plain names.
    :param arch: Real (``sm_90``, ``sm_90a``, ``sm_100f``), virtual (``compute_90``), ``native``,
        ``all``, ``all-major``, or a list, of which the best for the GPU is built. The default is
        ``PYCUDA_ARCH``, else the current GPU. See :ref:`compiling-architectures`.
    :param code: nvcc's ``-code``.
    :param cache_dir: By default ``PYCUDA_CACHE_DIR``, else a folder of the user's own.
        *False* turns the cache off.
    :param include_dirs: Folders to search for headers.
    :param relocatable: Separate compilation. In *options* it is ``-rdc=true``, ``-rdc true``,
        ``--relocatable-device-code=true`` or ``-dc``.
    :param libraries: Names of static device libraries, in *library_dirs*, the toolkit or NVIDIA's
        installed wheels. They imply a link, and a missing one is an error. ``-l`` and ``-L`` in
        *options* work too, but a library of those that is missing or has no device code matters
        only if a symbol stays unresolved.
    :param library_dirs: Folders to search for libraries. They imply a link too.
    :param lto: Link-time optimisation, or ``-dlto`` in *options*. Implies *relocatable*. Kernels,
        and variables that only the host uses, survive. ``-G`` turns it off, with a warning.
    :param name_expressions: C++ names of kernels and variables to instantiate, such as
        ``"reduce<256>"``. Each is compiled in the first source that can name it and has its
        definition. Anything but a name is refused.
    :param headers: Maps names to the text of headers that exist only in memory.
    :param backend: ``"nvcc"`` or ``"nvrtc"``. The default is ``PYCUDA_BACKEND``, else nvcc, or
        NVRTC where there is no nvcc that can compile.

    A module and its :class:`Kernel`\ s can be pickled. See :ref:`many-workers`.

    A call takes up to 10,000 each of inputs, headers and name expressions. A source may have
    256 MiB, a compiled input 2 GiB, and a name expression 16,384 characters.

    .. versionchanged:: 2026.2

        Added the keyword-only parameters, inputs other than text, C++ names, and the attributes.

    .. method:: get_function(name)

        *name* is a symbol, or a C++ name such as ``"ns::scale"``, ``"scale(float*, int)"`` or
        ``"reduce<256>"``. A template instance that is not in :attr:`image` is compiled, and kept
        for the module's life. Without a source, only demangled names are known: ``total<128>``,
        not ``total<2*64>``.

        :raises pycuda.driver.LogicError: if no kernel or several fit, if an instance does not
            compile, or if it cannot work with the module (see :ref:`instances-and-variables`).

    .. method:: get_functions(names, *, return_exceptions=False)

        Return a list with :meth:`get_function` of each name. Missing instances are compiled on all
        cores. With *return_exceptions*, a name that fails gives its exception in its place.
        Otherwise the first is raised, and the other instances are kept.

    .. method:: get_kernel(name)

        Return a :class:`Kernel`, whose calls are checked against its signature. It takes the names
        of :meth:`get_function`, and also the bare name of a template or of overloads, or a template
        with only its leading arguments. See :ref:`checked-calls`.

    .. method:: get_kernels(names, *, return_exceptions=False)

        Return a list with :meth:`get_kernel` of each name, in the way of :meth:`get_functions`.

    .. method:: get_global(name)

        Return the address and the size of a variable. It is looked up as in :meth:`get_function`,
        and one that :attr:`image` lacks is compiled on demand too.

    .. method:: get_variable(name)

        Return a :class:`~pycuda.gpuarray.GPUArray` over the ``__device__``, ``__constant__`` or
        ``__managed__`` variable *name*, with its dtype and shape. A scalar or a struct has the
        shape ``()``. This needs the module's source.

    .. method:: get_dtype(type)

        Return the :class:`numpy.dtype` of a C++ type, such as ``"Particle"`` or
        ``"ns::Box<double>"``, from the first source that defines it. See :ref:`calls-types`.

        :raises TypeError: if NumPy cannot describe the type.
        :raises pycuda.driver.LogicError: if no source can name it.

    .. attribute:: handle

        The ``CUmodule``, as an :class:`int`. :class:`pycuda.driver.Module` and
        :class:`pycuda.driver.Function` have a ``handle`` too.

    .. attribute:: kernels

        :func:`list_kernels` of :attr:`image`.

    .. attribute:: image

        The :class:`bytes` that were loaded. :class:`SourceModule` and
        :func:`pycuda.driver.module_from_buffer` accept them.

    .. attribute:: log

        What the compiler and the linker said, also after a cache hit.

.. function:: compile(source, nvcc="nvcc", options=None, keep=False, no_extern_c=False, arch=None, code=None, cache_dir=None, include_dirs=None, target="cubin", *, link=False, relocatable=False, libraries=(), library_dirs=(), lto=False, name_expressions=(), headers=None, backend=None)

    Build as :class:`SourceModule` does, and return the image as :class:`bytes`. It needs no GPU
    and no driver. With neither *arch* nor a context, the compiler's default architecture applies.
    This and the next two functions are safe to call from several threads.

    :param target: ``"cubin"``, ``"ptx"``, ``"fatbin"`` or ``"ltoir"``. In place of a cubin, a
        virtual *arch* without *code* gives PTX, and *lto* without a link gives LTO-IR. A list of
        architectures needs ``"fatbin"``, and gives machine code for each ``sm_`` and PTX for each
        ``compute_``.
    :param link: Return a loadable image, with ``cudadevrt`` if the code needs it. Implies
        *relocatable*, and takes a virtual architecture as the real one of that number. With
        *relocatable* alone, the result is an input to a later call.

.. function:: compile_plain(source, options, keep, nvcc, cache_dir, target="cubin", *, relocatable=False, link=False)

    Like :func:`compile`, with no wrapper, no default flags and no default cache. The architecture
    comes from *options*.

.. function:: list_kernels(image)

    Return a read-only mapping from C++ signature to symbol, without the device runtime's kernels.
    Where static kernels of several units share a signature, the later ones end in ``#2``, ``#3``
    and so on. A symbol that cannot be demangled stands for itself. It reads cubins, PTX and
    uncompressed fatbins, such as those of :func:`compile`, and refuses LTO-IR and compressed code.

    .. versionadded:: 2026.2

.. function:: submit(source, ...)

    Take the arguments of :class:`SourceModule`, and return at once with a
    :class:`concurrent.futures.Future` of the module. It is built for the context, the settings and
    the input files of the moment of the call, and all errors come from the future.

    Headers and libraries are read when the build runs. If one has changed since the call, the
    future gets a :exc:`CompileError`, so pass headers that vary in *headers*. Where such a change
    could not be seen, the call builds before it returns: with options that hide the headers (see
    :ref:`compiling-cache`), and for a source that has folders of its own while a bundle is in use.

    Detaching the context waits for a load that is under way, and later builds fail. At the
    program's exit, builds that have not started are cancelled.

    .. versionadded:: 2026.2

.. function:: use_bundle(path)

    From now on, take compiled code from the bundle *path* where it has that. Of several bundles,
    the latest comes first. See :ref:`compiling-shipping`.

    .. versionadded:: 2026.2

.. exception:: CompileError

    The same class as ``pycuda.driver.CompileError``. It needs no driver, and can be pickled. For
    a refused argument or input it is also a :exc:`ValueError`, and for a missing compiler an
    :exc:`OSError`. Its ``stdout`` and ``stderr`` are always text. See :ref:`compiling-errors`.

.. exception:: LinkError

    A :exc:`CompileError` that names the symbol, demangled, and the input.

    .. versionadded:: 2026.2

.. seealso::

    :class:`Kernel` for checked calls, :class:`pycuda.driver.Function` for plain ones,
    :class:`pycuda.driver.Linker` for the driver's linker, and :ref:`array-linking` for *link_with*.

Environment and Commands
------------------------

==========================  ======================================================================
``PYCUDA_ARCH``             The default *arch*.
``PYCUDA_BACKEND``          The default *backend*, also for PyCUDA's own kernels.
``PYCUDA_BUNDLE``           Files for :func:`use_bundle`, separated as in ``PATH``.
``PYCUDA_CACHE_DIR``        The default *cache_dir*. Entries go in its ``compiler-cache-v2``.
``PYCUDA_DISABLE_CACHE``    With any value, turns the cache off, whatever *cache_dir* says.
``PYCUDA_CACHE_MAX_SIZE``   Bytes, or a number with ``K``, ``M`` or ``G``; by default ``4G``.
                            Above it, the least recently used entries go.
``PYCUDA_NO_SHORTCUTS``     With ``1``, the compilers get each source as it is: no skipped or
                            precompiled headers, and no macro that only saves time. The machine
                            code is the same either way.
==========================  ======================================================================

The logger ``pycuda.compiler`` reports each compile and link at level ``INFO``.

``python -m pycuda.compiler info``
    Print the compilers, linkers, driver, GPUs and cache.

``python -m pycuda.compiler clear-cache``
    Remove the cache's own files, and leave those of earlier releases.

``python -m pycuda.compiler bundle FILE [--arch LIST] (PROGRAM | -m MODULE) ARGS...``
    Run a program, and add all that it builds to a bundle.

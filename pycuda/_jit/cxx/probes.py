"""C++11 to put after a source, so that the compiler's output tells about a kernel or a type.

In the texts here, ``$`` stands for a prefix that no macro of the source has, and ``@`` for the
kernel's name.
"""
from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pycuda._jit.cxx import names
from pycuda._jit.cxx.builtin_types import SCALARS


#: What the compiler's messages call a probe.
FILE = "pycuda_call"
DECLARED = f"{names.PROBE_PREFIX}declared"
STORED = f"{names.PROBE_PREFIX}stored"
LAYOUT = f"{names.PROBE_PREFIX}layout"
LAYOUTS_KERNEL = f"{names.PROBE_PREFIX}layouts"

_MOST_SCALAR_CHOICES = 64
_MOST_CALLS = 1000

_HELPERS = """
template <bool> struct $require {};
template <> struct $require<true> { typedef int $met; };
template <class $T, bool = __is_enum($T)> struct $storage { typedef $T $type; };
template <class $T> struct $storage<$T, true> { typedef __underlying_type($T) $type; };
"""

_DECLARATION = _HELPERS + """
template <class... $P> __global__ void $declared($P...) {}
template <class... $P> __global__ void $stored($P...) {}
template <class... $P> __device__ void $note(void *volatile *$out, void (*$kernel)($P...))
{
    $out[0] = (void *) $kernel;
    $out[1] = (void *) $declared<$P...>;
    $out[2] = (void *) $stored<typename $storage<$P>::$type...>;
}

// Where $P cannot be deduced it is empty, and would pick k() or k<>() from overloads or a template.
// So the name has to be one function, or else just one of its overloads can be a kernel.
template <class $F> __device__ auto $sole(void *volatile *$out, $F *$kernel)
    -> decltype($note($out, $kernel)) { $note($out, $kernel); }
template <class... $P, typename $require<sizeof...($P) != 0>::$met = 0>
__device__ void $among(void *volatile *$out, void (*$kernel)($P...)) { $note($out, $kernel); }

template <class $O> __device__ auto $look($O $out, int, int) -> decltype($sole($out, @))
{ $sole($out, @); }
template <class $O> __device__ auto $look($O $out, int, long) -> decltype($among($out, @))
{ $among($out, @); }
template <class $O> __device__ void $look($O, long, long) {}
__global__ void $ask(void *volatile *$out) { $look($out, 0, 0); }
"""

_LAYOUTS = _HELPERS + """
#pragma nv_diag_suppress 265, 269  // which refuse access to private members and bases
template <int $I, class $F> struct $parameter;
template <class $P, class... $R> struct $parameter<0, void (*)($P, $R...)> { typedef $P $type; };
template <int $I, class $P, class... $R> struct $parameter<$I, void (*)($P, $R...)>
    : $parameter<$I - 1, void (*)($R...)> {};

// It is always given a type with both qualifiers, which only functions and references cannot have.
template <class $T> struct $core { typedef $T $type; };
template <class $T> struct $core<const volatile $T> { typedef $T $type; };
template <class $T> struct $core<$T *const volatile> : $core<const volatile $T> {};
template <class $T> struct $core<$T &> : $core<const volatile $T> {};
template <class $T, size_t $N> struct $core<const volatile $T[$N]> : $core<const volatile $T> {};

template <int $I, class $T, class $C, int $A = 1, class $S = void>
__device__ __noinline__ void $layout($C **) {}
template <int $I, class $T, class $C, int = sizeof($C)> __device__ void $measure(void *$p, int)
{ $layout<$I, $T, $C, alignof($C), typename $storage<$C>::$type>(($C **) $p); }
template <int $I, class $T, class $C> __device__ void $measure(void *$p, long)
{ $layout<$I, $T, $C>(($C **) $p); }
template <int $I, class $T> __device__ void $describe(void *$p)
{ $measure<$I, $T, typename $core<const volatile $T>::$type>($p, 0); }
"""

# $D only makes an expression dependent, so that a failure in it discards one call.
_ARGUMENTS = _HELPERS + """
struct __half;
struct __nv_bfloat16;
namespace pycuda { template <class> struct complex; }
template <class $D, class $T, int = sizeof($T)> __device__ $T *$array() { return 0; }
template <class $D, class $T, int = sizeof($T)> __device__ $T &$value() { return *($T *) 8; }

// The dtype that a pointer to $T, with both qualifiers, asks for, or 0 if it takes any.
template <class $T> struct $dtype { enum { $code = 0 }; };
#define $is($T, $kind, $size) \\
    template <> struct $dtype<const volatile $T> { enum { $code = $kind*32 + $size }; };
$is(bool, 'b', 1) $is(signed char, 'i', 1) $is(unsigned char, 'u', 1) $is(short, 'i', 2)
$is(unsigned short, 'u', 2) $is(int, 'i', 4) $is(unsigned, 'u', 4) $is(long, 'i', sizeof(long))
$is(unsigned long, 'u', sizeof(long)) $is(long long, 'i', 8) $is(unsigned long long, 'u', 8)
$is(__half, 'f', 2) $is(float, 'f', 4) $is(double, 'f', 8) $is(char, 'S', 1)

// Converts to each pointer that takes an array of the dtype $C. With 0, that is each pointer.
template <int $C> struct $any_pointer {
    template <class $T, int $own = $dtype<const volatile $T>::$code, typename $require<
        !$C || !$own || $own == $C || ($own == 'S'*32 + 1 && $C % 32 == 1)>::$met = 0>
    __device__ operator $T *() const { return 0; }
};

// Converts to each struct of $N bytes. It cannot be copied, so no template takes it as it is.
template <int $N> struct $any_struct {
    $any_struct(const $any_struct &) = delete;
    template <class $T, typename $require<sizeof($T) == $N && __is_class($T)>::$met = 0>
    __device__ operator $T() const { return *($T *) 8; }
};
"""

# Where a library's header is not included, lookup goes on to these, which are incomplete.
_LIBRARIES = """
namespace cuda { namespace std {
namespace $no_cccl {
template <class> struct complex;
template <class> struct span;
template <class, class, class> struct mdspan;
template <class, size_t> struct dextents;
struct layout_right; struct layout_left; struct layout_stride;
}
using namespace $no_cccl;
} }
namespace thrust {
namespace $no_thrust { template <class> struct complex; }
using namespace $no_thrust;
}
"""

# A template's parameter can be deduced from the one base of an argument that fits it. So $views has
# each kind of span as a base, and the others have fewer, for parameters that leave more open.
_VIEWS = """
template <class $T, class = void> struct $if_complete {};
template <class $T> struct $if_complete<$T, decltype(void(sizeof($T)))> : $T {};
template <class $T, int $R, class $L, class... $I> struct $mdspans
    : $if_complete<cuda::std::mdspan<$T, cuda::std::dextents<$I, $R>, $L>>...
{ $mdspans(const $mdspans &) = delete; };
template <class $T, int $R, class $L> struct $any_index
    : $mdspans<$T, $R, $L, int, unsigned, long, unsigned long, long long, unsigned long long> {};
template <class $T> struct $span : $if_complete<cuda::std::span<$T>> {};

template <class $T, int $R> struct $views : $span<$T>, $any_index<$T, $R, cuda::std::layout_right>,
    $any_index<$T, $R, cuda::std::layout_left>, $any_index<$T, $R, cuda::std::layout_stride> {};
template <class $T, int $R> struct $any_strided
    : $span<$T>, $any_index<$T, $R, cuda::std::layout_stride> {};
template <class $T, int $R> struct $one_strided
    : $span<$T>, $mdspans<$T, $R, cuda::std::layout_stride, long long> {};
template <class $T, int $R> struct $one_right
    : $span<$T>, $mdspans<$T, $R, cuda::std::layout_right, long long> {};
template <class $D, class $T, template <class, int> class $V, class $E, int $R, int = sizeof($T)>
__device__ $V<$E, $R> &$view() { return *($V<$E, $R> *) 8; }

// Converts to each pointer and each span that a template's arguments have no say in.
struct $any_array : $any_pointer<0> {
    $any_array(const $any_array &) = delete;
    template <class $T, class = typename $T::element_type> __device__ operator $T() const
    { return *($T *) 8; }
};
"""

_INT64 = ["long", "long long"] if SCALARS["long"].size == 8 else ["long long"]
_SPELLINGS = {
    "b1": ["bool"], "i1": ["signed char", "char"], "u1": ["unsigned char"], "S1": ["char"],
    "i2": ["short"], "u2": ["unsigned short"], "i4": ["int"], "u4": ["unsigned int"],
    "i8": _INT64, "u8": [f"unsigned {name}" for name in _INT64],
    "f2": ["__half"], "f4": ["float"], "f8": ["double"]} | {
    dtype: [f"pycuda::complex<{part}>", f"{part}2", f"cuda::std::complex<{part}>",
            f"thrust::complex<{part}>"] for dtype, part in [("c8", "float"), ("c16", "double")]}


class Argument(NamedTuple):
    """What C++ is told about one argument of a call. Bundles store it as its text.

    A ``"group"`` has values for the fields of any struct. A ``"view"`` is an array that may also go
    to a span, or to an mdspan of its *rank*.
    """

    kind: str  # "array", "view", "address", "scalar", "record" or "group"
    dtype: str = ""  # NumPy's kind and size, such as "f4"
    name: str = ""  # the C++ name of a dtype that is not arithmetic, if it has one
    rank: int = 0

    def __str__(self) -> str:
        return " ".join(str(part) for part in self if part)

    @property
    def types(self) -> list[str]:
        """The C++ types that the dtype may stand for, the likeliest first."""
        return [_global(self.name)] if self.name else _SPELLINGS.get(self.dtype, [])

    def is_of(self, demangled: str) -> bool:
        """Whether the dtype stands for this type."""
        name = re.sub(r"\b(__\d+|THRUST_\w+)::", "", demangled)
        return name == self.name or name in self.types


def declaration(name: str) -> str:
    """Return a probe that compiles only if the checked *name* is declared.

    If that is one function, the probe refers to it, to an instance of :data:`DECLARED` with the
    same parameters, and to one of :data:`STORED` with each enum's underlying type in its place.
    """
    return _finished(_DECLARATION, names.address_of(_global(name)))


def layouts(types: Sequence[str], kernel: str) -> str:
    """Return a probe that has an instance of :data:`LAYOUT` for each of the checked *types*.

    Its arguments are the index, the type, the type's core (which has no pointers, arrays and
    qualifiers), the core's alignment, and the type that it is stored as. Its parameter is a
    ``Core **``. With a checked *kernel*, the probe compiles only where that is declared.
    """
    calls = "".join(f"$describe<{index}, {name} >($p);\n" for index, name in enumerate(types))
    entry = f'extern "C" __global__ void $layouts(void *$p) {{\n{calls}}}'
    return _finished("namespace $own { using @; }"*bool(kernel) + _LAYOUTS + entry, _global(kernel))


def parameter_of(kernel: str, position: int) -> str:
    """Return a type for :func:`layouts`, for a parameter whose own type C++ cannot name."""
    prefix = names.PROBE_PREFIX
    return f"{prefix}parameter<{position}, decltype(&{_global(kernel)})>::{prefix}type"


def deduction(name: str, arguments: Sequence[Argument], scalars_first: bool, launches: bool,
              last_types_first: bool = False) -> str:
    """Return a probe that launches what C++ chooses for a call of the checked *name*.

    It holds several calls, and makes the first that is well-formed. If none is, it does not
    compile, and the message is about the call in which each argument has its own type.

    Device code may not launch a kernel that takes a class with a copy constructor, such as
    ``pycuda::complex``. Without *launches*, the choice is instantiated but not referred to.

    The types that a dtype may stand for are tried in order, or with *last_types_first* backwards.
    """
    statement = "{};" if launches else "false ? {} : void();"
    # A spelling has one type for each argument, or "" where its dtype stands for none.
    options = [each.types[::-1 if last_types_first else 1] or [""] for each in arguments]
    spellings = [[types[min(at, len(types) - 1)] for types in options]
                 for at in range(max(map(len, options), default=1))]
    has_views = any(argument.kind == "view" for argument in arguments)
    every_call = (_calls_with_views(arguments, spellings) if has_views
                  else _calls(arguments, scalars_first, spellings))
    calls = [*dict.fromkeys(itertools.islice(every_call, len(spellings)*_MOST_CALLS))][:_MOST_CALLS]

    literal = ", ".join(_literal(argument) for argument in arguments)
    needs_libraries = has_views or any(argument.dtype[:1] == "c" for argument in arguments)
    lines = [_ARGUMENTS, _LIBRARIES*needs_libraries, _VIEWS*has_views,
             _fallback_declarations(name, arguments),
             f"template <class $D> __device__ void $call{len(calls)}(int)",
             "{", statement.format(f"@<<<1, 1>>>({literal})"), "}"]
    for number, call in reversed(list(enumerate(calls))):
        # The empty pack makes even a call of {} alone dependent.
        launch = f"@<<<1, 1>>>({call}{', ' if call else ''}$None()...)"
        head = f"template <class $D, class... $None> __device__ auto $call{number}"
        lines += [f"{head}(int) -> decltype({launch}) {{ {statement.format(launch)} }}",
                  f"{head}(long) -> void {{ $call{number + 1}<$D>(0); }}"]
    lines.append("__global__ void $ask() { $call0<int>(0); }")
    return _finished("\n".join(lines), _global(name))


def _calls(arguments: Sequence[Argument], scalars_first: bool, spellings: list[list[str]]
           ) -> Iterator[str]:
    """Yield the argument lists to try, starting with that in which only the arrays have a type.

    A scalar without one is ``{}``, which takes no part in deduction. Some get their type if that
    does not settle it. Last, arrays and records give theirs up, for parameters that take any.
    """
    scalars = [at for at, argument in enumerate(arguments) if argument.kind == "scalar"]
    others = [at for at, argument in enumerate(arguments)
              if argument.kind == "record" or (argument.kind == "array" and argument.types)]
    some = list(itertools.islice(_subsets(scalars), 1, _MOST_SCALAR_CHOICES))
    choices = [tuple(scalars), *some, ()] if scalars_first else [(), tuple(scalars), *some]
    all_but_one = itertools.combinations(others, max(len(others) - 1, 0))
    relaxations = itertools.chain(
        itertools.islice(_subsets(others), len(others) + 1), all_but_one, _subsets(others))

    for untyped in relaxations:
        count = len(scalars) + 2 if untyped else len(choices)  # with none, all and each alone
        for typed, spelling in itertools.product(choices[:count], spellings):
            yield ", ".join(
                _typed(each, spelling[at]) if at in typed or (at in others and at not in untyped)
                else _untyped(each) for at, each in enumerate(arguments))


def _calls_with_views(arguments: Sequence[Argument], spellings: list[list[str]]) -> Iterator[str]:
    """Yield the lists in which each view is a span, a span of constants, a pointer or any array."""
    def forms(argument: Argument, element: str, views: str, with_scalars: bool) -> list[str]:
        if argument.kind != "view":
            is_typed = argument.kind == "record" or (argument.kind == "scalar" and with_scalars)
            return [_typed(argument, element) if is_typed else _untyped(argument)]
        if not element:
            return ["$value<$D, $any_array>()"]
        return [*(f"$view<$D, {element}, {views}, {const}{element}, {argument.rank}>()"
                  for const in ("", "const ")),
                f"$array<$D, {element}>()", "$value<$D, $any_array>()"]

    for with_scalars, views, spelling in itertools.product(
            (False, True), ("$views", "$any_strided", "$one_strided", "$one_right"), spellings):
        yield from map(", ".join, itertools.product(
            *(forms(each, spelling[at], views, with_scalars) for at, each in enumerate(arguments))))


def _subsets(items: Sequence[int]) -> Iterator[tuple[int, ...]]:
    for count in range(len(items) + 1):
        yield from itertools.combinations(items, count)


def _typed(argument: Argument, name: str) -> str:
    """Return an expression of the type *name*, or without one, for any struct of its size."""
    helper = "$array" if argument.kind == "array" else "$value"
    return f"{helper}<$D, {name or f'$any_struct<{argument.dtype[1:]}>'}>()"


def _untyped(argument: Argument) -> str:
    if argument.kind == "address":
        return "{$value<$D, $any_pointer<0>>()}"
    if argument.kind == "array":
        kind, size = argument.dtype[0], min(int(argument.dtype[1:]), 31)
        return f"{{$value<$D, $any_pointer<'{kind}'*32 + {size}>>()}}"
    return _typed(argument, "") if argument.kind == "record" and argument.types else "{}"


def _literal(argument: Argument) -> str:
    if not argument.types:
        return "{}"
    pointer = f"({argument.types[0]} *)"
    return f"{pointer} 0" if argument.kind in ("array", "view") else f"*{pointer} 8"


def _fallback_declarations(name: str, arguments: Sequence[Argument]) -> str:
    """Let ``::Particle`` name an incomplete type if the source does not declare it."""
    wanted = {argument.name for argument in arguments
              if argument.name.isidentifier() and argument.name not in name}
    structs = "".join(f"struct {each}; " for each in sorted(wanted))
    return f"namespace $missing {{ {structs}}} using namespace $missing;"


def _global(name: str) -> str:
    return "::" + names.bare(name).removeprefix("::")


def _finished(text: str, name: str) -> str:
    return f'#line 1 "{FILE}"\n{text.replace("$", names.PROBE_PREFIX).replace("@", name)}\n'

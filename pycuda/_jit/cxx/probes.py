"""C++11 to put after a source, so that the compiler's output tells about a kernel or a type.

In the texts here, ``$`` stands for a prefix that no macro of the source has, and ``@`` for the
kernel's name.
"""
from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, NamedTuple

from pycuda._jit.cxx import names
from pycuda._jit.cxx.parameter_types import ARITHMETIC


if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

#: What the compiler's messages call a probe.
FILE = "pycuda_call"
DECLARED = f"{names.PROBE_PREFIX}declared"
STORED = f"{names.PROBE_PREFIX}stored"
LAYOUT = f"{names.PROBE_PREFIX}layout"
LAYOUTS_KERNEL = f"{names.PROBE_PREFIX}layouts"

_MOST_SCALAR_CHOICES = 64
_MOST_CALLS = 1000

_DECLARATION = """
template <class $T, bool = __is_enum($T)> struct $storage { typedef $T $type; };
template <class $T> struct $storage<$T, true> { typedef __underlying_type($T) $type; };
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
template <bool> struct $require {};
template <> struct $require<true> { typedef void $met; };
template <class... $P> __device__ auto $among(void *volatile *$out, void (*$kernel)($P...))
    -> typename $require<sizeof...($P) != 0>::$met { $note($out, $kernel); }

template <class $O> __device__ auto $look_again($O $out, int) -> decltype($among($out, @))
{ $among($out, @); }
template <class $O> __device__ void $look_again($O, long) {}
template <class $O> __device__ auto $look($O $out, int) -> decltype($sole($out, @))
{ $sole($out, @); }
template <class $O> __device__ void $look($O $out, long) { $look_again($out, 0); }
__global__ void $ask(void *volatile *$out) { $look($out, 0); }
"""

_LAYOUTS = """
template <int $I, class $F> struct $parameter;
template <class $P, class... $R> struct $parameter<0, void (*)($P, $R...)> { typedef $P $type; };
template <int $I, class $P, class... $R> struct $parameter<$I, void (*)($P, $R...)>
    : $parameter<$I - 1, void (*)($R...)> {};

template <class $T> struct $core { typedef $T $type; };
template <class $T> struct $plain : $core<$T> {};
template <class $T> struct $plain<const $T> : $core<$T> {};
template <class $T> struct $plain<volatile $T> : $core<$T> {};
template <class $T> struct $plain<const volatile $T> : $core<$T> {};
template <class $T> struct $core<$T *> : $plain<$T> {};
template <class $T> struct $core<$T &> : $plain<$T> {};
template <class $T, size_t $N> struct $core<$T[$N]> : $plain<$T> {};

// The members of a class are described only if some code needs its size.
template <int $I, class $T, class $C, int $A> __device__ __noinline__ void $layout($C **$p)
{ *$p += 1; }
template <int $I, class $T, class $C> __device__ __noinline__ void $layout($C **$p) {}
template <int $I, class $T, class $C, int = sizeof($C)> __device__ void $measure(void *$p, int)
{ $layout<$I, $T, $C, alignof($C)>(($C **) $p); }
template <int $I, class $T, class $C> __device__ void $measure(void *$p, long)
{ $layout<$I, $T, $C>(($C **) $p); }
template <int $I, class $T> __device__ void $describe(void *$p)
{ $measure<$I, $T, typename $plain<$T>::$type>($p, 0); }
"""

# $D only makes an expression dependent, so that a failure in it discards one call.
_ARGUMENTS = """
struct __half;
struct __nv_bfloat16;
namespace pycuda { template <class> struct complex; }
template <bool> struct $require {};
template <> struct $require<true> { typedef int $met; };
template <class $D, class $T, int = sizeof($T)> __device__ $T *$array() { return 0; }
template <class $D, class $T, int = sizeof($T)> __device__ $T &$value() { return *($T *) 8; }

// The dtype that a pointer to $T asks for, or 0 if it takes any.
template <class $T> struct $dtype { enum { $code = 0 }; };
template <class $T> struct $dtype<const $T> : $dtype<$T> {};
template <class $T> struct $dtype<volatile $T> : $dtype<$T> {};
template <class $T> struct $dtype<const volatile $T> : $dtype<$T> {};
#define $is($T, $kind, $size) template <> struct $dtype<$T> { enum { $code = $kind*32 + $size }; };
$is(bool, 'b', 1) $is(signed char, 'i', 1) $is(unsigned char, 'u', 1) $is(short, 'i', 2)
$is(unsigned short, 'u', 2) $is(int, 'i', 4) $is(unsigned, 'u', 4) $is(long, 'i', sizeof(long))
$is(unsigned long, 'u', sizeof(long)) $is(long long, 'i', 8) $is(unsigned long long, 'u', 8)
$is(__half, 'f', 2) $is(float, 'f', 4) $is(double, 'f', 8) $is(char, 'S', 1)

// Converts to each pointer that takes an array of the dtype $C. With 0, that is each pointer.
template <int $C> struct $any_pointer {
    template <class $T, int $own = $dtype<$T>::$code, typename $require<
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


class Argument(NamedTuple):
    """What C++ is told about one argument of a call."""

    kind: str  # "array", "address", "scalar" or "record"
    dtype: str = ""  # NumPy's kind and size, such as "f4"
    name: str = ""  # the C++ name of a dtype that is not arithmetic, if it has one

    def __str__(self) -> str:
        return " ".join(self).strip()


_INT64 = "long" if ARITHMETIC["long"] == "i8" else "long long"
_SPELLINGS = {
    "b1": ["bool"], "i1": ["signed char", "char"], "u1": ["unsigned char"], "S1": ["char"],
    "i2": ["short"], "u2": ["unsigned short"], "i4": ["int"], "u4": ["unsigned int"],
    "i8": ["$int64", "$other_int64"], "u8": ["unsigned $int64", "unsigned $other_int64"],
    "f2": ["__half"], "f4": ["float"], "f8": ["double"],
    "c8": ["pycuda::complex<float>", "float2"], "c16": ["pycuda::complex<double>", "double2"]}


def declaration(name: str) -> str:
    """Return a probe that compiles only if the checked *name* is declared.

    If that is one function, the probe refers to it, to an instance of :data:`DECLARED` with the
    same parameters, and to one of :data:`STORED` with each enum's underlying type in its place.
    """
    return _finished(_DECLARATION, names.address_of(_global(name)))


def layouts(types: Sequence[str]) -> str:
    """Return a probe that has an instance of :data:`LAYOUT` for each of the checked *types*.

    Its arguments are the index, the type, the type's core (which has no pointers, arrays and
    qualifiers), and the core's alignment if that is complete. Its parameter is a ``Core **``.
    """
    calls = "".join(f"$describe<{index}, {name} >($p);\n" for index, name in enumerate(types))
    return _finished(f'{_LAYOUTS}extern "C" __global__ void $layouts(void *$p) {{\n{calls}}}', "")


def parameter_of(kernel: str, position: int) -> str:
    """Return a type for :func:`layouts`, for a parameter whose own type C++ cannot name."""
    prefix = names.PROBE_PREFIX
    return f"{prefix}parameter<{position}, decltype(&{_global(kernel)})>::{prefix}type"


def deduction(name: str, arguments: Sequence[Argument], scalars_first: bool, launches: bool,
              long_long_first: bool = False) -> str:
    """Return a probe that launches what C++ chooses for a call of the checked *name*.

    It holds several calls, and makes the first that is well-formed. If none is, it does not
    compile, and the message is about the call in which each argument has its own type.

    Device code may not launch a kernel that takes a class with a copy constructor, such as
    ``pycuda::complex``. Without *launches*, the choice is instantiated but not referred to.

    Where ``long`` has 64 bits, it is tried before ``long long``, unless *long_long_first* is set.
    """
    statement = "{};" if launches else "false ? {} : void();"
    calls = dict.fromkeys(itertools.islice(_calls(arguments, scalars_first), _MOST_CALLS))
    literal = ", ".join(_literal(argument) for argument in arguments)
    int64, other_int64 = ("long long", _INT64) if long_long_first else (_INT64, "long long")
    lines = [f"#define $int64 {int64}", f"#define $other_int64 {other_int64}",
             _ARGUMENTS, _fallback_declarations(name, arguments),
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


def _calls(arguments: Sequence[Argument], scalars_first: bool) -> Iterator[str]:
    """Yield the argument lists to try, starting with that in which only the arrays have a type.

    A scalar without one is ``{}``, which takes no part in deduction. Some get their type if that
    does not settle it. Last, arrays and records give theirs up, for parameters that take any.
    """
    scalars = [at for at, argument in enumerate(arguments) if argument.kind == "scalar"]
    others = [at for at, argument in enumerate(arguments)
              if argument.kind == "record" or (argument.kind == "array" and _types(argument))]
    some = list(itertools.islice(_subsets(scalars), 1, _MOST_SCALAR_CHOICES))
    choices = [tuple(scalars), *some, ()] if scalars_first else [(), tuple(scalars), *some]
    all_but_one = itertools.combinations(others, max(len(others) - 1, 0))
    relaxations = itertools.chain(
        itertools.islice(_subsets(others), len(others) + 1), all_but_one, _subsets(others))

    for untyped in relaxations:
        count = len(scalars) + 2 if untyped else len(choices)  # with none, all and each alone
        for typed, spelling in itertools.product(choices[:count], (0, -1)):
            yield ", ".join(
                _typed(argument, spelling) if at in typed or (at in others and at not in untyped)
                else _untyped(argument) for at, argument in enumerate(arguments))


def _subsets(items: Sequence[int]) -> Iterator[tuple[int, ...]]:
    for count in range(len(items) + 1):
        yield from itertools.combinations(items, count)


def _types(argument: Argument) -> list[str]:
    """Return the C++ types that a dtype may stand for."""
    return [_global(argument.name)] if argument.name else _SPELLINGS.get(argument.dtype, [])


def _typed(argument: Argument, spelling: int) -> str:
    types = _types(argument)
    if argument.kind == "array":
        return f"$array<$D, {types[spelling]}>()"
    return f"$value<$D, {types[spelling]}>()" if types else _any_struct(argument)


def _any_struct(argument: Argument) -> str:
    return f"$value<$D, $any_struct<{argument.dtype[1:]}>>()"


def _untyped(argument: Argument) -> str:
    if argument.kind == "address":
        return "{$value<$D, $any_pointer<0>>()}"
    if argument.kind == "array":
        kind, size = argument.dtype[0], min(int(argument.dtype[1:]), 31)
        return f"{{$value<$D, $any_pointer<'{kind}'*32 + {size}>>()}}"
    return _any_struct(argument) if argument.kind == "record" and _types(argument) else "{}"


def _literal(argument: Argument) -> str:
    types = _types(argument)
    if argument.kind == "array" and types:
        return f"({types[0]} *) 0"
    return f"*({types[0]} *) 8" if types else "{}"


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

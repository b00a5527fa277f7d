"""Loads an image, and finds its kernels and variables by their C++ names."""
from __future__ import annotations

import contextlib
import re
from itertools import pairwise
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from pycuda._errors import CompileError, Error, InputError
from pycuda._jit import build, code as compiled, demangle, diagnostics, names, result
from pycuda._jit.target import version_text


if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from pycuda._jit.names import Named
    from pycuda._jit.request import Request
    from pycuda._jit.result import Result
    from pycuda._jit.target import Gpu

_LISTED = 40


def describe(image: bytes, log: str) -> Result:
    """Describe an image that was built elsewhere."""
    return result.of(compiled.identify(image, "the image"), log)


def list_kernels(image: bytes) -> Mapping[str, str]:
    if not isinstance(image, bytes | bytearray | memoryview):
        raise TypeError(f"an image is bytes, not {type(image).__name__}")
    code = compiled.identify(bytes(image), "the image")
    found = result.of(code).names
    if found is None:
        raise InputError("the kernels of this image cannot be listed: " + (
            "LTO-IR is opaque until it is linked."
            if {kind for kind, _ in code.pieces} <= {"ltoir"} and code.kind != "object" else
            "its code is compressed. Build it with compile(), or with nvcc's -no-compress."
            if code.kind == "fatbin" else
            "a host object or archive holds its device code compressed. Link it first."))
    return MappingProxyType(names.kernels(found))


def load(driver: Any, built: Result, current_gpu: Callable[[], Gpu | None]) -> Any:
    """Return a :class:`pycuda.driver.Module`, or raise the driver's error with advice."""
    try:
        return built.module or driver.module_from_buffer(built.image)
    except Error as error:
        code, gpu = compiled.identify(built.image, "the image"), current_gpu()
        if gpu and code.pieces and not any(arch.runs_on(gpu.number) for _, arch in code.pieces):
            advice = (f"The image is for {code.arch_names}, which this GPU (sm_{gpu.number}) "
                      f"cannot run. Leave arch out, or name sm_{gpu.number} or a compute_ no "
                      "higher than that.")
        elif gpu and code.toolkit > gpu.driver:
            advice = (f"The image is from CUDA {version_text(code.toolkit)}, and the driver takes "
                      f"up to CUDA {version_text(gpu.driver)}. Update the driver, or build for "
                      f"sm_{gpu.number} with a CUDA {gpu.driver[0]} toolkit.")
        elif code.relocatable is None and code.kind == "fatbin":
            advice = "If the image is not linked yet, pass relocatable=True."
        else:
            raise
        raise type(error)(f"{error}\n{advice}") from None


class Lookup:
    """Answers for the names that are not exact symbols. *driver* is :mod:`pycuda.driver`."""

    def __init__(self, driver: Any, module: Any, built: Result, request: Request | None) -> None:
        self._driver, self._module, self._built = driver, module, built
        has_source = request and any(given.is_source for given in request.inputs)
        self._request = request if has_source else None
        self._context = driver.Context.get_current()
        symbols = sorted(entry.symbol for entry in built.names or [])
        self._repeated = {first for first, second in pairwise(symbols) if first == second}
        self._answers: dict[str, tuple[Any, str]] = {}
        self._instances: dict[str, tuple[Any, str]] = {}

    def check_unique(self, symbol: str) -> None:
        """NVRTC gives the static names of several units one symbol, and the driver picks any."""
        if symbol in self._repeated:
            raise self._driver.LogicError(
                f"{demangle.readable(symbol)!r} fits several units, in each of which it is static. "
                "Give them different names.")

    def find(self, name: str, kind: str) -> tuple[Any, str]:
        """Return the module that holds the ``"kernel"`` or ``"variable"``, and its symbol."""
        key = f"{kind} {name}"
        if key not in self._answers:
            self._answers[key] = self._find(name, kind)
        self.check_unique(self._answers[key][1])
        return self._answers[key]

    def _find(self, name: str, kind: str) -> tuple[Any, str]:
        known = [entry for entry in self._built.names or [] if entry.kind == kind]
        announced = self._built.symbols.get(name) or names.kernels(known).get(name)
        if any(entry.symbol == announced for entry in known):
            return self._module, announced or ""
        if len(name) > names.MAX_LENGTH:
            raise self._driver.LogicError(f"a name has at most {names.MAX_LENGTH} characters.")

        fits = names.matches(name, known, trust_c_linkage=not self._request)
        # The compiler has the last word on typedefs, default arguments and missing instances,
        # and on what a template's name without its namespace or its literals' types means.
        sure = fits and ("<" not in name or names.is_exact(name, fits[0]))
        if not sure and self._request and re.search(r"[<(]|::", name):
            try:
                return self._ask_compiler(self._request, name, kind, known)
            except CompileError as error:
                if not fits:
                    raise self._miss(f"no {kind} is named {name!r}: {error}", name,
                                     known) from error
        if len(fits) == 1:
            return self._module, fits[0].symbol
        if fits:
            raise self._miss(f"{name!r} fits several {kind}s. Add its namespace or its parameter "
                             "types, or use its symbol.", name, fits)

        if self._built.names is None:
            advice = "The image is compressed, so only exact symbols are known."
        elif "<" in name:
            advice = "Only the instances in the image are known, by their demangled names."
        else:
            advice = f"If it is a template, give its arguments, as in '{name}<...>'."
        raise self._miss(f"no {kind} is named {name!r} (named symbol not found). {advice}",
                         name, known)

    def _miss(self, message: str, name: str, candidates: list[Named]) -> Any:
        import difflib

        ranked = sorted(candidates, key=lambda entry: -difflib.SequenceMatcher(
            None, name, entry.readable).quick_ratio())
        lines = [f"  {entry.readable}" + f"  [{entry.symbol}]"*(entry.symbol != entry.readable)
                 for entry in ranked[:_LISTED]] + ["  ..."]*(len(ranked) > _LISTED)
        return self._driver.LogicError("\n".join([message, *["Candidates:"]*bool(lines), *lines]))

    def _ask_compiler(self, request: Request, name: str, kind: str, known: list[Named]
                      ) -> tuple[Any, str]:
        names.check_expression(name)
        if changed := self._built.depends and self._built.depends.changed():
            raise InputError(f"{changed} has changed since the module was built, so an instance "
                             "would not match it. Build the module again.")
        others = [other for other in request.name_expressions if other != name]
        request = request._replace(name_expressions=(*others, name))

        with contextlib.ExitStack() as stack:
            if self._driver.Context.get_current() != self._context:
                self._context.push()
                stack.callback(self._driver.Context.pop)
            instance = build.build(request, self._driver)
            symbol = instance.symbols.get(name, "")
            readable = demangle.readable(symbol)
            for entry in known:
                if entry.readable == readable:
                    return self._module, entry.symbol
            if kind != "kernel":
                raise InputError("put it in name_expressions, and if it is __managed__, ask for it "
                                 "by its demangled name.")
            # Of threads that race to here, all get the first one's module.
            return self._instances.get(readable) or self._instances.setdefault(
                readable, (self._load(request, instance, name, symbol), symbol))

    def _load(self, request: Request, instance: Result, name: str, symbol: str) -> Any:
        from pycuda._jit import sharing

        if symbol not in names.kernels(instance.names or []).values():
            raise InputError("it is not a __global__ function.")
        if variables := sharing.writable_variables(request, instance):
            raise self._driver.LogicError(
                f"{name} cannot be compiled on demand: it would work on a second copy of the "
                f"module's {', '.join(variables)}. Pass name_expressions=[{name!r}] when you "
                "create the module.")
        if instance.log != self._built.log:
            diagnostics.replay(instance.log)
        return load(self._driver, instance, lambda: request.gpu)

"""Finds the instance or overload that a call selects.

C++ chooses by the arguments' own types. Its choice is then checked against the real layouts, and
if it refuses the call, C++ is asked again in other ways.
"""
from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pycuda._errors import Error, InputError
from pycuda._jit.base import workers
from pycuda._jit.calls import arrays, overloads
from pycuda._jit.calls.binding import Binder
from pycuda._jit.calls.kernel_names import ResolvedName
from pycuda._jit.calls.launch import BoundKernel
from pycuda._jit.calls.overloads import Passed
from pycuda._jit.cxx import demangle, names
from pycuda._jit.cxx.probes import Argument
from pycuda._jit.module.instance_images import Location
from pycuda._jit.queries.deduction import deduced_arguments
from pycuda._jit.queries.kinds import Deduction


#: For each type of a Python number, another that would do as well.
_OTHER_NUMBER = {"b1": "i4", "i8": "i4", "u8": "i4", "f8": "f4", "c16": "c8"}


class Call:
    """A call of the family *resolved*, with inspected *arguments* that *passed* describes."""

    def __init__(self, binder: Binder, resolved: ResolvedName, arguments: Sequence[Any],
                 passed: Sequence[Passed]) -> None:
        self._binder, self._resolved, self._name = binder, resolved, resolved.family
        self._arguments, self._passed = arguments, passed
        self._described = [each.argument for each in passed]
        self._reason = ""  # why C++ first chose nothing

    def choose(self, default: BoundKernel | None) -> BoundKernel:
        """Return the kernel to call, or else one that says why it refuses, such as *default*."""
        try:
            self._prefetch_sweep()
            refusing = None
            for target in self._candidates():
                if target.signature.takes(self._arguments):
                    self._refuse_choice_by_number(target)
                    return target
                refusing = refusing or target
        except InputError as error:
            raise self._binder.driver.LogicError(
                f"{self._name} cannot be chosen: {error}") from None
        if fallback := refusing or default:
            return fallback
        raise self._refusal("no kernel", self._members())

    def _prefetch_sweep(self) -> None:
        """Compile together what this call selects in the whole sweep, which is likely to follow."""
        def deduce(family: str) -> str:
            assert program
            with contextlib.suppress(Error):
                return program.deduce(family, self._described).kernel
            return ""

        program, module = self._binder.program, self._binder.module
        families = self._binder.sweeps.get(self._name, [])
        query = Deduction(self._name, tuple(self._described))
        if program and len(families) > 1 and query not in (program.known or {}):
            self._binder.prefetch_kernels([
                names.nameable(kernel) for kernel in workers.parallel(deduce, families)
                if kernel and not module.index.with_signature(kernel, "kernel")])

    def _candidates(self) -> Iterator[BoundKernel]:
        deduced = self._deduce(self._described)
        has_scalars = any(each.kind == "scalar" for each in self._described)
        if deduced and has_scalars and (overloads.rounds_scalar(deduced.signature, self._passed)
                                        or not deduced.signature.takes(self._arguments)):
            # The arrays may also allow a rival that takes a scalar as it is.
            deduced = self._deduce(self._described, scalars_first=True) or deduced
        if deduced:
            yield deduced
            calls = overloads.with_array_types(deduced.signature, self._arguments, self._passed)
            yield from filter(None, map(self._deduce, calls))

        # An overload may yet be in a compiled input, which the compiler has not seen. And C++
        # would rather cut 1.5 to an int, which is refused, than convert it to a __half.
        takers = self._best_fits(with_instances=not (deduced or self._reason))
        if len(takers) > 1:
            raise self._refusal("several kernels", takers)
        yield from takers

        views = [each.argument._replace(kind="view", rank=each.rank)
                 if each.argument.kind == "array" else each.argument for each in self._passed]
        if views != self._described and not deduced and (with_spans := self._deduce(views)):
            yield with_spans

    def _members(self, with_instances: bool = True) -> list[BoundKernel]:
        module = self._binder.module
        return [self._binder.bind(module.find(entry.symbol, "kernel"))
                for entry in self._resolved.members
                if with_instances or not names.template_arguments(entry.readable)]

    def _best_fits(self, with_instances: bool = True) -> list[BoundKernel]:
        members = {each.signature: each for each in self._members(with_instances)}
        return [members[each]
                for each in overloads.best_fits(list(members), self._arguments, self._passed)]

    def _deduce(self, call: Sequence[Argument], scalars_first: bool = False) -> BoundKernel | None:
        if not self._binder.program:
            return None
        kernel, reason = self._binder.program.deduce(self._name, call, scalars_first)
        self._reason = self._reason or reason
        if not kernel:  # with no reason, it is one of the image's
            takers = [] if reason or call == self._described else self._best_fits()
            return takers[0] if takers else None
        target = self._binder.bind(self._locate(kernel), self._name)
        if number := overloads.resized_array(
                target.signature, self._passed, deduced_arguments(self._name, kernel)):
            self._reason = self._reason or (
                f"C++ would choose {kernel}, which does not match the dtype of argument {number}. "
                "Pass arguments of matching types, or give get_kernel the template's arguments.")
            return None
        return target

    def _locate(self, kernel: str) -> Location:
        """Find the demangled *kernel*, and compile it if it is an instance that the image lacks."""
        module = self._binder.module
        if entries := module.index.with_signature(kernel, "kernel"):
            return module.find(entries[0].symbol if len(entries) == 1 else kernel, "kernel")
        try:
            return module.find(names.nameable(kernel), "kernel")
        except Error:
            # A demangler's spelling of a parameter's type is not always C++.
            location = module.find(names.nameable(names.without_parameters(kernel)), "kernel")
            if demangle.readable(location.symbol) != kernel:
                raise
            return location

    def _refuse_choice_by_number(self, target: BoundKernel) -> None:
        """A Python number does not say what an allocation holds."""
        passed, program = self._passed, self._binder.program
        rivals = [entry.readable for entry in self._resolved.members]
        if program and any(overloads.deciding_numbers(target.signature, passed, at)
                           for at, each in enumerate(passed) if each.is_allocation):
            rivals.append(program.deduce(self._name, [
                Argument("scalar", _OTHER_NUMBER[each.argument.dtype]) if each.is_python_number
                else each.argument for each in passed]).kernel)
        kernel = demangle.readable(target.function._symbol())
        if any(overloads.differs_by_numbers(kernel, rival, passed) for rival in rivals):
            raise TypeError(
                f"{self._name}: only a Python number would select {kernel}, and it does not tell "
                "what the memory holds. Name the instance or the overload in get_kernel, or pass "
                "an array or a NumPy scalar.")

    def _refusal(self, outcome: str, listed: Sequence[BoundKernel]) -> TypeError:
        reason = self._reason or "The image has these, and get_kernel takes their full names:" + (
            "".join(f"\n  {each.signature}" for each in listed))
        if self._binder.program and any(each.dtype == "f2" for each in self._described):
            reason += "\nFor float16, the source has to include <cuda_fp16.h>."
        if any(isinstance(each, np.ndarray) and each.ndim for each in self._arguments):
            reason += f"\nA pointer takes no host array. {arrays.HOST_ARRAY_ADVICE}"
        passed = ", ".join(map(arrays.describe, self._arguments))
        return TypeError(f"{self._name}: the arguments ({passed}) select {outcome}.\n{reason}")

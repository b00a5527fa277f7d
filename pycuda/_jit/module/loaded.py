"""A loaded module: its image, and the instances that were compiled for it on demand."""
from __future__ import annotations

import os
import re
from collections.abc import Iterable

from pycuda._errors import CompileError, CompilerNotFoundError, Error, InputError
from pycuda._jit.base.arch import Gpu
from pycuda._jit.base.driver import Connection
from pycuda._jit.binary.symbols import SymbolKind
from pycuda._jit.binary.variables import edited
from pycuda._jit.build.artifact import Artifact
from pycuda._jit.build.compile_step import UnknownNameError
from pycuda._jit.build.request import Request
from pycuda._jit.cxx import demangle, names
from pycuda._jit.module.instance_images import InstanceImages, Location
from pycuda._jit.module.load import load
from pycuda._jit.module.lookup import Index, Match
from pycuda._jit.module.program import Program
from pycuda._jit.queries.kinds import Query, Result
from pycuda._jit.queries.sharing import variables_of


#: The sources do not know a name, or can no longer be asked.
_NO_ANSWER = UnknownNameError | InputError


class LoadedModule:
    """Loads the *artifact*. *request*, if it has a source, is what instances are compiled from.

    *known* has the results of earlier queries, and gets those of later ones.
    The context of the *connection* has to be current. Afterwards, any thread may look names up.
    """

    def __init__(self, connection: Connection, gpu: Gpu | None, artifact: Artifact,
                 request: Request | None, known: dict[Query, Artifact] | None = None) -> None:
        self.token = os.urandom(16)  # which its pickled copies know each other by
        self.connection, self.artifact = connection, artifact
        self.program = None
        if request and request.sources:
            self.program = Program(request, artifact, connection, {} if known is None else known)
        self.index = Index(artifact.names, artifact.symbols, has_source=self.program is not None)
        image = artifact.image
        if self.program and self.index.repeated_symbols:  # instances may need each of the variables
            image = edited(image, set(variables_of(artifact)))
        self.module = load(connection.driver, image, gpu)
        self._images = InstanceImages(connection, gpu, artifact, self.module)
        self.type_names: dict[object, str] = {}  # of the structured dtypes that it gave out
        self._found: dict[tuple[str, SymbolKind], Location] = {}
        self._instances: dict[str, Location] = {}  # by demangled name

    def check_unique(self, symbol: str) -> None:
        """Refuse a symbol that several units have, of which the driver would pick any."""
        if symbol in self.index.repeated_symbols:
            raise self._error(
                f"{demangle.readable(symbol)!r} fits several units, in each of which it is static. "
                "Give them different names.")

    def find(self, name: str, kind: SymbolKind) -> Location:
        """Return the place of the C++ *name*, or raise ``LogicError``."""
        if (name, kind) not in self._found and (errors := self.prefetch([name], kind)):
            raise errors.pop(name)
        found = self._found[name, kind]
        self.check_unique(found.symbol)
        return found

    def known_symbol(self, name: str) -> str:
        """Return the symbol of the kernel *name* if that has been looked up, and else ``""``."""
        found = self._found.get((name, "kernel"))
        return found.symbol if found else ""

    def name_of(self, symbol: str) -> str:
        """Return a name for a kernel that was found, by which another build finds it too."""
        name = next(name for (name, kind), found in list(self._found.items())
                    if kind == "kernel" and found.symbol == symbol)
        return demangle.readable(symbol) if name == symbol else name

    def prefetch(self, wanted: Iterable[str], kind: SymbolKind) -> dict[str, Exception]:
        """Look all names up, compiling what is missing in parallel. Return those that fail."""
        errors: dict[str, Exception] = {}
        matches = {}
        for name in wanted:
            if len(name) > names.MAX_LENGTH:
                errors[name] = self._error(f"a name has at most {names.MAX_LENGTH} characters.")
            elif kind == "variable" and (added := self._images.added_variable(name)):
                self._found[name, kind] = added
            elif kind == "kernel" and name in self._instances:
                self._found[name, kind] = self._instances[name]
            elif (name, kind) not in self._found:
                matches[name] = self.index.find(name, kind)

        asked = [name for name, match in matches.items()
                 if match.asks_compiler and names.is_expression(name)]
        built = self.program.instances(asked) if self.program else []
        results = dict(zip(asked, built, strict=True))
        for name, match in matches.items():
            try:
                self._found[name, kind] = self._locate(name, kind, match, results.get(name))
            except Error as error:
                errors[name] = error.with_traceback(None)
        return errors

    def _already_loaded(self, symbol: str, kind: SymbolKind) -> Location | None:
        """A static symbol differs from one compile to the next, so its demangled name counts."""
        readable = demangle.readable(symbol)
        entries = self.index.with_signature(readable, kind)
        if len(entries) > 1 and symbol not in self.index.repeated_symbols:
            raise self._error(self.index.failure(readable, kind, entries))
        if entries:
            return Location(self.module, entries[0].symbol)
        return self._instances.get(readable) if kind == "kernel" else None

    def _locate(self, name: str, kind: SymbolKind, match: Match, result: Result | None) -> Location:
        """Go by the compiler's *result*, or if it has none for this name, by the *match*."""
        if isinstance(result, Artifact):
            symbol = result.symbols.get(name, "")
            return self._already_loaded(symbol, kind) or self._add_instance(name, kind, result)
        harmless = _NO_ANSWER | CompilerNotFoundError if match.is_optional else _NO_ANSWER
        if result and not (isinstance(result, harmless) and (match.fits or match.is_optional)):
            raise self._not_compiled(name, kind, result) from result
        if len(match.fits) != 1:
            raise self._error(self.index.failure(name, kind, match.fits))
        return Location(self.module, match.fits[0].symbol)

    def _not_compiled(self, name: str, kind: SymbolKind, error: CompileError) -> Exception:
        if isinstance(error, UnknownNameError):
            return self._error(
                f"no {kind} is named {name!r}: {error}{self.index.candidates(name, kind)}")
        if isinstance(error, InputError):
            return self._error(f"{name} cannot be compiled on demand: {error}")
        reason = re.search(r"(?m)^.*\b(error|fatal)\b.*", error.stdout + error.stderr)
        return self._error(f"{name} does not compile: {reason[0] if reason else ''}\n{error}")

    def _add_instance(self, name: str, kind: SymbolKind, built: Artifact) -> Location:
        if not built.image:  # An old bundle has only its symbol. Another spelling misses that.
            return self.find(f"{name} ", kind)
        symbol = built.symbols.get(name, "")
        is_defined = any(each.symbol == symbol and each.kind == kind for each in built.names or [])
        if kind == "kernel" and not is_defined:
            raise self._error(f"no kernel is named {name!r}: it is not a __global__ function.")
        if obstacles := self._images.obstacles(built, name):
            raise self._error(
                f"{name} cannot be compiled on demand: it cannot share the module's "
                f"{', '.join(obstacles)}. Pass name_expressions=[{name!r}] when you create the "
                "module.")
        if kind == "kernel":
            return self._instances.setdefault(
                demangle.readable(symbol), Location(self._images.load(built), symbol))
        if is_defined:
            self._images.load(built)
            if added := self._images.added_variable(demangle.readable(symbol)):
                return added
        raise self._error(
            f"no {kind} is named {name!r}: put it in name_expressions, and if it is __managed__, "
            "ask for it by its demangled name." + self.index.candidates(name, kind))

    def _error(self, message: str) -> Exception:
        error: Exception = self.connection.driver.LogicError(message)
        return error

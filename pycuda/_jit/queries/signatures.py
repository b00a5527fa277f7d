"""Asks the compiler what a kernel's name declares."""
from __future__ import annotations

from pycuda._errors import CompileError
from pycuda._jit.base.files import read_file
from pycuda._jit.build.artifact import Artifact
from pycuda._jit.build.context import BuildContext
from pycuda._jit.build.inputs import Input
from pycuda._jit.compilers.source import INCLUDE_DIR
from pycuda._jit.cxx import demangle, lexer, names, probes
from pycuda._jit.queries import probing
from pycuda._jit.queries.kinds import Declarations


_HOST_HEADERS = ("/usr/include/c++", "/usr/lib/gcc")


def _qualifiers_in_headers(context: BuildContext, module: Artifact, name: str) -> list[str]:
    """Return the namespaces that mention *name* in the user's files that the *module* includes."""
    assert context.compiler
    system = (*context.compiler.toolkit.include_dirs, INCLUDE_DIR, *_HOST_HEADERS)
    paths = module.dependencies.paths() if module.dependencies else []
    own = [text for _, text in context.request.headers] + context.request.options.values("-D") + [
        read_file("", path).decode("utf-8", "replace")
        for path in paths if not path.startswith(system)]
    identifier = names.identifier(name)
    return [each for text in own for each in lexer.namespaces_around(identifier, text)]


def declarations(context: BuildContext, module: Artifact, query: Declarations) -> Artifact:
    """Return the fields of a :class:`Declaration` for each qualified name, as ``facts``."""
    name, kernel = query.name, query.kernel
    sources = probing.sources_for(context, name)
    mentioned = [each for _, mentions in sources for each in mentions]
    qualifiers = dict.fromkeys(["", *(mentioned or _qualifiers_in_headers(context, module, name))])
    facts: dict[str, list[str]] = {}
    for qualifier in [""] if names.bare(name).startswith("::") else qualifiers:
        qualified = qualifier + names.bare(name)
        for given, _ in sources:
            found = _declaration(context, given, qualified)
            if found and kernel in ("", demangle.readable(found[0])):
                facts[qualified] = found
                break
        if facts and (kernel or not qualifier):
            break
    return Artifact(facts=facts)


def _declaration(context: BuildContext, given: Input, name: str) -> list[str] | None:
    """Return the fields of a :class:`Declaration`, or None if the source cannot name it."""
    try:
        kernels = probing.referred_to(probing.ptx_with(context, given, probes.declaration(name)))
    except CompileError as error:
        if probing.blames_probe(error):
            return None
        if "=<>" in error.stdout + error.stderr:  # only a call can fill the empty parameter pack
            return [""]
        raise
    if not kernels:
        return [""]
    types = {names.identifier(each): demangle.split_parameters(each)[1] or ""
             for each in map(demangle.readable, kernels)}
    own = [each for each in kernels if names.PROBE_PREFIX not in each]
    return [own[0], types[probes.DECLARED], types[probes.STORED]] if own else None

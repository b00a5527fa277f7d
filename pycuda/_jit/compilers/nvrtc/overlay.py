"""A view of the file system in which the headers that NVRTC cannot read are mended."""
from __future__ import annotations

import os
import re
import sys
from collections.abc import Collection

from pycuda._jit.base.files import read_file, write_file
from pycuda._jit.compilers import source


MISREAD = ("NVRTC would misread a carriage return alone, or a character that is not ASCII in a "
           "literal with a prefix. Save this file with LF, and spell such a character as \\u00e9.")

# For NVRTC, CuTe up to 4.2 declares std::tuple_size and tuple_element with a parameter pack, as
# libcu++ did. Newer versions of libcu++ declare them as the standard does, and the two conflict.
_TUPLE_ERROR = 'declaration is incompatible with template parameter "_Tp"'
_TUPLE_PACK = rb"class\.\.\.( _Tp>\s*struct tuple_(?:size|element);)"


def can_mend(log: str) -> bool:
    """Whether the view may help a compile that failed with *log*."""
    causes = ("\ufeff", MISREAD, _TUPLE_ERROR)
    return sys.platform != "win32" and any(cause in log for cause in causes)


def is_misread(path: str) -> bool:
    text = read_file("", path).decode("utf-8", "surrogateescape")
    return source.portable(text) != text


def create(folder: str, headers: Collection[str]) -> tuple[str, dict[str, str]]:
    """Make a view in *folder*, in which all but the mended *headers* lead to the real files.

    Return what to put before an absolute path to enter it, and headers in memory that lead an
    ``#include`` of an absolute path into it. If none needs mending, there is no view.
    """
    root = os.path.join(folder, "view")
    for path in set(map(os.path.realpath, headers)):
        content = read_file("", path)
        text = source.portable(content.decode("utf-8-sig", "surrogateescape"))
        mended = re.sub(_TUPLE_PACK, rb"class\1", source.encode(text))
        if mended != content:
            write_file(root, path[1:], mended)
    if not os.path.isdir(root):
        return "", {}

    # Beside the mended headers and the folders on the way to them, all else is a link.
    for made, _, _ in list(os.walk(root)):
        real_folder = made.removeprefix(root) or os.sep
        for name in set(os.listdir(real_folder)) - set(os.listdir(made)):
            path = os.path.join(real_folder, name)
            # A link may lead to a mended header, so it has to stay inside the view.
            os.symlink(root + os.path.realpath(path) if os.path.islink(path) else path, root + path)
    return root, {path: f'#include "{root}{path}"\n' for path in headers}

"""Builds wheels in ``dist/``, on Linux for x86-64, and checks each before it goes there."""
from __future__ import annotations

import argparse
import platform
import re
import shlex
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

from tools import ROOT, ToolError, release, targets
from tools.targets import WINDOWS, X86_64, Target, run


DIST = ROOT / "dist"
MAX_SIZE = 2_000_000
#: A copy of the project, with a configuration and a ``build`` folder of its own.
PROJECT = targets.FOLDER / "project"

_EXTENSIONS = {"_driver", "_pvt_struct"}
#: What every Windows with Python and a driver has.
_WINDOWS_LIBRARIES = re.compile(r"(?i)(kernel32|api-ms-win-crt-.*|python3\d+|nvcuda)\.dll")


def _python_version(text: str) -> str:
    if not re.fullmatch(r"3\.[1-9]\d", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a version such as 3.12, from 3.10 on")
    return text


def oldest_driver_functions() -> set[str]:
    names = re.findall(rb"\0(cu[A-Z]\w+)(?=\0)", targets.oldest_driver().read_bytes())
    return {name.decode() for name in names}


def _copy_project(target: Target) -> None:
    PROJECT.mkdir(parents=True, exist_ok=True)
    for name in ("patches", "tools", "pycuda", "src", "test", "doc", "examples"):
        shutil.rmtree(PROJECT / name, ignore_errors=True)
        shutil.copytree(ROOT / name, PROJECT / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.py", "pyproject.toml", "README.md", "LICENSE", "MANIFEST.in"):
        shutil.copyfile(ROOT / name, PROJECT / name)
    # MinGW's runtime is linked in, and its licence has to go with it. GCC's libraries ask for none.
    notice = PROJECT / "LICENSE.MinGW-w64"
    notice.unlink(missing_ok=True)
    if target is WINDOWS:
        shutil.copyfile(targets.mingw_licence(), notice)


def _configure(target: Target, version: str, python: Path, scratch: Path) -> dict[str, str]:
    """Write ``siteconf.py``, and return the variables that make setuptools build for *target*."""
    numpy = target.install_wheels(python / "wheels", version, ["numpy>=2"]) / "numpy"
    flags = ["-std=gnu++17", "-O3", "-DNDEBUG", "-fwrapv", "-w", f"-I{numpy}/_core/include"]
    link_flags = ["-s", *target.link_flags]
    digits = version.replace(".", "")
    if target is WINDOWS:
        flags += [f"-I{python}/include", "-DMS_WIN64", "-DBOOST_USE_WINDOWS_H", "-Wa,-mbig-obj"]
        link_flags.append(str(python / f"python{digits}.dll"))
        suffix = f".cp{digits}-win_amd64.pyd"
        # With only these to import, the link fails if the code needs a later driver.
        (scratch / "nvcuda.def").write_text("\n".join(["EXPORTS", *oldest_driver_functions()]))
        run(target.program("dlltool"), "--input-def", scratch / "nvcuda.def", "--dllname",
            "nvcuda.dll", "--output-lib", scratch / "libcuda.a")
    else:
        flags.append(f"-I{python}/include/python{version}")
        suffix = f".cpython-{digits}-{target.name}-linux-gnu.so"

    settings = {"CUDA_INC_DIR": [str(folder) for folder in targets.cuda_include_dirs()],
                "CUDADRV_LIB_DIR": [str(scratch)], "LDFLAGS": link_flags}
    (PROJECT / "siteconf.py").write_text(
        "".join(f"{name} = {value!a}\n" for name, value in settings.items()))
    compiler = shlex.quote(str(target.program("g++")))
    return {"CC": compiler, "CXX": compiler, "CFLAGS": shlex.join(flags),
            "CXXFLAGS": shlex.join(flags), "CPPFLAGS": "", "LDFLAGS": "",
            "LDSHARED": f"{compiler} -shared", "LDCXXSHARED": f"{compiler} -shared",
            "SETUPTOOLS_EXT_SUFFIX": suffix, "PYCUDA_UPSTREAM_SDIST": str(release.tarball()),
            "_PYTHON_HOST_PLATFORM": "win-amd64" if target is WINDOWS else f"linux-{target.name}"}


def _check_system_libraries(wheel: Path, target: Target, folder: Path) -> None:
    """Stop if *wheel* needs a newer C or C++ library than the tag of the *target* allows."""
    # Only this command can leave out the driver. Its result has the oldest tag that fits.
    run(targets.build_python(), "-m", "auditwheel", "repair", "--exclude", "libcuda.so.1",
        "--patcher", "none", "--wheel-dir", folder, wheel)
    if not any(any(folder.glob(f"*{tag}*")) for tag in target.usable_tags()):
        raise ToolError(f"{wheel.name} needs newer libraries than {target.tag} allows.")


def _check_extension(library: Path, target: Target) -> None:
    headers = run(target.program("objdump"), "--private-headers", library)
    for name in re.findall(r"DLL Name: (\S+)", headers):
        if not _WINDOWS_LIBRARIES.fullmatch(name):
            raise ToolError(f"{library.name} needs {name}, which Windows lacks.")
    if re.search(r"^ +R(UN)?PATH ", headers, re.MULTILINE):
        raise ToolError(f"{library.name} looks for libraries in a folder of this machine.")
    if target is not WINDOWS:
        needed = run(target.program("nm"), "--dynamic", "--undefined-only", library)
        if missing := set(re.findall(r"\bcu[A-Z]\w+", needed)) - oldest_driver_functions():
            raise ToolError(f"{library.name} needs {', '.join(sorted(missing))}, which a CUDA "
                            f"{targets.OLDEST_CUDA} driver lacks.")


def check(wheel: Path, target: Target) -> None:
    """Stop unless *wheel* is small, holds no foreign library, and needs only the oldest driver."""
    if wheel.stat().st_size >= MAX_SIZE:
        raise ToolError(f"{wheel.name} has {wheel.stat().st_size} bytes, and must stay under "
                        f"{MAX_SIZE}.")
    with zipfile.ZipFile(wheel) as archive, tempfile.TemporaryDirectory() as scratch:
        for name in archive.namelist():
            if not archive.read(name).startswith((b"\x7fELF", b"!<arch>", b"MZ")):
                continue
            if Path(name).name.partition(".")[0] not in _EXTENSIONS:
                raise ToolError(f"{wheel.name} holds {name}, which is not one of its extensions.")
            _check_extension(Path(archive.extract(name, scratch)), target)


def build(target: Target, version: str) -> Path:
    """Build and check the wheel for one platform and Python, and return its path in ``dist/``."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise ToolError("these wheels are built on Linux for x86-64. Here, use 'pip wheel .'.")
    python, tools = target.python(version), targets.build_python()
    _copy_project(target)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        variables = _configure(target, version, python, scratch)
        print(f"Building for Python {version} on {target.name} ...", flush=True)
        run(tools, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir",
            scratch, PROJECT, **variables)
        wheel, = scratch.glob("*.whl")
        if target is not WINDOWS:
            _check_system_libraries(wheel, target, scratch / "audited")
        # So far, the wheel has the tags of the Python that ran setuptools.
        tag = "cp" + version.replace(".", "")
        wheel = scratch / run(tools, "-m", "wheel", "tags", "--python-tag", tag, "--abi-tag", tag,
                              "--platform-tag", target.tag, wheel).strip()
        check(wheel, target)
        if target is X86_64:  # The others are imported by tools/emulation.py.
            shutil.unpack_archive(wheel, scratch, "zip")
            run(python / "bin/python", "-c", "import pycuda._driver, pycuda._pvt_struct",
                PYTHONPATH=f"{scratch}:{python}/wheels", LD_PRELOAD=str(targets.oldest_driver()))
        DIST.mkdir(exist_ok=True)
        return Path(shutil.move(wheel, DIST / wheel.name))


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.dev wheels", description=__doc__)
    parser.add_argument("--platform", choices=targets.TARGETS, default=X86_64.name)
    parser.add_argument("versions", nargs="*", type=_python_version, metavar="VERSION",
                        default=["{}.{}".format(*sys.version_info)],
                        help="of Python, such as 3.12 (default: that of the one that runs this)")
    args = parser.parse_args(arguments)
    for version in args.versions:
        wheel = build(targets.TARGETS[args.platform], version)
        print(f"{wheel.relative_to(ROOT)} ({wheel.stat().st_size / 1e6:.2f} MB)")

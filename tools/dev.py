"""Sets up an environment in ``build/``, and runs a command in it."""
from __future__ import annotations

import argparse
import subprocess
import sys

import tools.wheels
from tools import BUILD, ROOT, ToolError, emulation, environment, worktree
from tools.upstream_setup import SOURCE


def _run(*arguments: object, **variables: str) -> None:
    status = subprocess.call([str(environment.PYTHON), *map(str, arguments)], cwd=ROOT,
                             env=environment.variables() | variables)
    if status:
        sys.exit(status)


def example(extra: list[str]) -> None:
    """compile, link and run two sources with a nested launch and a template"""
    _run(ROOT / "examples" / "link_and_launch.py", *extra)


def test(extra: list[str]) -> None:
    """run the tests; further arguments go to pytest"""
    _run(*environment.pytest_arguments(SOURCE), ROOT / "tools" / "test", *extra)


def quick(extra: list[str]) -> None:
    """run the fork's tests that need neither nvcc nor a GPU; further arguments go to pytest"""
    _run(*environment.pytest_arguments(SOURCE), "-m", "not nvcc and not gpu",
         *(f"--ignore={SOURCE / 'test' / name}" for name in environment.UPSTREAM_TESTS), *extra)


def _test_extra(name: str, extra: list[str]) -> None:
    """Run the tests that use NVRTC or nvJitLink with what the extra *name* installs today."""
    folder = environment.VENV / name
    environment.install(name, "--upgrade", "--target", str(folder), environment.EXTRAS[name])
    _run(*environment.pytest_arguments(SOURCE, "nvrtc or nvjitlink"), *extra,
         PYTHONPATH=str(folder))


def test_cuda12(extra: list[str]) -> None:
    """run the tests with the newest libraries of the extra cuda12"""
    _test_extra("cuda12", extra)


def test_cuda13(extra: list[str]) -> None:
    """run the tests with the newest libraries of the extra cuda13"""
    _test_extra("cuda13", extra)


def test_windows(extra: list[str]) -> None:
    """build the wheel for Windows, and run tests on it under Wine"""
    sys.exit(emulation.test_windows(extra))


def test_arm(extra: list[str]) -> None:
    """build the wheel for 64-bit ARM, and run tests on it under QEMU"""
    sys.exit(emulation.test_arm(extra))


def wheels(extra: list[str]) -> None:
    """build wheels in dist/, for a --platform and versions of Python"""
    tools.wheels.main(extra)


def lint(extra: list[str]) -> None:
    """run ruff on all our files, and mypy on our source"""
    _run("-m", "ruff", "check", *extra)
    _run("-m", "mypy")


def docs(extra: list[str]) -> None:
    """build the manual in build/manual"""
    # Upstream's conf.py needs the network, and its pages have warnings of their own.
    done = subprocess.run(
        [environment.PYTHON, "-m", "sphinx", "--quiet", "--fresh-env", "--isolated", "-D",
         "project=PyCUDA", "-D", "extensions=sphinx.ext.autodoc", *extra,
         SOURCE / "doc", BUILD / "manual"], capture_output=True, text=True, check=False)
    ours = [line for line in done.stderr.splitlines()
            if any(path.name in line for path in (ROOT / "doc").iterdir())]
    if done.returncode or ours:
        raise ToolError("Sphinx complains:\n" + ("\n".join(ours) or done.stderr))
    print(f"The manual is in {BUILD / 'manual'}.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.dev", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (example, test, quick, test_cuda12, test_cuda13, test_windows, test_arm, wheels,
                    lint, docs):
        commands.add_parser(command.__name__.replace("_", "-"), help=command.__doc__,
                            add_help=command is not wheels,  # which has its own
                            ).set_defaults(command=command)
    args, extra = parser.parse_known_args()
    if worktree.has_unsaved_work():
        print("Note: build/tree has work that is not in patches/, and that this does not use.")
    if args.command not in (test_windows, test_arm, wheels):  # which have environments of their own
        environment.prepare()
    args.command(extra)


if __name__ == "__main__":
    main()

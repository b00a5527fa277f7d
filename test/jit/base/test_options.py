from __future__ import annotations

import pytest

from pycuda._errors import InputError
from pycuda._jit.base.options import Options, parse_options


@pytest.mark.parametrize("given", [
    ["-rdc=true"], ["-rdc", "true"], ["-rdc true"], ["--relocatable-device-code=true"], ["-dc"],
    ["--cubin", "-rdc=false", "--device-c"]])
def test_spellings_of_relocatable(given):
    assert parse_options(given) == Options(relocatable=True)


def test_libraries():
    parsed = parse_options(["-la,b,", "-l", "c", "--library=d", "-lineinfo", "-lib",
                            "-Xcompiler", "-lm", "-L/x,/y"])
    assert parsed.libraries == ("a", "b", "c", "d") and parsed.library_dirs == ("/x", "/y")
    assert parsed.flags == (("-lineinfo", None), ("-lib", None), ("-Xcompiler", "-lm"))


def test_options_file_and_relative_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "flags").write_bytes(b'\xef\xbb\xbf-DA=1\r\n-I"my headers" -arch sm_80\r\n')
    parsed = parse_options(["--options-file", "flags"])
    assert parsed.flags == (("-D", "A=1"), ("-I", str(tmp_path / "my headers")))
    assert parsed.arch == "sm_80"
    (tmp_path / "flags").write_text("-optf flags")
    with pytest.raises(InputError, match="includes itself"):
        parse_options(["-optf=flags"])


def test_bad_options():
    with pytest.raises(InputError, match="-arch needs a value"):
        parse_options(["-arch"])
    with pytest.raises(TypeError, match="list"):
        parse_options("-O3")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be"])
def test_options_file_in_utf16_is_named(tmp_path, encoding):
    (tmp_path / "flags").write_text("-DV=1\r\n", encoding=encoding)
    with pytest.raises(InputError, match="flags cannot be read: it is saved as UTF-16"):
        parse_options(["-optf", tmp_path / "flags"])

# Attaches wheels to a release when it is published.
# This workflow has not run on GitHub yet. The commands of its Linux jobs are tested on their own,
# and the build with MSVC has never run.
name: Release wheels

on:
  release:
    types: [published]

permissions:
  contents: read

jobs:
  wheels:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        platform: [x86_64, aarch64, win_amd64]
        python: &pythons ["3.10", "3.11", "3.12", "3.13", "3.14"]
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: python3 -m tools.dev wheels --platform ${{ matrix.platform }} ${{ matrix.python }}
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.platform }}-${{ matrix.python }}
          path: dist/*.whl

  # The build from source that the README describes. Its wheels need a CUDA 13 driver and have the
  # same names as those above, so they stay with the run and do not hold up the release.
  msvc:
    runs-on: windows-latest
    strategy:
      fail-fast: false
      matrix:
        python: *pythons
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install "cuda-toolkit[nvcc,cudart,cccl,profiler]==13.0.*"
      - run: python -m pip wheel --verbose --no-deps --wheel-dir dist .
      - uses: actions/upload-artifact@v4
        with:
          name: msvc-${{ matrix.python }}
          path: dist/*.whl

  platforms:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo apt-get update
      - run: sudo apt-get install --yes --no-install-recommends wine wine64 qemu-user
      - run: bash .ci/platforms

  attach:
    needs: [wheels, platforms]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: wheel-*
          merge-multiple: true
      - run: gh release upload "$TAG" ./*.whl --clobber
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
          TAG: ${{ github.event.release.tag_name }}

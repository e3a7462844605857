name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  matrix:
    name: ${{ matrix.legs }} (${{ matrix.python }})
    runs-on: ubuntu-24.04
    # Ubuntu's chromium is a snap, which a runner cannot start.
    container: python:${{ matrix.python }}-bookworm
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12", "3.13"]
        legs:
          - lint readme
          - env_core env_backends console rl bench
          - motrix mjwarp newton genesis
          - physx
          - together
          - wheels uv-git pip-folders pip-git
    steps:
      - uses: actions/checkout@v4
      - name: Keep compiled terms and kernels
        uses: actions/cache@v4
        with:
          path: |
            ~/.cache/footfall
            ~/.cache/genesis
            ~/.cache/quadrants
            ~/.cache/warp
          key: kernels-${{ matrix.python }}-${{ matrix.legs }}-${{ hashFiles('**/pyproject.toml') }}
      - run: .ci/run ${{ matrix.legs }}

  emulated:
    name: arm pins
    runs-on: ubuntu-24.04
    # The arm leg takes its Python from Debian, whose mirrors serve every architecture.
    container: python:3.11-bookworm
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run arm pins

  # These have never run, on GitHub or on any such machine. Rename them once they have passed.
  platforms:
    name: ${{ matrix.os }} (never run)
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, windows-2025, ubuntu-24.04-arm]
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
        with:
          python-version: "3.12"
      - name: Train, score and export
        run: uv run --no-project python -X utf8 .ci/matrix.py wheels
      - name: Test Lockstep and threads with the pins
        run: uv run pytest env_backends/tests/lockstep env_backends/tests/test_workqueue.py

  workflow:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run workflow

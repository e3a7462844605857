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

  workflow:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run workflow

name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read

jobs:
  everything:
    runs-on: ubuntu-latest
    container: node:26-bookworm
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
      - run: |
          git config --global --add safe.directory "$PWD"
          .ci/run

  main-job:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
      - run: uv run straighten docs/sample.jpg
      - run: uv run --extra test pytest tests/storage/test_other_systems.py tests/decide

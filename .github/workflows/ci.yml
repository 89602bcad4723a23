name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # the tests compare with the released commit
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Make room for the sandbox
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - name: Lint, tests, and the end-to-end suites, which need root
        run: sudo env "PATH=$PATH" .ci/run

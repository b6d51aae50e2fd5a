# gpukiln's own checks, and the core's matrix with a job for each cell, on a machine that can run
# that cell's tests.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - uses: actions/cache@v5
        with:
          path: ~/.cache/gpukiln/home/packages
          key: packages-${{ hashFiles('gpukiln.lock') }}
      - run: .ci/run

  # The ways of installing, optimised builds included, with the oldest Rust that the crate allows.
  release:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal
          cargo "+$version" test --locked --test release -- --include-ignored

  # Built once for each kind of machine, so that no cell compiles Rust.
  gpukiln:
    strategy:
      matrix:
        runner: [ubuntu-24.04, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cargo/registry
            target/debug
          key: cargo-${{ matrix.runner }}-${{ hashFiles('Cargo.lock') }}
      - run: cargo build --locked
      - uses: actions/upload-artifact@v6
        with:
          name: gpukiln-${{ runner.os }}-${{ runner.arch }}
          path: target/debug/gpukiln

  plan:
    needs: gpukiln
    runs-on: ubuntu-24.04
    outputs:
      cells: ${{ steps.emit.outputs.cells }}
    steps:
      - uses: actions/checkout@v6
      - uses: ./.github/actions/gpukiln
      - id: emit
        run: |
          cells=$(gpukiln matrix --emit github --locked --strict)
          echo "cells=$cells" >> "$GITHUB_OUTPUT"

  cell:
    needs: plan
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.cells) }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
      - uses: ./.github/actions/gpukiln
      - name: Keep the toolchain
        if: runner.os == 'Linux'
        uses: actions/cache@v5
        with:
          path: ~/.cache/gpukiln/home/prefixes
          key: toolchain-${{ matrix.target }}-${{ hashFiles('gpukiln.lock') }}
      # Intel jobs take theirs from the lock.
      - name: Install the Mac's libraries
        if: runner.os == 'macOS' && runner.arch == 'ARM64'
        run: brew install boost gcc libomp open-mpi
      - name: Build and test
        env:
          # Without the variable, no remote cache is used.
          GPUKILN_REMOTE_CACHE: ${{ vars.GPUKILN_REMOTE_CACHE }}
          GPUKILN_REMOTE_CACHE_READ_ONLY: ${{ github.event_name == 'pull_request' }}
          GPUKILN_REMOTE_CACHE_TOKEN: ${{ github.event_name == 'push' && secrets.CACHE_WRITE_TOKEN || secrets.CACHE_READ_TOKEN }}
        run: gpukiln matrix ${{ matrix.args }} --report reports/${{ matrix.id }}.json
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: report-${{ matrix.id }}
          path: reports

  report:
    needs: cell
    if: ${{ !cancelled() && needs.cell.result != 'skipped' }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - uses: ./.github/actions/gpukiln
      - uses: actions/download-artifact@v7
        with:
          pattern: report-*
          merge-multiple: true
          path: reports
      - run: gpukiln matrix merge reports/*.json --strict --markdown out/support.md --junit out/junit.xml
      - name: Fail for a job that left no report
        if: needs.cell.result != 'success'
        run: exit 1
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: matrix
          path: out

# On a tag, this runs the tests on all three systems, builds the archives, and drafts a release.
# It has been linted with actionlint, but it has never run.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test-linux:
    runs-on: ubuntu-latest
    container:
      image: rust:1-bookworm
      # The tests wait for processes to vanish, so something has to reap the orphans.
      options: --init
    steps:
      - uses: actions/checkout@v4
      - run: "tests/run && tests/run --test adit -- --ignored --skip windows::"
        env:
          ADIT_TEST_ALL: "1"

  test-elsewhere:
    strategy:
      matrix:
        system: [windows-latest, macos-latest]
    runs-on: ${{ matrix.system }}
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - run: cargo test --locked --no-fail-fast
      - run: cargo run --locked -- demo --backend cpu --difficulty 0.01 --shares 5

  # Debian 12's glibc is old enough for the systems that people have.
  build-on-debian:
    runs-on: ubuntu-latest
    container:
      image: rust:1-bookworm
      options: --init
    steps:
      - uses: actions/checkout@v4
      - run: miner/release/build
      - run: tests/run --no-run
      - run: tests/releases/run
      - uses: actions/upload-artifact@v4
        with:
          name: debian
          path: target/dist

  build-on-macos:
    runs-on: macos-latest
    steps:
      - uses: actions/checkout@v4
      - run: miner/release/build
      - uses: actions/upload-artifact@v4
        with:
          name: macos
          path: target/dist

  draft:
    needs: [test-linux, test-elsewhere, build-on-debian, build-on-macos]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
      - name: Check that the tag names the version that was built
        run: test -f "debian/adit-${GITHUB_REF_NAME#v}-linux-x86_64.tar.gz"
      - run: cat debian/SHA256SUMS macos/SHA256SUMS >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "" SHA256SUMS debian/adit* macos/adit*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}

# A tag such as v0.2.0 builds the archives, Debian packages and container images, and attaches them to a draft release.
name: release

on:
  push:
    tags: ["v*"]

jobs:
  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes musl-tools
      - run: rustup toolchain install 1.95 --profile minimal --target "$TARGET"
      - run: cargo +1.95 build --release --locked --target "$TARGET"
      - run: .ci/pack "target/$TARGET/release/nomadscope" "nomadscope-$GITHUB_REF_NAME-$TARGET"
      - if: runner.os == 'Linux'
        run: |
          .ci/build-deb "target/$TARGET/release/nomadscope"
          .ci/build-image "target/$TARGET/release/nomadscope" "nomadscope:${GITHUB_REF_NAME#v}"
          docker save "nomadscope:${GITHUB_REF_NAME#v}" | gzip >"target/dist/nomadscope-$GITHUB_REF_NAME-$TARGET.image.tar.gz"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: |
            target/dist/*.tar.gz
            target/dist/*.deb

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum -- *.tar.gz *.deb > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --notes 'See CHANGELOG.md.' -- *.tar.gz *.deb SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}

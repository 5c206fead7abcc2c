name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-22.04, ubuntu-22.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - run: scripts/check-installs
      - run: |
          mkdir dist
          cp target/installs/wheels/*.whl dist
          cp LICENSE-* target/installs/git/bin
          target/installs/git/bin/pruefstand man target/installs/git/bin/man
          tar -czf "dist/pruefstand-$GITHUB_REF_NAME-$(uname -m)-linux.tar.gz" -C target/installs/git/bin .
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist
  publish:
    needs: build
    runs-on: ubuntu-latest
    environment: release
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: target/dist
          merge-multiple: true
      - run: |
          (cd target/dist && sha256sum -- * >../SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" target/dist/* target/SHA256SUMS --notes-file CHANGELOG.md
          rm target/dist/*.tar.gz
        env:
          GH_TOKEN: ${{ github.token }}
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: target/dist
      - run: cargo publish --workspace --locked
        env:
          CARGO_REGISTRY_TOKEN: ${{ secrets.CARGO_REGISTRY_TOKEN }}

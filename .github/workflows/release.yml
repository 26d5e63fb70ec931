# Publishes the commit of a tag such as v0.2.0. CONTRIBUTING.md says how to set it up.
name: release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  pack:
    # Its glibc is the oldest on offer, so the wheels install on the most systems.
    runs-on: ubuntu-22.04
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 20
          package-manager-cache: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Check that the tag names this version
        run: test "$GITHUB_REF_NAME" = "v$(node -p 'require("./pkg/package.json").version')"
      - name: Install the system's packages
        run: |
          sudo apt-get update
          sudo apt-get install --yes bubblewrap gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
      - name: Name the repository, which npm compares with the provenance
        run: npm pkg set --prefix pkg "repository.url=git+$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
      - run: ./x pack
      - name: Try the packages
        run: ./x check-release
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: target/dist
          if-no-files-found: error

  # The jobs that may publish run none of the repository's code.
  npm:
    needs: pack
    runs-on: ubuntu-latest
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: dist
      # Its npm is new enough for trusted publishing.
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - name: Publish the runners, and then the package that depends on them
        run: |
          for tarball in ./shellvet-linux-*.tgz "./shellvet-${GITHUB_REF_NAME#v}.tgz"; do
            npm publish --access public "$tarball"
          done

  python:
    needs: pack
    runs-on: ubuntu-latest
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: dist
      - run: mkdir dist && mv ./*.whl dist/
      - uses: pypa/gh-action-pypi-publish@release/v1

  github:
    needs: [npm, python]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: dist
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes "See CHANGELOG.md." ./*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}

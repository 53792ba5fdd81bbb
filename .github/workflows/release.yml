# A tag such as v0.1.0 tests the commit, builds it, and attaches the packages to a GitHub release.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yml

  build:
    needs: test
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Build the wheel and the source archive
        run: pipx run build
      - name: Check that the wheel is the tag's version and runs the demo
        working-directory: ${{ runner.temp }}
        run: |
          python -m venv wheel
          wheel/bin/pip install "$GITHUB_WORKSPACE"/dist/*.whl
          test "$(wheel/bin/agentdiff --version)" = "agentdiff ${GITHUB_REF_NAME#v}"
          wheel/bin/agentdiff demo
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  release:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: dist
      - run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}

  pypi:
    # Off until the repository is a trusted publisher of agentdiff-otel and sets this variable.
    if: vars.PUBLISH_TO_PYPI == 'true'
    needs: release
    runs-on: ubuntu-latest
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: dist
      - uses: pypa/gh-action-pypi-publish@release/v1

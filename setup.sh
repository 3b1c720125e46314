#!/bin/sh
# Installs the libraries that are missing on Debian or Ubuntu, and builds build/mini-stanc with GCC 16 and CMake 4.4.
#   ./setup.sh           then samples an example
#   ./setup.sh test      then builds and runs the tests
#   ./setup.sh build     and nothing more
#   ./setup.sh package   builds a .deb and a .tar.gz in build/package instead
#   ./setup.sh sanitize  runs the tests under a sanitizer instead; see docs/testing.md
#   ./setup.sh fuzz      fuzzes the parsers instead; likewise
#   ./setup.sh aarch64   cross-builds tests for AArch64 and runs them under qemu instead; likewise
# Further arguments go to CMake, or for these three to test/sanitize, test/fuzz/run and test/aarch64.
set -eu
cd "$(dirname "$0")"
action=${1:-example}
[ $# -eq 0 ] || shift

packages="libc6-dev ninja-build libboost-dev libeigen3-dev libfmt-dev libcli11-dev rapidjson-dev libcsv-dev
          libtbb-dev libcereal-dev libxxhash-dev libasmjit-dev libutf8proc-dev libjs-vega libgtest-dev"
case $action in
  example | build) ;;
  test | sanitize) packages="$packages make python3 libopenmpi-dev openmpi-bin" ;;
  fuzz) packages="$packages clang-22 libclang-rt-22-dev llvm-22" ;;
  aarch64) packages="$packages g++-aarch64-linux-gnu qemu-user" ;;
  # Vega holds these parts of D3, whose licence notices go into the packages.
  package) packages="$packages dpkg-dev file node-d3-dsv node-d3-scale node-d3-shape node-d3-timer" ;;
  *) echo "usage: $0 [example | test | build | package | sanitize | fuzz | aarch64] [CMake options]" >&2; exit 1 ;;
esac

missing=
for package in $packages; do
  [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing="$missing $package"
done
if [ -n "$missing" ]; then
  as_root=
  [ "$(id -u)" -eq 0 ] || as_root=sudo
  $as_root apt-get update
  # shellcheck disable=SC2086
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $missing
fi

[ "$action" != sanitize ] || exec test/sanitize "$@"
[ "$action" != fuzz ] || exec test/fuzz/run "$@"
[ "$action" != aarch64 ] || exec test/aarch64 "$@"

if [ "$action" = package ]; then
  build_for() {
    level=$1; shift
    cmake -S . -B "build/package/$level" -G Ninja -DMINI_STANC_ARCH="$level" -DMINI_STANC_TESTS=OFF \
      -DMINI_STANC_MPI=OFF "$@"
    cmake --build "build/package/$level" --parallel "$(nproc)"
  }
  if [ "$(uname -m)" = aarch64 ]; then
    build_for armv8-a -DCMAKE_INSTALL_PREFIX=/usr "$@"
  else
    build_for x86-64-v3 "$@"
    build_for x86-64 -DCMAKE_INSTALL_PREFIX=/usr -DMINI_STANC_V3_BUILD="$PWD/build/package/x86-64-v3" "$@"
  fi
  exec cpack --config "build/package/$level/CPackConfig.cmake" -B build/package
fi

cmake -S . -B build -G Ninja "$@"
cmake --build build --parallel "$(nproc)" --target mini-stanc mini-stanc-library
case $action in
  example)
    build/mini-stanc compile-and-sample models/eight_schools/model.stan --data models/eight_schools/data.json \
      --output build/eight_schools --overwrite ;;
  test)
    cmake --build build --parallel "$(nproc)"
    ctest --test-dir build --parallel "$(nproc)" --output-on-failure ;;
esac

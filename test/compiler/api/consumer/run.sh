#!/usr/bin/env bash
# Builds and runs a copy of this project outside the checkout.
#   run.sh install BUILD_FOLDER   against an installation of that build, whose other parts it tries too
#   run.sh fetch GIT_URL          through FetchContent
# Further arguments go to CMake.
set -euxo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -r "$(dirname "$0")" "$scratch/consumer"

consume() {
  cmake -S "$scratch/consumer" -B "$scratch/build" -G Ninja "$@"
  cmake --build "$scratch/build" --parallel "$(nproc)" --target consumer
  "$scratch/build/consumer"
}

if [ "$1" = fetch ]; then
  consume -DFETCH_FROM="$2" -DFETCH_TAG="$(git ls-remote "$2" HEAD | head -1 | cut -f1)" "${@:3}"
  exit
fi

# An installation still works after it has been moved.
cmake --install "$2" --prefix "$scratch/first"
prefix="$scratch/moved here"
mv "$scratch/first" "$prefix"
consume -DCMAKE_PREFIX_PATH="$prefix" "${@:3}"

cd "$scratch"
example=$prefix/share/mini-stanc/models/eight_schools
"$prefix/bin/mini-stanc" sample "$example/model.stan" --data "$example/data.json" --output fit --seed 1 --quiet
test -s fit/chain-4.csv
grep -qF 'adapt\-delta' "$prefix/share/man/man1/mini-stanc.1"

# As BridgeStan's clients compile, with a name that a shell would take apart.
mkdir parts
echo 'parameters { real x; }' > parts/parameters.stan
name="$scratch/it's \$(a) \`model\`"
echo '#include parameters.stan' > "$name.stan"
make -C "$prefix/share/mini-stanc/bridgestan" STAN_THREADS=true \
  "STANCFLAGS=--include-paths=.,$scratch/parts --name=\$(error)" "${name}_model.so"
grep -qF 'parameters { real x; }' "${name}_model.so"

# From any folder, models load the libraries that the installation carries.
"$prefix/bin/mini-stanc" cmdstan-home home
make -C home "$name" "STANCFLAGS=--include-paths=$scratch/parts"
for binary in "$name" "${name}_model.so"; do
  grep -qF "libtbb.so.12 => $(realpath "$prefix")/" <<<"$(env -u LD_LIBRARY_PATH ldd "$binary")"
done

# shellcheck disable=SC1091
source "$prefix/share/bash-completion/completions/mini-stanc"
completions() {
  COMP_WORDS=(mini-stanc "$@") COMP_CWORD=$#
  _mini_stanc mini-stanc "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
  echo "${COMPREPLY[*]}"
}
test "$(completions summ)" = summary
test "$(completions sample --adapt-d)" = --adapt-delta
test "$(completions sample --metric d)" = 'diag dense'
test -z "$(completions sample --data '')"

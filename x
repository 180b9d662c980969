#!/usr/bin/env bash
# Installs what is missing, builds evm2llvm, and runs the demo or the tests.
set -euo pipefail
cd "$(dirname "$(realpath "$0")")"

usage='usage: ./x demo | test [ARGS...] | cargo ARGS...
  demo   compile an example contract, and run it on RISC-V beside revm
  test   run the tests
  cargo  run cargo with LLVM set up, as in: ./x cargo install --locked --path toolchain'
tools=${XDG_DATA_HOME:-$HOME/.local/share}/evm2llvm

say() { echo "==> $*" >&2; }
die() { echo "error: $*" >&2; exit 2; }
has() { command -v "$1" >/dev/null; }

apt_install() {
    has apt-get || return 1
    local root=()
    if [ "$(id -u)" != 0 ]; then
        has sudo || return 1
        root=(sudo)
    fi
    say "Installing with ${root[*]:+sudo }apt-get: $*"
    "${root[@]}" apt-get update -qq || true
    "${root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >&2
}

conda_install() {
    local prefix=$1 conda
    shift
    conda=$(command -v micromamba || command -v mamba || command -v conda) || return 1
    say "Installing from conda-forge into $prefix: $*"
    "$conda" create -q -y -p "$prefix" --override-channels -c conda-forge "$@" >&2
}

find_llvm() {
    local prefix
    for prefix in "${LLVM_SYS_221_PREFIX:-}" /usr/lib/llvm-22 "$(llvm-config --prefix 2>/dev/null)" "$tools/llvm"; do
        if [[ $("$prefix/bin/llvm-config" --version 2>/dev/null) == 22.* && -x $prefix/bin/ld.lld &&
            -e $prefix/include/llvm-c/Core.h ]]; then
            export LLVM_SYS_221_PREFIX=$prefix
            return
        fi
    done
    return 1
}

set_up_llvm() {
    find_llvm ||
        { apt_install llvm-22-dev lld-22 libpolly-22-dev libzstd-dev zlib1g-dev && find_llvm; } ||
        { conda_install "$tools/llvm" llvmdev=22 lld=22 && find_llvm; } ||
        die "LLVM 22 and its lld are missing. As root, install llvm-22-dev, lld-22, libpolly-22-dev, libzstd-dev
and zlib1g-dev (https://apt.llvm.org has them); or install micromamba, which needs no root, and run this
again; or set LLVM_SYS_221_PREFIX to your own LLVM."
    # The system's loader finds only the system's LLVM.
    if [[ $LLVM_SYS_221_PREFIX != /usr/lib/* ]]; then
        export RUSTFLAGS="${RUSTFLAGS:-} -C link-arg=-Wl,-rpath,$LLVM_SYS_221_PREFIX/lib"
    fi
}

# The guest's `core` and `alloc` are built from source.
set_up_rust_src() {
    local rustlib version
    rustlib=$(rustc --print sysroot)/lib/rustlib
    version=$(rustc --version | cut -d' ' -f2)
    [ -d "$rustlib/src/rust/library" ] && return
    if has rustup; then
        say "Installing with rustup: rust-src"
        rustup component add rust-src && return
    fi
    [ -w "$rustlib" ] && conda_install "$tools/rust-src" --no-deps "rust-src=$version" &&
        cp -R "$tools/rust-src/lib/rustlib/src" "$rustlib/" && return
    die "Rust's sources are missing. Run 'rustup component add rust-src', or install your system's rust-src
package, or install micromamba and run this again."
}

set_up() {
    PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
    has cargo || die "Rust is missing. Install 1.95 or later from https://rustup.rs, which needs no root."
    has cc || apt_install build-essential || die "a C compiler is missing. As root, install build-essential."
    set_up_llvm
    set_up_rust_src
}

case ${1:-} in
demo)
    set_up
    # Not `-p`, which picks other features, so that the tests would build it all again.
    cargo build --release --bin evm2llvm
    target=${CARGO_TARGET_DIR:-target}
    say "Compiling examples/collatz.hex to $target/collatz.o"
    "$target/release/evm2llvm" examples/collatz.hex -o "$target/collatz.o"
    say "Running it on RISC-V: the most Collatz steps that any number up to 100 takes (118, or 0x76)"
    "$target/release/evm2llvm" run examples/collatz.hex --calldata "$(printf '%064x' 100)"
    ;;
test)
    set_up
    cargo test --release --workspace "${@:2}"
    ;;
cargo)
    set_up
    "$@"
    ;;
-h | --help) echo "$usage" ;;
*) die "$usage" ;;
esac

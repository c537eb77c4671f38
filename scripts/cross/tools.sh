# For the scripts that need programs from conda-forge. Source it from the root of the project.

# use_tools NAME PACKAGE...: installs the packages in target/tools/NAME, unless they are there, and sets $tools to that folder.
use_tools() {
    tools=$PWD/target/tools/$1
    shift
    [ "$(cat "$tools/.packages" 2>/dev/null)" != "$*" ] || return 0
    local installer
    installer=$(command -v micromamba || command -v mamba || command -v conda) || {
        echo "This needs micromamba, mamba or conda, to install: $*" >&2
        return 1
    }
    rm -rf "$tools"
    "$installer" create --quiet --yes --prefix "$tools" --override-channels --channel conda-forge "$@"
    echo "$*" >"$tools/.packages"
}

# A Rust that has the standard libraries of the other platforms.
use_cross_rust() {
    use_tools rust rust=1.94 gcc_impl_linux-aarch64 actionlint \
        rust-std-{aarch64-unknown-linux-gnu,aarch64-apple-darwin,x86_64-pc-windows-msvc}
    export PATH=$tools/bin:$PATH CARGO_TARGET_DIR=$PWD/target/cross CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=cc
}

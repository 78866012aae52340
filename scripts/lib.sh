# shellcheck shell=bash
# Shared by the scripts here and by .ci/run: installing what is missing.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit 2

# Third-party tools live outside the checkout.
CACHE=${REHEARSAL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rehearsal}

have() {
    command -v "$1" >/dev/null
}

# install_packages PACKAGE...: by their Debian names.
install_packages() {
    echo "installing $*" >&2
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    if have apt-get; then
        "${as_root[@]}" apt-get update -qq
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
    elif have dnf; then
        "${as_root[@]}" dnf install -y "$@"
    elif have brew; then
        brew install "$@"
    else
        echo "found no package manager that this script knows; install these and run it again: $*" >&2
        exit 2
    fi
}

# need PROGRAM[:PACKAGE]...
need() {
    local missing=() wanted
    for wanted; do
        have "${wanted%:*}" || missing+=("${wanted#*:}")
    done
    [ ${#missing[@]} = 0 ] || install_packages "${missing[@]}"
}

need_nextest() {
    have cargo-nextest || cargo install --locked cargo-nextest@0.9.143
}

# python_env NAME REQUIREMENT...: prints the path of a virtual environment that has them.
python_env() {
    local dir
    dir=$CACHE/$1-$(echo "$*" | cksum | cut -d' ' -f1)
    shift
    if [ ! -e "$dir/.complete" ]; then
        {
            need python3
            python3 -c 'import ensurepip' || install_packages python3-venv
            python3 -m venv --clear "$dir" && "$dir/bin/pip" install --quiet "$@" && touch "$dir/.complete"
        } >&2 || return
    fi
    echo "$dir"
}

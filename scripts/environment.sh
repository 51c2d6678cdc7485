# shellcheck shell=sh
# Sourced by the other scripts once they are in the checkout's root.

MOSQUITTO_PROGRAMS="mosquitto mosquitto_passwd mosquitto_pub mosquitto_sub"

fail() {
    echo "$*" >&2
    exit 1
}

find_python() {
    for candidate in ${PYTHON:-python3 python3.14 python3.13 python3.12 python3.11 python}; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    fail "edged needs Python 3.11 or newer. Install one, or name it: PYTHON=/path/to/python3 $0"
}

# prepare_venv DIRECTORY PIP_ARGUMENT...: does nothing if the inputs of DIRECTORY are unchanged.
prepare_venv() {
    venv=$1
    shift
    expected_checksum=$({ echo "$PWD ${PYTHON:-} $*"; cat pyproject.toml constraints.txt; } | cksum)
    if [ "$(cat "$venv/.installed" 2>/dev/null)" = "$expected_checksum" ] && [ -x "$venv/bin/python" ]; then
        return
    fi
    python=$(find_python)
    echo "Setting up $venv (only the first time)..." >&2
    "$python" -m venv --clear "$venv" ||
        fail "Python cannot make a virtual environment. On Debian: sudo apt install python3-venv"
    # Dependency groups need pip 25.1.
    "$venv/bin/python" -m pip install --quiet 'pip>=25.1' >&2
    "$venv/bin/python" -m pip install --quiet --constraint constraints.txt "$@" >&2
    echo "$expected_checksum" >"$venv/.installed"
}

prepare_development_venv() {
    prepare_venv .venv --editable '.[demo,report,web]' --group test --group lint
    PATH=$PWD/.venv/bin:$PATH
}

# run_private_apt DIRECTORY ARGUMENT...: rootless apt-get, with lists and downloads in DIRECTORY.
run_private_apt() {
    apt_directory=$1
    shift
    mkdir -p "$apt_directory/lists/partial" "$apt_directory/archives/partial"
    apt-get -qq -o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)" \
        -o "Dir::State::Lists=$apt_directory/lists" -o "Dir::Cache=$apt_directory" "$@"
}

# unpack_packages DIRECTORY TARGET: extracts every package downloaded to DIRECTORY.
unpack_packages() {
    for package in "$1"/archives/*.deb; do
        dpkg-deb --extract "$package" "$2"
    done
}

# fetch_packages TARGET PACKAGE...: unpacks them, and whatever they need that is not installed.
fetch_packages() {
    target=$1
    shift
    run_private_apt "$target.apt" update || echo "Some package lists are missing; trying anyway."
    run_private_apt "$target.apt" install --download-only --reinstall --no-install-recommends --yes "$@"
    unpack_packages "$target.apt" "$target"
    rm -rf "$target.apt"
}

has_mosquitto() {
    for program in $MOSQUITTO_PROGRAMS; do
        command -v "$program" >/dev/null || return 1
    done
}

# Debian's build is unpacked in .tools, since installing it would also start a broker service.
unpack_mosquitto() {
    tools=$PWD/.tools
    fetch_packages "$tools/mosquitto" mosquitto mosquitto-clients
    cat >"$tools/mosquitto/launch" <<'LAUNCH'
#!/bin/sh
root=${0%/*}/../mosquitto
for directory in "$root"/usr/lib/*-linux-* "$root"/lib/*-linux-*; do
    export LD_LIBRARY_PATH="$directory${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
done
[ "${0##*/}" = mosquitto ] && exec "$root/usr/sbin/mosquitto" "$@"
exec "$root/usr/bin/${0##*/}" "$@"
LAUNCH
    chmod +x "$tools/mosquitto/launch"
    mkdir -p "$tools/bin"
    for program in $MOSQUITTO_PROGRAMS; do
        ln -sf ../mosquitto/launch "$tools/bin/$program"
    done
}

prepare_mosquitto() {
    # The broker is installed in sbin, which is not on the PATH of ordinary users.
    PATH=$PATH:/usr/sbin:/usr/local/sbin:/opt/homebrew/sbin:$PWD/.tools/bin
    has_mosquitto && return
    echo "Fetching Mosquitto (only the first time)..." >&2
    if command -v apt-get >/dev/null; then
        unpack_mosquitto >&2
    elif command -v brew >/dev/null; then
        brew install mosquitto >&2
    fi
    has_mosquitto || fail "The tests need Mosquitto and its clients: install the 'mosquitto' package."
}

# PyPI's "ntfy" is another program, which has no `serve`.
has_ntfy() {
    ntfy serve --help 2>/dev/null | grep -q listen-http
}

prepare_ntfy() {
    PATH=$PWD/.tools/ntfy/bin:$PWD/.tools/ntfy/usr/bin:$PATH
    has_ntfy && return
    echo "Fetching the ntfy server (only the first time)..." >&2
    for conda in micromamba mamba conda; do
        if command -v "$conda" >/dev/null; then
            "$conda" create --quiet --yes --prefix "$PWD/.tools/ntfy" \
                --override-channels --channel conda-forge ntfy >&2 || true
            break
        fi
    done
    # Debian has the server from release 13 on. A failure here ends only the subshell.
    has_ntfy || ! command -v apt-get >/dev/null || (fetch_packages "$PWD/.tools/ntfy" ntfy >&2) || true
    hash -r
    has_ntfy || fail "The tests need the ntfy server: install micromamba, or put ntfy on the PATH."
}

# Debian's build is unpacked in .tools with the libraries and fonts that it lacks, without root.
unpack_chromium() {
    root=$PWD/.tools/chromium
    fetch_packages "$root" chromium fonts-dejavu-core
    cat >"$root/fonts.conf" <<'FONTS'
<fontconfig><dir prefix="relative">usr/share/fonts</dir><cachedir prefix="relative">cache</cachedir></fontconfig>
FONTS
    mkdir -p .tools/bin
    cat >.tools/bin/chromium <<'LAUNCH'
#!/bin/sh
root=${0%/*}/../chromium
for directory in "$root"/usr/lib/*-linux-* "$root"/usr/lib/*-linux-*/pulseaudio "$root"/lib/*-linux-*; do
    export LD_LIBRARY_PATH="$directory${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
done
FONTCONFIG_FILE=$root/fonts.conf exec "$root/usr/lib/chromium/chromium" "$@"
LAUNCH
    chmod +x .tools/bin/chromium
}

prepare_chromium() {
    PATH=$PATH:$PWD/.tools/bin
    for program in "${CHROMIUM:-chromium}" chromium-browser google-chrome; do
        command -v "$program" >/dev/null && return
    done
    command -v apt-get >/dev/null || fail "The tests need Chromium: install it, or set CHROMIUM to its path."
    echo "Fetching Chromium (only the first time)..." >&2
    unpack_chromium >&2
}

# pyAgrum, which the tests compare with, needs a library that a minimal Debian lacks.
prepare_openmp() {
    command -v apt-get >/dev/null || return 0
    python -c 'import ctypes; ctypes.CDLL("libgomp.so.1")' 2>/dev/null && return
    [ -d .tools/openmp ] || fetch_packages "$PWD/.tools/openmp" libgomp1 >&2
    for directory in "$PWD"/.tools/openmp/usr/lib/*-linux-*; do
        export LD_LIBRARY_PATH="$directory${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
    done
}

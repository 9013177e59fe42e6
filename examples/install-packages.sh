#!/bin/sh
# Installs those of the named Debian or Ubuntu packages that are missing.
set -eu

if [ $# -eq 0 ]; then
    echo "usage: $0 PACKAGE..." >&2
    exit 2
fi

# Other systems name their packages differently, and may well have them: let the build tell.
if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu, so nothing is installed for you." >&2
    echo "If the next step fails, install your system's equivalents of: $*" >&2
    exit 0
fi

# Whatever provides a package counts, so that one flavour of libcurl never evicts another.
installed=$(dpkg-query --show --showformat='${db:Status-Status} ${Package} ${Provides} \n' |
    sed -n 's/^installed//p' | tr -d ',\n')

present() {
    case $1 in
    nodejs) command -v node >/dev/null ;;
    npm) command -v npm >/dev/null ;;
    default-jdk-headless) command -v javac >/dev/null ;;
    libcurl4-*-dev) present libcurl-dev ;;
    *) case $installed in *" $1 "*) ;; *) false ;; esac ;;
    esac
}

for package; do
    shift
    present "$package" || set -- "$@" "$package"
done
[ $# -gt 0 ] || exit 0

if [ "$(id -u)" -eq 0 ]; then
    as_root=
elif command -v sudo >/dev/null; then
    as_root=sudo
else
    echo "Packages are missing, and there is no sudo. As root, run: apt-get install $*" >&2
    exit 1
fi

echo "Installing missing packages${as_root:+ with sudo}: $*"
# One broken source fails the update, though the others may have all that is needed.
$as_root apt-get update -qq || echo "apt-get update failed; trying the lists at hand." >&2
$as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends --no-remove -o Dpkg::Use-Pty=0 "$@"

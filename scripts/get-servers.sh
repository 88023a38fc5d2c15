#!/bin/sh
# The tests run real servers, and Firefox as a second browser.
# Debian's are installed where this runs as root, and MediaMTX and geckodriver come from conda-forge.
# A test whose server is missing is skipped. It looks for each program where tests/servers.py does.
set -eu
for folder in "$PWD/build/servers/bin" /usr/sbin /usr/lib/postgresql/*/bin; do
    PATH=$PATH:$folder
done
has() { command -v "$1" >/dev/null; }

missing=
has ffmpeg || missing="$missing ffmpeg"
has mosquitto || missing="$missing mosquitto"
has firefox-esr || missing="$missing firefox-esr"
has initdb || missing="$missing postgresql"
if [ -n "$missing" ] && [ "$(id -u)" = 0 ] && has apt-get; then
    # shellcheck disable=SC2086
    "$(dirname "$0")/apt-install.sh" $missing
fi
if ! { has mediamtx && has geckodriver; } && has micromamba; then
    micromamba create -q -y -p "$PWD/build/servers" -c conda-forge mediamtx geckodriver >/dev/null
fi

#!/bin/sh
# The live tests run real servers. Debian's are installed where this runs as root, and MediaMTX comes from conda-forge.
# A test whose server is missing is skipped.
set -eu
has() { command -v "$1" >/dev/null || [ -x "/usr/sbin/$1" ]; }

if ! { has ffmpeg && has mosquitto && has pg_ctlcluster; } && [ "$(id -u)" = 0 ] && has apt-get; then
    apt-get -qq update
    DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends ffmpeg mosquitto postgresql >/dev/null
fi
if ! has mediamtx && [ ! -x build/servers/bin/mediamtx ] && has micromamba; then
    micromamba create -q -y -p "$PWD/build/servers" -c conda-forge mediamtx >/dev/null
fi

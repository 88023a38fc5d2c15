#!/bin/sh
# The tests open reports in Chromium: Debian's where this runs as root, otherwise Playwright's own.
set -eu
if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    apt-get -qq update
    DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends chromium fonts-dejavu-core >/dev/null
else
    .venv/bin/playwright install chromium
fi

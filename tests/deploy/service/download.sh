#!/bin/sh
# In the container: fetch what scripts/install needs, and leave installing it to that script.
set -eu
export DEBIAN_FRONTEND=noninteractive
apt-get update -qq

if [ "$(getconf LONG_BIT)" -eq 64 ]; then
    packages=python3-venv requirement='.[report,web]' from_debian=none
else
    packages="python3-venv python3-numpy python3-yaml" requirement='.[web]' from_debian='numpy|pyyaml'
fi

# shellcheck disable=SC2086 # a list of words
{
    apt-get install -qq --no-install-recommends $packages
    python3 -m venv --system-site-packages /tmp/fetch
    grep -Ev "^($from_debian)==" constraints.txt >/tmp/constraints.txt
    /tmp/fetch/bin/pip install --quiet --constraint /tmp/constraints.txt "$requirement"
    /tmp/fetch/bin/pip freeze --local --exclude edged >/tmp/requirements.txt
    /tmp/fetch/bin/pip download --quiet --no-deps --dest /wheels --requirement /tmp/requirements.txt
    /tmp/fetch/bin/pip download --quiet --dest /wheels hatchling
    apt-get purge -qq $packages
    apt-get install -qq --no-install-recommends --download-only $packages
} >/dev/null

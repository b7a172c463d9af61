#!/usr/bin/env bash
# Install each peer in an environment of its own. Needs python3.12 and python3.6 on the PATH.
set -euo pipefail
cd "$(dirname "$0")/.."
peers="${SCSPLICE_PEERS:-.venv-peers}"
requirements="${1:?Give the file that pins outrigger and its dependencies for Python 3.6}"

python3.12 -m venv "$peers/marvel"
"$peers/marvel/bin/pip" install marvel-python==0.1.1

python3.12 -m venv "$peers/edgepython"
"$peers/edgepython/bin/pip" install edgepython==0.5.0

# An unrelated package that shares our name.
python3.12 -m venv "$peers/other_scsplice"
"$peers/other_scsplice/bin/pip" install 'scsplice==2.1.*'

python3.6 -m venv "$peers/outrigger"
"$peers/outrigger/bin/pip" install pip==21.3.1 wheel==0.37.1 setuptools==57.5.0
"$peers/outrigger/bin/pip" install --no-deps -r "$requirements"

python3.12 -m venv "$peers/isoquant"
"$peers/isoquant/bin/pip" install 'isoquant==4.1.*'

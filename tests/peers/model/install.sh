# shellcheck shell=bash
# Sourced by need_peers. Installs the vendors' Python SDKs.

read -ra requirements <<<"$(xargs <tests/peers/model/python/requirements.txt)"
PEERS_MODEL_PYTHON=$(python_env model "${requirements[@]}")/bin/python
export PEERS_MODEL_PYTHON

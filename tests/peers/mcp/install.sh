# shellcheck shell=bash
# Sourced by need_peers. Installs MCP's official conformance suite.

install_conformance() {
    local package=tests/peers/mcp/conformance dir
    dir=$CACHE/conformance-$(cksum <$package/package-lock.json | cut -d' ' -f1)
    if [ ! -e "$dir/.complete" ]; then
        mkdir -p "$dir" && cp $package/*.json "$dir" || return
        (cd "$dir" && npm ci --loglevel=error --ignore-scripts --no-audit --no-fund && touch .complete) >&2 || return
    fi
    echo "$dir/node_modules/@modelcontextprotocol/conformance/dist/index.js"
}

PEERS_CONFORMANCE=$(install_conformance)
export PEERS_CONFORMANCE

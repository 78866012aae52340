# shellcheck shell=bash
# Sourced by need_peers. Installs MCP's official conformance suite, and the Node.js 22 that it alone needs.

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
# Where there is none to be had, only the suite's own tests fail, and they say why.
if node_is_at_least 22; then
    export PEERS_NODE_22=$PEERS_NODE
elif have micromamba; then
    install_node_22
    export PEERS_NODE_22=$CACHE/nodejs/bin/node
fi

# shellcheck shell=bash
# Sourced by need_peers. Installs the tested version of each agent, as a user would.

# Prints a directory that holds a link to each agent, and to Node.js for those that need it.
install_agents() {
    local installed name path
    installed=$(cargo run --locked --quiet --package rehearsal-cli -- install --all) || return
    mkdir -p "$CACHE/agents/bin"
    while read -r name path; do
        [ "$CACHE/agents/bin/${name%@*}" -ef "$path" ] || ln -sf "$path" "$CACHE/agents/bin/${name%@*}"
    done <<<"$installed"$'\n'"node $PEERS_NODE"
    echo "$CACHE/agents/bin"
}

# OpenCode would download ripgrep.
need git tmux ip:iproute2 chromium rg:ripgrep
export REHEARSAL_CACHE=$CACHE
PEERS_AGENTS=$(install_agents)
export PEERS_AGENTS

# shellcheck shell=bash
# Sourced by need_peers. Installs the pinned agents from their makers' npm packages, which are those for Linux on x86-64.

# Prints a directory that holds a link to each agent, to Node.js for the two that need it, and to ripgrep for OpenCode.
install_agents() {
    local package=tests/peers/agents/node dir codex
    dir=$CACHE/agents-$(cksum <$package/package-lock.json | cut -d' ' -f1)
    codex=@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl
    if [ ! -e "$dir/.complete" ]; then
        mkdir -p "$dir/bin" && cp $package/*.json "$dir" || return
        (cd "$dir" && npm ci --omit=optional --ignore-scripts --no-audit --no-fund) >&2 || return
        ln -sf "$dir"/node_modules/{@anthropic-ai/claude-code-linux-x64/claude,"$codex"/{bin/codex,codex-path/rg}} \
            "$dir"/node_modules/{@github/copilot-linux-x64/copilot,@factory/cli-linux-x64/bin/droid} \
            "$dir"/node_modules/{opencode-linux-x64/bin/opencode,.bin/gemini,.bin/pi} "$dir/bin" || return
        touch "$dir/.complete"
    fi
    [ "$dir/bin/node" -ef "$PEERS_NODE" ] || ln -sf "$PEERS_NODE" "$dir/bin/node"
    echo "$dir/bin"
}

need git tmux ip:iproute2 chromium
PEERS_AGENTS=$(install_agents)
export PEERS_AGENTS

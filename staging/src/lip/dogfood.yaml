# A proxy that answers from the local stub, and so needs no provider and no key.
server:
  address: "127.0.0.1:18080"
routing:
  max_attempts: 3
  default_route: "dogfood-local:stub-default"
continuity: {in_memory: true, store: memory}
logging: {level: error, format: text}
diagnostics: {enabled: false}
hooks: {tool_reactor_error_policy: fail_open}
plugins:
  frontends:
    - {id: openai-responses, enabled: true, config: {}}
    - {id: openai-legacy, enabled: true, config: {}}
    - {id: anthropic, enabled: true, config: {}}
    - {id: gemini, enabled: true, config: {}}
  backends:
    - {id: openai-responses, enabled: false, config: {}}
    - {id: openai-legacy, enabled: false, config: {}}
    - {id: anthropic, enabled: false, config: {}}
    - {id: gemini, enabled: false, config: {}}
    - {id: bedrock, enabled: false, config: {}}
    - {id: acp, enabled: false, config: {}}
    - {id: openrouter, enabled: false, config: {}}
    - {id: nvidia, enabled: false, config: {}}
    - {id: opencode-go, enabled: false, config: {}}
    - {id: opencode-zen, enabled: false, config: {}}
    - {id: ollama, enabled: false, config: {}}
    - {id: ollama-cloud, enabled: false, config: {}}
    - {id: llamacpp, enabled: false, config: {}}
    - {id: lmstudio, enabled: false, config: {}}
    - {id: vllm, enabled: false, config: {}}
    - kind: local-stub
      id: dogfood-local
      enabled: true
      config: {text: "[dogfood] local stub", input_tokens: 3, output_tokens: 7}
  features:
    - {id: submit-noop, enabled: true, config: {}}
    - {id: parts-noop, enabled: true, config: {}}
    - {id: tool-reactor-noop, enabled: true, config: {}}
    - {id: tool-call-repair, enabled: true, config: {}}
    - id: reasoning-output-preservation
      enabled: true
      config:
        action: restore
        use_builtin_catalog: true
        rules: []
        on_ambiguous: log_skip
        on_unrepresentable: reject
        on_state_error: reject
        state: {ttl: 24h, max_turns_per_session: 16, max_reasoning_bytes_per_turn: 65536, max_session_bytes: 262144}

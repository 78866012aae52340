# It has every kind of mapping and of choice that a scenario file can have.
plugin: .
build: make
agents: [claude]
check: {strict: true, known: [mcp.starts], call: {add: {n: 1}}, timeout: 5s}
loads: {known: {codex: why}, timeout: 3}
env: {A: b}
cases:
  - name: a ${{ key }}
    each: [{key: b}]
    permissions: ask
    allow: [network]
    install: marketplace
    terminal: true
    setup: [make]
    on_path: [bin/a]
    options: {a: b}
    servers:
      a: http://127.0.0.1:1/mcp
      b: {token: a, era: legacy, mode: forbidden, tools: {a: {result: b, description: c, schema: {a: b}}, b: {error: c}}}
    files: {a: b}
    home_files: {a: b}
    skip: why
    steps:
      - prompt: a
        answer: allow
        model:
          - {text: a, thinking: b, stop: end_turn, usage: {input: 1, output: 2}, times: 2, delay: 1ms}
          - {tool: {name: a, input: {}}, when: {says: a, api: chat, side: title}, headers: {a: b}}
          - {write_file: {path: a, content: b}, shell: a, skill: a, chunk: 1, pace: 1ms}
          - {mcp_tool: {server: a, tool: b}, fault: stall}
          - {subagent: {task: a, replies: [{text: b}]}, fault: {cut_after: 1}}
          - {status: 429, message: a, retry_after: 1}
          - {when: a, replies: [{raw: b}]}
          - {when: a, side: title}
        expect:
          reply: {equals: a}
          model_saw: [a, {not: b}]
          files: {a: {exists: true}}
          tools: [{action: shell, denied: {not: true}}]
          hooks: {contains: {hook: stop, exit_code: {not: 1}}}
          requests: [{messages: {count: 1}}]
      - {command: a}
      - {compact: true}
      - {exit: true, expect: {hooks: []}}
      - {resume: true, expect: {files: {a: b}}}
      - hook: before_tool
        tool: {write_file: {path: a, content: b}}
        with: {a: b}
        transcript: [{user: a}]
        expect: {decision: block, hooks: [{stdout: a}], updated_input: {a: b}}
      - {hook: after_tool, tool: {mcp_tool: {server: a, tool: b}}}
      - {call: a, with: {b: c}, expect: {text: a}}
      - {run: a, expect: {status: 1}}

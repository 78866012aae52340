# The steps and settings that kit's own file does not use.
plugin: ../../../../../fixtures/plugins/kit
loads: {skip: kit's own file has it}
cases:
  - name: a conversation is compacted and resumed
    skip: {droid: it has no terminal offline}
    steps:
      - run: echo early > before-the-start
      - prompt: Remember the word heron
        model: [{text: I will.}]
      - exit
      - resume
      - prompt: What was the word?
        model: [{text: Heron.}]
        expect: {model_saw: Remember the word heron, requests: {count: 1}}
      - compact

  - name: a dialog is answered with ${{ answer }}
    agents: [claude, codex, copilot, gemini, goose, opencode, qwen]
    each: [{answer: allow, runs: true}]
    steps:
      - prompt: Write it
        model: [{write_file: {path: a.txt, content: hi}}, {text: Written.}]
        answer: ${{ answer }}
        expect:
          files:
            a.txt:
              exists: ${{ runs }}

  - name: a dialog is denied
    agents: [claude]
    steps:
      - prompt: Write it
        model: [{write_file: {path: a.txt, content: hi}}]
        answer: deny
        expect: {tools: [{denied: true}], files: {a.txt: {exists: false}}}

  - name: all steps share the data of a plugin from a ${{ source }}
    agents: [claude, codex, copilot]
    each: [{source: folder}, {source: marketplace}]
    install: ${{ source }}
    options: {owner: the team}
    steps:
      - prompt: Save the key
        model: [{shell: echo KEY=1}, {text: No.}]
        expect:
          hooks: {contains: {hook: before_tool, input: {cwd: "${{ work }}"}}}
      - hook: before_tool
        tool: {shell: rm -rf /}
        expect: {decision: block}
      - run: |
          test "$(wc -l <"$REHEARSAL_DATA/blocked")" = 2
          test "$REHEARSAL_AGENT" != claude || test "$(grep -c 'ask the team' "$REHEARSAL_DATA/blocked")" = 2

  - name: it is installed from its marketplace
    agents: [droid]
    install: marketplace
    steps:
      - prompt: Save the key
        model: [{shell: echo KEY=1}, {text: No.}]
        expect: {tools: [{denied: true}]}

  - name: set-up shares the home, and hooks get the session's id
    agents: [claude]
    home_files: {first: "${{ agent }}"}
    setup: cp "$REHEARSAL_HOME/first" second
    steps:
      - prompt: Hello there
        expect:
          files: {second: claude}
          hooks: [{hook: session_start, input: {session_id: "${{ session }}"}}]

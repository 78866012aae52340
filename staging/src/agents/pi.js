
export default function (pi) {
  for (const name of Object.keys(hooks)) {
    pi.on(name, async (event) => {
      const reason = await run(name, { tool_name: event.toolName, tool_input: event.input, prompt: event.text });
      if (reason && name === "tool_call") return { block: true, reason };
      if (reason && name === "input") return { action: "handled" };
    });
  }
}


export const Hooks = async () => {
  const handlers = {};
  for (const name of Object.keys(hooks)) {
    if (name.startsWith("session.")) {
      handlers.event = async ({ event }) => void (await run(event.type, event.properties));
      continue;
    }
    handlers[name] = async (input, output) => {
      const prompt = output.parts?.map((part) => part.text ?? "").join("");
      const reason = await run(name, { tool_name: input.tool, tool_input: output.args ?? input.args, prompt });
      if (reason) throw new Error(reason);
    };
  }
  return handlers;
};

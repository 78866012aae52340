
const running = (globalThis[Symbol.for("rehearsal")] ??= new Set());
// The other events come by the hundred.
const RECORDED = /^(session\.(created|idle|error|compacted|deleted)|permission\.|file\.edited|command\.)/;

function recorded(name, handler) {
  return (input, output) => {
    const event = name === "event" ? input.event.type : name;
    if (name === "config" || (name === "event" && !RECORDED.test(event))) return handler(input, output);
    const judge = (_, thrown) => {
      if (thrown && name === "tool.execute.before") sign({ denied: input.callID });
      if (thrown && name === "chat.message") {
        for (const fact of ["began", { error: `the prompt was blocked: ${thrown}` }, "ended"]) sign(fact);
      }
      return thrown !== "" && name !== "tool.execute.before" && name !== "chat.message";
    };
    const run = record(event, FILE, name === "event" ? input.event : { ...input, ...output }, () => handler(input, output), judge);
    const settled = run.catch(() => {}).then(() => running.delete(settled));
    running.add(settled);
    return run;
  };
}

// Stands for the plugin in MODULE, which may export several.
async function server(...args) {
  const all = {};
  try {
    const module = await import(MODULE);
    const plugins = module.default?.server ? [module.default.server] : new Set(Object.values(module));
    for (const plugin of plugins) {
      if (typeof plugin !== "function") throw new Error("it exports something that is not a function");
      for (const [name, value] of Object.entries((await plugin(...args)) ?? {})) {
        const earlier = all[name];
        const own = typeof value === "function" && recorded(name, value);
        if (!own) all[name] = { ...earlier, ...value };
        else all[name] = earlier ? async (...given) => (await earlier(...given), own(...given)) : own;
      }
    }
  } catch (error) {
    sign({ broken: `the plugin ${FILE}: ${(error.errors ?? [error]).map(messageOf).join(", ")}` });
  }
  return all;
}

export default { id: MODULE, server };

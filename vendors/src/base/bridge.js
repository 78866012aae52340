// Runs shell commands as the hooks of the agents whose hooks are code.
import { spawn } from "node:child_process";

/** @typedef {Record<string, string[]>} Hooks The commands of each event. */
/** @typedef {any} Theirs A value whose shape is the agent's. */

/**
 * Gives the reason of the first command that blocks.
 * @param {Hooks} hooks
 * @param {string} event
 * @param {object} fields
 */
async function run(hooks, event, fields) {
  for (const command of hooks[event] ?? []) {
    const child = spawn("sh", ["-c", command], { stdio: ["pipe", "ignore", "pipe"] });
    let stderr = "";
    child.stderr.setEncoding("utf8").on("data", (text) => {
      stderr += text;
    });
    // A command need not read its input.
    child.stdin.on("error", () => {});
    child.stdin.end(JSON.stringify({ hook_event_name: event, ...fields }));
    const status = await new Promise((resolve, reject) =>
      child.on("close", resolve).on("error", reject),
    );
    if (status === 2) return stderr.trim() || "blocked";
    if (status !== 0) {
      // The field tells this from the throw that denies a tool in OpenCode.
      const failure = new Error(`${command} exited with ${status}: ${stderr}`);
      throw Object.assign(failure, { exitCode: status });
    }
  }
}

/** @param {Hooks} hooks */
export const forPi = (hooks) => (/** @type {Theirs} */ pi) => {
  for (const name of Object.keys(hooks)) {
    pi.on(name, async (/** @type {Theirs} */ { toolName, input, text }) => {
      const reason = await run(hooks, name, {
        tool_name: toolName,
        tool_input: input,
        prompt: text,
      });
      if (reason && name === "tool_call") return { block: true, reason };
      if (reason && name === "input") return { action: "handled" };
    });
  }
};

/** @param {Hooks} hooks */
export const forOpenCode = (hooks) => async () => {
  /** @type {Record<string, (input: Theirs, output: Theirs) => Promise<unknown>>} */
  const handlers = {};
  for (const name of Object.keys(hooks)) {
    if (name.startsWith("session.")) {
      handlers.event = async ({ event }) => {
        await run(hooks, event.type, event.properties);
      };
      continue;
    }
    handlers[name] = async (input, output) => {
      const prompt = output.parts?.map((/** @type {Theirs} */ part) => part.text ?? "").join("");
      const reason = await run(hooks, name, {
        tool_name: input.tool,
        tool_input: output.args ?? input.args,
        prompt,
      });
      if (reason) throw new Error(reason);
    };
  }
  return handlers;
};

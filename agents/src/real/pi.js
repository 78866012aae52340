
import { ExtensionRunner } from "@mariozechner/pi-coding-agent";

const OURS = Symbol.for("rehearsal");
const textOf = (parts) => (Array.isArray(parts) ? parts.map((part) => part.text ?? "").join("") : "");

function recorded(event, file, handler) {
  const judge = (given) => (value, thrown) => {
    // A throw blocks a tool too.
    if (event === "tool_call" && (value?.block || thrown)) sign({ denied: given.toolCallId });
    if (event === "input" && value?.action === "handled") {
      for (const fact of ["began", { error: `the prompt was blocked by ${file}` }, "ended"]) sign(fact);
    }
    return thrown !== "" && event !== "tool_call";
  };
  const wrapper = (given, context) => record(event, file, given, () => handler(given, context), judge(given));
  return Object.assign(wrapper, { [OURS]: true });
}

// The runner makes a context for each event, just before it calls the handlers of all extensions.
const runner = ExtensionRunner.prototype;
if (!runner[OURS]) {
  runner[OURS] = true;
  const { createContext, emit } = runner;
  runner.createContext = function (...args) {
    for (const extension of this.extensions) {
      for (const [event, handlers] of extension.handlers) {
        handlers.forEach((handler, index) => {
          if (!handler[OURS]) handlers[index] = recorded(event, extension.path, handler);
        });
      }
    }
    return createContext.apply(this, args);
  };
  runner.emit = async function (event, ...rest) {
    const result = await emit.call(this, event, ...rest);
    if (event.type === "agent_end") sign("ended");
    return result;
  };
}

export default function (pi) {
  const on = (event, handler) => pi.on(event, Object.assign(handler, { [OURS]: true }));
  on("agent_start", (_, context) => {
    sign({ session: context.sessionManager.getSessionId() });
    sign("began");
  });
  on("message_end", ({ message }) => {
    if (message.role === "toolResult") {
      sign({ result: { id: message.toolCallId, text: textOf(message.content), is_error: !!message.isError } });
    }
    if (message.role !== "assistant") return;
    if (textOf(message.content)) sign({ text: textOf(message.content) });
    for (const { type, id, name, arguments: input } of message.content) {
      if (type === "toolCall") sign({ call: { id, name, input: input ?? null } });
    }
    if (message.stopReason === "error") sign({ error: message.errorMessage ?? "an error" });
    if (message.stopReason === "aborted") sign("interrupted");
  });
}


const subagents = new Set();
const prompts = new Set();
// OpenCode does not wait for the handlers of its events, but a turn's end should.
const running = (globalThis[Symbol.for("rehearsal")] ??= new Set());

function onPart(part) {
  if (part.type === "text" && part.time?.end && part.text && !prompts.has(part.messageID)) sign({ text: part.text });
  if (part.type !== "tool") return;
  const { status, input, output, error } = part.state;
  const id = part.callID;
  sign({ call: { id, name: part.tool, input: input ?? null } });
  if (status === "completed") sign({ result: { id, text: output ?? "", is_error: false } });
  if (status !== "error") return;
  sign({ result: { id, text: error, is_error: true } });
  if (/rejected permission|rule which prevents/.test(error)) sign({ denied: id });
}

async function onEvent({ type, properties: { sessionID, info, part, error } = {} }) {
  if (type === "session.created" && info.parentID) subagents.add(info.id);
  if (subagents.has(sessionID ?? part?.sessionID ?? info?.sessionID)) return;
  if (type === "message.updated" && info.role === "user" && !prompts.has(info.id)) {
    prompts.add(info.id);
    // Old prompts are updated too, when a conversation is resumed.
    if (info.time.created >= performance.timeOrigin) for (const fact of [{ session: info.sessionID }, "began"]) sign(fact);
  } else if (type === "message.part.updated") {
    onPart(part);
  } else if (type === "session.error") {
    sign(error?.name === "MessageAbortedError" ? "interrupted" : { error: error?.data?.message ?? json(error) });
  } else if (type === "session.idle") {
    // The other plugins' handlers have been called by the next turn of the event loop.
    if (running.size > 0 || (await new Promise(setImmediate), running.size > 0)) await Promise.allSettled(running);
    sign("ended");
  }
}

export default {
  id: "rehearsal",
  server: async () => ({ event: ({ event }) => onEvent(event) }),
};

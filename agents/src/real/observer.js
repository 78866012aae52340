// Runs inside the agents whose hooks are code, and logs what they do. Each line is a `LogEvent`.
import { appendFileSync } from "node:fs";

/** @typedef {any} Theirs A value whose shape is the agent's. */

const OURS = Symbol.for("rehearsal");

/** @param {unknown} value */
function json(value) {
  try {
    return JSON.stringify(value) ?? "";
  } catch {
    return "null";
  }
}

/** @param {Theirs} error */
const messageOf = (error) => String(error?.message ?? error);

/** @param {{name: string}[]} commands */
const namesOf = (commands) => commands.map(({ name }) => name);

// No guard throws these to refuse: the engine or the system does, when the guard itself goes wrong.
const CRASHES = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];
const CRASH_FIELDS = ["errno", "syscall", "exitCode", "signal", "specifier"];

/** @param {Theirs} error */
const isCrash = (error) =>
  CRASHES.some((kind) => error instanceof kind) ||
  (typeof error === "object" && error !== null && CRASH_FIELDS.some((field) => field in error));

class Log {
  /** @param {string} path */
  constructor(path) {
    this.path = path;
  }

  /** @param {unknown[]} facts */
  sign(...facts) {
    appendFileSync(this.path, facts.map((fact) => `${json(fact)}\n`).join(""));
  }

  /**
   * Runs a hook, and records it. `judge` sees how it ended, and says whether that is a failure.
   * @param {{event: string, file: string, given: unknown}} hook
   * @param {() => unknown} run
   * @param {(value: Theirs, thrown: string, hasCrashed: boolean) => boolean} judge
   */
  async record({ event, file, given }, run, judge) {
    const input = JSON.parse(json(given) || "null");
    const started = performance.now();
    let value;
    let thrown = "";
    let hasCrashed = false;
    try {
      value = await run();
      return value;
    } catch (error) {
      thrown = messageOf(error) || "an error";
      hasCrashed = isCrash(error);
      throw error;
    } finally {
      const ms = performance.now() - started;
      const is_failure = judge(value, thrown, hasCrashed);
      this.sign({ hook: { event, file, input, output: json(value), thrown, is_failure, ms } });
    }
  }
}

/**
 * @param {Log} log
 * @param {string} event
 * @param {string} file
 * @param {Theirs} handler
 */
function recordedInPi(log, event, file, handler) {
  /** @type {(given: Theirs, context: Theirs) => unknown} */
  const wrapper = (given, context) =>
    log.record(
      { event, file, given },
      () => handler(given, context),
      (value, thrown) => {
        // A throw blocks a tool too, but a guard that means to returns `block`.
        if (event === "tool_call" && (value?.block || thrown))
          log.sign({ denied: given.parentToolCallId ?? given.toolCallId });
        if (event === "input" && value?.action === "handled") {
          log.sign("began", { error: `the prompt was blocked by ${file}` }, "ended");
        }
        return thrown !== "";
      },
    );
  return Object.assign(wrapper, { [OURS]: true });
}

/**
 * @param {Log} log
 * @param {Theirs} message
 */
function onPiMessage(log, message) {
  /** @type {Theirs[]} */
  const parts = Array.isArray(message.content) ? message.content : [];
  const text = parts.map((part) => part.text ?? "").join("");
  if (message.role === "toolResult") {
    log.sign({ result: { id: message.toolCallId, text, is_error: !!message.isError } });
  }
  if (message.role !== "assistant") return;
  if (text) log.sign({ text });
  for (const { type, id, name, arguments: input } of parts) {
    if (type === "toolCall") log.sign({ call: { id, name, input: input ?? null } });
  }
  if (message.stopReason === "error") log.sign({ error: message.errorMessage ?? "an error" });
  if (message.stopReason === "aborted") log.sign("interrupted");
}

// The paths of its own extensions, and of ours.
const NO_PLUGIN = /^builtin:|\/extensions\/rehearsal\.js$/;

/**
 * An extension for Pi.
 * @param {string} path
 * @param {Theirs} exported What its package exports.
 */
export function observePi(path, { ExtensionRunner: { prototype: runner }, VERSION: version }) {
  const log = new Log(path);
  log.sign({ version });
  if (!runner[OURS]) {
    runner[OURS] = true;
    const { createContext, emit } = runner;
    // It makes a context for each event, just before it calls the handlers of all extensions.
    runner.createContext = function (/** @type {unknown[]} */ ...args) {
      for (const extension of this.extensions) {
        if (NO_PLUGIN.test(extension.path)) continue;
        for (const [event, handlers] of extension.handlers) {
          for (const [index, handler] of handlers.entries()) {
            if (!handler[OURS]) handlers[index] = recordedInPi(log, event, extension.path, handler);
          }
        }
      }
      return createContext.apply(this, args);
    };
    runner.emit = async function (/** @type {Theirs[]} */ ...args) {
      const result = await emit.apply(this, args);
      if (args[0].type === "agent_end") log.sign("ended");
      return result;
    };
  }
  return (/** @type {Theirs} */ pi) => {
    pi.on("agent_start", (/** @type {Theirs} */ _, /** @type {Theirs} */ { sessionManager }) => {
      const commands = namesOf(pi.getCommands());
      log.sign({ session: sessionManager.getSessionId() }, { commands }, "began");
    });
    pi.on("message_end", (/** @type {Theirs} */ { message }) => onPiMessage(log, message));
  };
}

/**
 * OpenCode does not wait for the handlers of its events, but a turn's end should.
 * @type {Set<Promise<unknown>>}
 */
const running = new Set();

// No event tells of this.
const DENIED_BY_RULE = "The user has specified a rule which prevents you from using this";

/**
 * @param {Log} log
 * @param {Theirs} part
 */
function onOpenCodeTool(log, { callID: id, tool: name, state: { status, input, output, error } }) {
  log.sign({ call: { id, name, input: input ?? null } });
  if (status === "completed") log.sign({ result: { id, text: output ?? "", is_error: false } });
  if (status !== "error") return;
  log.sign({ result: { id, text: error, is_error: true } });
  if (error.startsWith(DENIED_BY_RULE)) log.sign({ denied: id });
}

/**
 * A plugin for OpenCode.
 * @param {string} path
 */
export function observeOpenCode(path) {
  const log = new Log(path);
  const subagents = new Set();
  const prompts = new Set();
  const askingCalls = new Map();
  /** @param {Theirs} given */
  async function event({ event: { type, properties } }) {
    const { sessionID, info, part, error } = properties ?? {};
    if (type === "session.created" && info.parentID) subagents.add(info.id);
    if (subagents.has(sessionID ?? part?.sessionID ?? info?.sessionID)) return;
    if (type === "message.updated" && info.role === "user" && !prompts.has(info.id)) {
      prompts.add(info.id);
      // Old prompts are updated too, when a conversation is resumed.
      if (info.time.created >= performance.timeOrigin)
        log.sign({ session: info.sessionID }, "began");
    } else if (type === "message.part.updated") {
      const isReply = part.type === "text" && part.time?.end && !prompts.has(part.messageID);
      if (isReply && part.text) log.sign({ text: part.text });
      if (part.type === "tool") onOpenCodeTool(log, part);
    } else if (type === "permission.asked") {
      askingCalls.set(properties.id, properties.tool?.callID);
    } else if (type === "permission.replied" && properties.reply === "reject") {
      const id = askingCalls.get(properties.requestID);
      if (id) log.sign({ denied: id });
    } else if (type === "session.error") {
      const isAborted = error?.name === "MessageAbortedError";
      log.sign(isAborted ? "interrupted" : { error: error?.data?.message ?? json(error) });
    } else if (type === "session.idle") {
      // The other plugins' handlers have been called by the next turn of the event loop.
      await new Promise((resolve) => setImmediate(resolve));
      await Promise.allSettled(running);
      log.sign("ended");
    }
  }
  /** @param {Theirs} given */
  async function server({ client }) {
    // It waits for this hook, so the list is in the log before the turn is over.
    async function listCommands() {
      const { data } = await client.command.list();
      if (data) log.sign({ commands: namesOf(data) });
    }
    return { event, "chat.message": listCommands };
  }
  return { id: "rehearsal", server };
}

// The other events come by the hundred.
const RECORDED =
  /^(session\.(created|idle|error|compacted|deleted)|permission\.|file\.edited|command\.)/;

/**
 * @param {Log} log
 * @param {string} name
 * @param {string} file
 * @param {Theirs} handler
 * @returns {(input: Theirs, output: Theirs) => unknown}
 */
function recordedInOpenCode(log, name, file, handler) {
  return (input, output) => {
    const event = name === "event" ? input.event.type : name;
    const call = () => handler(input, output);
    if (name === "config" || (name === "event" && !RECORDED.test(event))) return call();
    const given = name === "event" ? input.event : { ...input, ...output };
    const run = log.record({ event, file, given }, call, (_, thrown, hasCrashed) => {
      if (!thrown) return false;
      if (name === "tool.execute.before") log.sign({ denied: input.callID });
      else if (name === "chat.message")
        log.sign("began", { error: `the prompt was blocked: ${thrown}` }, "ended");
      else return true;
      return hasCrashed;
    });
    const forget = () => running.delete(run);
    running.add(run);
    run.then(forget, forget);
    return run;
  };
}

/**
 * A plugin for OpenCode that stands for all those that `module` exports.
 * @param {string} path
 * @param {string} module
 * @param {string} file What to call it.
 */
export function standFor(path, module, file) {
  const log = new Log(path);
  /** @param {unknown[]} args */
  async function server(...args) {
    /** @type {Record<string, Theirs>} */
    const all = {};
    try {
      const exported = await import(module);
      const plugins = exported.default?.server
        ? [exported.default.server]
        : [...new Set(Object.values(exported))].map((/** @type {Theirs} */ it) => it?.server ?? it);
      // OpenCode looks at every export before it calls any, and drops the whole module for one.
      if (plugins.some((plugin) => typeof plugin !== "function"))
        throw new Error("it exports what is not a function");
      for (const plugin of plugins) {
        for (const [name, value] of Object.entries((await plugin(...args)) ?? {})) {
          const earlier = all[name];
          if (typeof value !== "function") {
            all[name] = { ...earlier, ...value };
            continue;
          }
          const own = recordedInOpenCode(log, name, file, value);
          all[name] = async (/** @type {Theirs} */ input, /** @type {Theirs} */ output) => {
            if (earlier) await earlier(input, output);
            return own(input, output);
          };
        }
      }
    } catch (error) {
      const causes = /** @type {Theirs} */ (error)?.errors ?? [error];
      log.sign({ broken: `the plugin ${file}: ${causes.map(messageOf).join(", ")}` });
    }
    return all;
  }
  return { id: module, server };
}

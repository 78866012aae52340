// What the drivers of both npm clients share. `tests/clients/driver.rs` describes the exchange.

import { createInterface } from "node:readline";

/** @typedef {(params: any) => Promise<unknown>} Step */
/** @typedef {{ signal: AbortSignal, onprogress: typeof onprogress }} CallOptions */

export const info = { name: "driver", version: "1" };
export const capabilities = { roots: {}, sampling: {}, elicitation: { form: {} } };

const [, , , server, token] = process.argv;

/**
 * The transport to the server that the command line names.
 * @template Stdio, Http
 * @param {new (options: { command: string }) => Stdio} Stdio
 * @param {new (url: URL, options: { requestInit: RequestInit }) => Http} Http
 */
export function transportOf(Stdio, Http) {
  const requestInit = { headers: { Authorization: `Bearer ${token}` } };
  return token ? new Http(new URL(server), { requestInit }) : new Stdio({ command: server });
}

/** @param {object} line */
export const say = (line) => console.log(JSON.stringify(line));

/** @param {{ method: string }} notification */
export const heard = ({ method }) => say({ heard: method });

/** @param {{ progress: number, total?: number }} at */
const onprogress = ({ progress, total }) => say({ progress: [progress, total] });

export const listRoots = () => ({ roots: [{ uri: "file:///project" }] });

/** @param {{ params: { maxTokens: number } }} request */
export const sample = ({ params }) =>
  /** @type {const} */ ({
    role: "assistant",
    model: "m",
    content: { type: "text", text: `${params.maxTokens} tokens` },
  });

/** @param {{ params: { message: string } }} request */
export const elicit = ({ params }) =>
  /** @type {const} */ ({ action: "accept", content: { asked: params.message } });

/**
 * Runs the steps that stdin names, until it ends.
 * @param {(params: any, options: CallOptions) => Promise<unknown>} callTool
 * @param {Record<string, Step>} otherSteps
 */
export async function serve(callTool, otherSteps) {
  let lastCall = new AbortController();
  /** @type {Step} */
  const call = (params) => {
    lastCall = new AbortController();
    return callTool(params, { signal: lastCall.signal, onprogress });
  };
  /** @type {Record<string, Step>} */
  const steps = {
    ...otherSteps,
    call,
    start: async (params) => void call(params).catch(() => {}),
    cancel: async () => lastCall.abort(),
  };
  for await (const line of createInterface({ input: process.stdin })) {
    const [step, params] = JSON.parse(line);
    await steps[step](params).then(
      (value) => say({ ok: value ?? null }),
      ({ code, message }) => say({ error: { code, message } }),
    );
  }
}

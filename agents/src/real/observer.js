// What the observers that run inside an agent share. Each line that they write is a `Sign`.
import { appendFileSync } from "node:fs";

function json(value) {
  try {
    return JSON.stringify(value) ?? "";
  } catch {
    return "null";
  }
}

const sign = (fact) => appendFileSync(LOG, `${json(fact)}\n`);
const messageOf = (error) => String(error?.message ?? error);

// Runs a hook, and records it. `judge` sees how it ended, and says whether that is a failure.
async function record(event, file, given, run, judge) {
  const input = JSON.parse(json(given) || "null");
  const started = performance.now();
  const ended = (value, thrown) => {
    const is_failure = judge(value, thrown);
    sign({ hook: { event, file, input, output: json(value), thrown, is_failure, ms: performance.now() - started } });
  };
  let value;
  try {
    value = await run();
  } catch (error) {
    ended(undefined, messageOf(error) || "an error");
    throw error;
  }
  ended(value, "");
  return value;
}

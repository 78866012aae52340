// Runs the commands that `hooks` lists for an event. Gives the reason of the first that blocks.
import { spawn } from "node:child_process";

async function run(event, fields) {
  for (const command of hooks[event] ?? []) {
    const child = spawn("sh", ["-c", command], { stdio: ["pipe", "ignore", "pipe"] });
    let stderr = "";
    child.stderr.setEncoding("utf8").on("data", (text) => (stderr += text));
    child.stdin.on("error", () => {});
    child.stdin.end(JSON.stringify({ hook_event_name: event, ...fields }));
    const status = await new Promise((resolve, reject) => child.on("close", resolve).on("error", reject));
    if (status === 2) return stderr.trim() || "blocked";
    if (status !== 0) throw new Error(`${command} exited with ${status}: ${stderr}`);
  }
}

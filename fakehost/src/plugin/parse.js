// Prints why each file would not load, if there is a reason, and then a NUL. None of it is run.

import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import module from "node:module";
import { dirname, resolve } from "node:path";
import vm from "node:vm";

const SUFFIXES = ["", ".js", ".ts", ".mjs", ".tsx", ".jsx", ".json"];

/**
 * The first relative import that leads nowhere.
 * @param {string} path
 * @param {string} text
 * @param {readonly string[]} imports
 */
function missingImport(path, text, imports) {
  for (const name of imports.filter((it) => it.startsWith("."))) {
    // TypeScript names the file that it would compile to.
    const stems = [name, name.replace(/\.[cm]?jsx?$/, "")];
    const files = stems.flatMap((stem) => SUFFIXES.map((it) => stem + it));
    if (!files.some((file) => existsSync(resolve(dirname(path), file)))) {
      const line = text.slice(0, text.indexOf(name)).split("\n").length;
      return `line ${line}: it imports ${name}, which does not exist`;
    }
  }
  return "";
}

/**
 * Node tells the line of a module's syntax error only when that ends its process.
 * @param {string} code
 */
function lineOfError(code) {
  const flags = ["--input-type=module", "--check"];
  const { stderr } = spawnSync(process.execPath, flags, { input: code });
  return /:(\d+)\n/.exec(String(stderr))?.[1] ?? 1;
}

/** @param {string} code */
function faultAsScript(code) {
  try {
    vm.compileFunction(code.replace(/^#!/, "//"), [], { filename: "script" });
    return "";
  } catch (error) {
    const { message, stack } = Object(error);
    return `line ${/:(\d+)\n/.exec(stack)?.[1] ?? 1}: ${message}`;
  }
}

/** @param {string} path */
function fault(path) {
  const text = readFileSync(path, "utf8").replace(/^\uFEFF/, "");
  let code = text;
  if (path.endsWith("x")) {
    return "?Node cannot read JSX";
  }
  if (path.endsWith("ts")) {
    if (!module.stripTypeScriptTypes) {
      return "?TypeScript needs Node 22.13 or later";
    }
    try {
      code = module.stripTypeScriptTypes(text);
    } catch (error) {
      const { code, message, stack } = Object(error);
      const line = /:(\d+)\n/.exec(stack)?.[1] ?? 1;
      const isBroken = code === "ERR_INVALID_TYPESCRIPT_SYNTAX";
      return isBroken ? `line ${line}: ${message}` : `?${message}`;
    }
  }
  try {
    const imports = new vm.SourceTextModule(code).dependencySpecifiers;
    return missingImport(path, text, imports);
  } catch (error) {
    const ofScript = faultAsScript(code);
    const isModule = /\.m[jt]s$/.test(path) || /^(import|export)\s/m.test(code);
    return ofScript && isModule
      ? `line ${lineOfError(code)}: ${Object(error).message}`
      : ofScript;
  }
}

for (const path of process.argv.slice(1)) {
  let said;
  try {
    said = fault(path);
  } catch (error) {
    said = `?${Object(error).message}`;
  }
  process.stdout.write(`${said}\0`);
}

// Prints why each file would not load, if there is a reason, and then a NUL. None of it is run.

import { spawnSync } from "node:child_process";
import { readFileSync, statSync } from "node:fs";
import module from "node:module";
import { dirname, relative, resolve } from "node:path";
import vm from "node:vm";

const SUFFIXES = ["", ".js", ".ts", ".mjs", ".cjs", ".tsx", ".jsx", ".json"];
// One that is indented may be tried and done without.
const REQUIRE = /^(?:(?:const|let|var) [^=]+= *)?require\(["']([^"']+)["']\)/gm;

/**
 * The file that an import of `path` leads to.
 * @param {string} path
 * @param {string} name
 */
function imported(path, name) {
  // TypeScript names the file that it would compile to.
  const stems = [name, name.replace(/\.[cm]?jsx?$/, ""), `${name}/index`];
  const loose = stems.flatMap((stem) => SUFFIXES.map((it) => stem + it));
  const names = path.endsWith(".mjs") ? [name] : [...loose, `${name}/package.json`];
  const files = names.map((it) => resolve(dirname(path), it));
  return files.find((it) => statSync(it, { throwIfNoEntry: false })?.isFile());
}

/**
 * The first fault among the files that `path` takes from beside it.
 * @param {string} path
 * @param {string} text
 * @param {readonly string[]} imports
 * @param {Set<string>} seen
 * @returns {string}
 */
function faultOfImports(path, text, imports, seen) {
  for (const name of imports.filter((it) => it.startsWith("."))) {
    const line = text.slice(0, text.indexOf(name)).split("\n").length;
    const file = imported(path, name);
    if (!file) {
      return `line ${line}: it imports ${name}, which does not exist`;
    }
    const inner = /\.[cm]?[jt]s$/.test(file) && !seen.has(file) ? fault(file, seen) : "";
    if (inner.startsWith("line")) {
      return `line ${line}: it imports ${relative(dirname(path), file)}, ${inner}`;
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

/**
 * @param {string} path
 * @param {Set<string>} seen
 * @returns {string}
 */
function fault(path, seen) {
  seen.add(path);
  const text = readFileSync(path, "utf8").replace(/^\uFEFF/, "");
  let code = text;
  if (path.endsWith("x")) {
    return "?Node cannot read JSX";
  }
  if (path.endsWith("ts")) {
    const { stripTypeScriptTypes } = Object(module);
    if (!stripTypeScriptTypes) {
      return "?TypeScript needs Node 22.13 or later";
    }
    try {
      code = stripTypeScriptTypes(text);
    } catch (error) {
      const { code, message, stack } = Object(error);
      const line = /:(\d+)\n/.exec(stack)?.[1] ?? 1;
      const isBroken = code === "ERR_INVALID_TYPESCRIPT_SYNTAX";
      return isBroken ? `line ${line}: ${message}` : `?${message}`;
    }
  }
  const ofScript = faultAsScript(code);
  if (!ofScript || path.endsWith(".cjs")) {
    const required = Array.from(code.matchAll(REQUIRE), (it) => it[1] ?? "");
    return ofScript || faultOfImports(path, text, required, seen);
  }
  let imports;
  try {
    imports = new vm.SourceTextModule(code).dependencySpecifiers;
  } catch (error) {
    const isModule = /\.m[jt]s$/.test(path) || /^(import|export)\s/m.test(code);
    return isModule ? `line ${lineOfError(code)}: ${Object(error).message}` : ofScript;
  }
  return faultOfImports(path, text, imports, seen);
}

for (const path of process.argv.slice(1)) {
  let said;
  try {
    said = fault(path, new Set());
  } catch (error) {
    said = `?${Object(error).message}`;
  }
  process.stdout.write(`${said}\0`);
}

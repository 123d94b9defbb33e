#!/usr/bin/env node
// The command of the npm package. It starts the binary from the package that npm chose for this platform.
// @ts-check
"use strict";

const { spawn } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");

/** To a client's hook, any other status means that the call may go ahead. */
const FAILURE = 2;
const IS_WINDOWS = process.platform === "win32";
const FROM_SOURCE = "Build Palisade from its source, with `cargo install --locked --path .`";

/**
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  try {
    fs.writeSync(2, `palisade: ${message}\n`);
  } finally {
    process.exit(FAILURE);
  }
}

/**
 * @param {string} file
 * @returns {{name: string, version: string, optionalDependencies?: Record<string, string>, minimumGlibc?: string}}
 */
function readPackage(file) {
  return JSON.parse(fs.readFileSync(file, "utf8"));
}

/** @returns {string | undefined} Nothing where the C library is another, such as musl. */
function glibcVersion() {
  // Otherwise the report looks up the host name of each open socket.
  Object.assign(process.report, { excludeNetwork: true });
  const report = /** @type {{header: {glibcVersionRuntime?: string}}} */ (process.report.getReport());
  return report.header.glibcVersionRuntime;
}

/** @returns {string} */
function findBinary() {
  const launcher = readPackage(path.join(__dirname, "package.json"));
  const platform = `${process.platform}-${process.arch}`;
  const name = `${launcher.name}-${platform}`;
  if (!launcher.optionalDependencies?.[name]) fail(`there is no binary for ${platform}. ${FROM_SOURCE}`);

  const glibc = process.platform === "linux" ? glibcVersion() : undefined;
  if (process.platform === "linux" && !glibc) {
    fail(`the binary needs glibc, not musl as on Alpine. Use a system with glibc, such as Debian. Or: ${FROM_SOURCE}`);
  }

  const remedy = `Install ${name}@${launcher.version} beside ${launcher.name}.`;
  /** @type {string} */
  let file;
  try {
    file = require.resolve(`${name}/package.json`);
  } catch {
    fail(`the package with the binary is missing. ${remedy} npm leaves it out if given --omit=optional.`);
  }
  const { version, minimumGlibc } = readPackage(file);
  if (version !== launcher.version) fail(`the package with the binary has version ${version}. ${remedy}`);
  // The system's loader would fail with status 1, which does not stop a hooked call.
  if (glibc && minimumGlibc && glibc.localeCompare(minimumGlibc, "en", { numeric: true }) < 0) {
    fail(`the binary needs glibc ${minimumGlibc}, and this system has ${glibc}. ${FROM_SOURCE}`);
  }
  return path.join(path.dirname(file), IS_WINDOWS ? "palisade.exe" : "palisade");
}

/**
 * Replaces this process with the binary.
 * @param {string} binary
 * @returns {void}
 */
function runOnUnix(binary) {
  // Node ignores these two, which the binary would inherit. A signal that has a handler goes back to its default.
  for (const signal of ["SIGPIPE", "SIGXFSZ"]) process.on(signal, () => {});
  process.execve(binary, [binary, ...process.argv.slice(2)]);
}

/**
 * @param {string} binary
 * @returns {void}
 */
function runOnWindows(binary) {
  // The console sends these to the child too, which decides whether to end.
  for (const signal of ["SIGINT", "SIGBREAK"]) process.on(signal, () => {});
  const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });
  child.on("error", failToStart);
  child.on("exit", (status) => process.exit(status ?? FAILURE));
}

/**
 * @param {unknown} error
 * @returns {never}
 */
function failToStart(error) {
  fail(`cannot start the binary: ${error}. Install the package again, with Node 26 or later.`);
}

try {
  (IS_WINDOWS ? runOnWindows : runOnUnix)(findBinary());
} catch (error) {
  failToStart(error);
}

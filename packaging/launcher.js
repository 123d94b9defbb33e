#!/usr/bin/env node
// The command of the npm package. It starts the binary from the package that npm chose for this platform.
// @ts-check
"use strict";

const { spawn } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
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

/** @returns {boolean} Whether Ctrl-C at a terminal reaches the child without our help. */
function hasTerminal() {
  try {
    fs.closeSync(fs.openSync("/dev/tty", fs.constants.O_RDONLY | fs.constants.O_NONBLOCK));
    return true;
  } catch {
    return false;
  }
}

/**
 * @param {string} binary
 * @returns {void}
 */
function run(binary) {
  /** @type {NodeJS.Signals[]} */
  const signals = IS_WINDOWS ? ["SIGINT", "SIGBREAK"] : ["SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2"];
  for (const signal of signals) {
    process.on(signal, () => {
      // Passing on a key press would make it count twice.
      const isKeyPress = IS_WINDOWS || ((signal === "SIGINT" || signal === "SIGQUIT") && hasTerminal());
      if (!isKeyPress) child.kill(signal);
    });
  }

  const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });
  child.on("error", (error) => fail(`cannot start the binary: ${error.message}. Install the package again.`));
  child.on("exit", (status, signal) => {
    if (!signal) process.exit(status ?? FAILURE);
    // End as the child did. The status is for the signals that Node ignores.
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
    process.exit(128 + os.constants.signals[signal]);
  });
}

try {
  run(findBinary());
} catch (error) {
  fail(`cannot start the binary: ${error}. Install the package again.`);
}

//! A client that speaks in raw lines, so that it can send what no MCP library would.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::lchown;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::calls::Call;
use crate::client::Reply;
use crate::world::{BINARY, SECRET, World, disk_below};

/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(120);
const REPLY_LIMIT: usize = 8 << 20;

/// What standard input and output are. Node clients use sockets.
#[derive(Clone, Copy, Debug)]
pub enum Channel {
    Pipes,
    Sockets,
}

pub const CHANNELS: [Channel; 2] = [Channel::Pipes, Channel::Sockets];

pub struct Wire {
    child: Child,
    input: Option<std::fs::File>,
    /// Holds one line, so a test that stops reading stalls the server's output.
    lines: Receiver<Vec<u8>>,
    last_id: u64,
}

impl Channel {
    /// The reading end and the writing end.
    pub fn pair(self) -> (OwnedFd, OwnedFd) {
        match self {
            Self::Pipes => std::io::pipe().map(|(reader, writer)| (reader.into(), writer.into())).unwrap(),
            Self::Sockets => UnixStream::pair().map(|(reader, writer)| (reader.into(), writer.into())).unwrap(),
        }
    }
}

pub fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params})
}

pub fn tool_call(id: impl Into<Value>, tool: &str, arguments: Value) -> Value {
    request(id, "tools/call", json!({"name": tool, "arguments": arguments}))
}

pub fn cancellation(id: impl Into<Value>) -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id.into()}})
}

pub fn greeting(revision: &str) -> Value {
    json!({"protocolVersion": revision, "capabilities": {}, "clientInfo": {"name": "test", "version": "0"}})
}

/// A tool's reply. Media is decoded, so that a search for protected content sees it.
#[track_caller]
pub fn reply_of(message: &Value) -> Reply {
    use base64::Engine;
    assert!(message["result"]["content"].is_array(), "no tool result: {message}");
    let text = |block: &Value| match block["data"].as_str().or(block["resource"]["blob"].as_str()) {
        Some(data) => String::from_utf8_lossy(&base64::prelude::BASE64_STANDARD.decode(data).unwrap()).into_owned(),
        None => block["text"].as_str().unwrap().to_owned(),
    };
    let text = message["result"]["content"].as_array().unwrap().iter().map(text).collect::<Vec<_>>().join("\n");
    assert!(!text.contains("Palisade hit an internal error"), "the call panicked: {message}");
    Reply { text, failed: message["result"]["isError"] == true }
}

#[track_caller]
pub fn wait_until(what: &str, patience: Duration, mut is_done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_done() {
        assert!(started.elapsed() < patience, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// `command` behind a shell that first runs `setup`, such as a `ulimit`.
pub fn after_shell(setup: &str, command: &Command) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{setup} && exec \"$@\""), "sh"]).arg(command.get_program()).args(command.get_args());
    shell.current_dir(command.get_current_dir().unwrap());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => shell.env(name, value),
            None => shell.env_remove(name),
        };
    }
    shell
}

impl Wire {
    /// A server to which nothing has been said yet.
    pub fn open(mut command: Command, channel: Channel) -> Self {
        let ((stdin, input), (output, stdout)) = (channel.pair(), channel.pair());
        let child = command.stdin(stdin).stdout(stdout).spawn().unwrap();
        let (sender, lines) = sync_channel(0);
        std::thread::spawn(move || forward(std::fs::File::from(output), |line| sender.send(line).is_ok()));
        Self { child, input: Some(input.into()), lines, last_id: 0 }
    }

    pub fn start(command: Command, channel: Channel) -> Self {
        let mut wire = Self::open(command, channel);
        assert!(wire.ask("initialize", greeting("2025-06-18"))["result"].is_object());
        wire.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        wire
    }

    pub fn full_access(world: &World) -> Self {
        Self::start(world.command(&["--full-access"]), Channel::Pipes)
    }

    /// A server that file modes bind. Under root, the world and a copy of the binary are given to another user.
    pub fn unprivileged(world: &World) -> Self {
        const NOBODY: u32 = 65_534;
        if !rustix::process::geteuid().is_root() {
            return Self::full_access(world);
        }
        let scratch = world.base.parent().unwrap();
        for path in disk_below(scratch).into_keys().chain([scratch.to_owned()]) {
            lchown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let binary = scratch.join("palisade");
        // Copied by another process: a child forked while this one held the file open would make it busy.
        let copy = || Command::new("cp").arg(BINARY).arg(&binary).status().map(drop);
        std::fs::hard_link(BINARY, &binary).or_else(|_| copy()).unwrap();
        let mut command = world.program(binary);
        command.arg("--full-access").uid(NOBODY).gid(NOBODY);
        Self::start(command, Channel::Pipes)
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) {
        self.input.as_ref().unwrap().write_all(bytes).unwrap();
    }

    pub fn send(&mut self, message: &Value) {
        self.send_bytes(format!("{message}\n").as_bytes());
    }

    /// `None` at the end of the output.
    #[track_caller]
    pub fn next(&mut self) -> Option<Value> {
        let line = self.lines.recv_timeout(PATIENCE);
        assert!(line != Err(RecvTimeoutError::Timeout), "the server does not answer");
        let line = line.ok()?;
        assert!(line.ends_with(b"\n") && line.len() <= REPLY_LIMIT, "a torn or oversized line of {}", line.len());
        let message: Value = serde_json::from_slice(&line).unwrap();
        assert_eq!(message.get(0).unwrap_or(&message)["jsonrpc"], "2.0");
        Some(message)
    }

    #[track_caller]
    pub fn receive(&mut self) -> Value {
        let message = self.next();
        assert!(message.is_some(), "the server has ended: {:?}", self.child.wait());
        message.unwrap()
    }

    /// The answer must be the very next message.
    #[track_caller]
    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let id = format!("ask-{}", self.last_id);
        self.send(&request(id.as_str(), method, params));
        let answer = self.receive();
        assert_eq!(answer["id"], id, "{answer}");
        answer
    }

    /// Whether or not the call succeeds, it shows nothing protected.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Reply {
        let reply = reply_of(&self.ask("tools/call", json!({"name": tool, "arguments": arguments})));
        assert!(!reply.text.contains(SECRET), "{tool} {arguments} leaked: {}", reply.text);
        reply
    }

    /// Sends the calls in one write, so that the server has them all before it answers one.
    pub fn send_batch(&mut self, calls: &[Call]) {
        let line = |(id, (tool, arguments)): (usize, &Call)| format!("{}\n", tool_call(id, tool, arguments.clone()));
        self.send_bytes(calls.iter().enumerate().map(line).collect::<String>().as_bytes());
    }

    /// The replies to a batch, in the order of its calls.
    #[track_caller]
    pub fn receive_batch(&mut self, count: usize) -> Vec<Reply> {
        let mut answers: Vec<Value> = (0..count).map(|_| self.receive()).collect();
        answers.sort_by_key(|answer| answer["id"].as_u64().unwrap());
        answers.iter().map(reply_of).collect()
    }

    #[track_caller]
    pub fn call_together(&mut self, calls: &[Call]) -> Vec<Reply> {
        self.send_batch(calls);
        self.receive_batch(calls.len())
    }

    #[track_caller]
    pub fn ok(&mut self, tool: &str, arguments: Value) -> String {
        let reply = self.call(tool, arguments);
        assert!(!reply.failed, "{tool}: {}", reply.text);
        reply.text
    }

    /// The call fails and says `why`.
    #[track_caller]
    pub fn fails(&mut self, tool: &str, arguments: Value, why: &str) -> String {
        let reply = self.call(tool, arguments);
        assert!(reply.failed && reply.text.contains(why), "{tool} should fail with `{why}`: {:.600}", reply.text);
        reply.text
    }

    #[track_caller]
    pub fn expect_alive(&mut self) {
        assert_eq!(self.ask("ping", json!({}))["result"], json!({}));
    }

    /// Dropping the result ends the input.
    pub fn take_input(&mut self) -> std::fs::File {
        self.input.take().unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        wait_until("the server exits", PATIENCE, || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }

    /// The remaining messages of a server that then exits cleanly.
    #[track_caller]
    pub fn rest(&mut self) -> Vec<Value> {
        let messages = std::iter::from_fn(|| self.next()).collect();
        assert_eq!(self.wait().code(), Some(0));
        messages
    }

    /// A number from the kernel's status of the process. Sizes are in KiB.
    #[cfg(target_os = "linux")]
    pub fn status(&self, field: &str) -> usize {
        let status = std::fs::read_to_string(self.in_proc("status")).unwrap();
        let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')).unwrap();
        value.split_whitespace().next().unwrap().parse().unwrap()
    }

    #[cfg(target_os = "linux")]
    pub fn in_proc(&self, name: &str) -> String {
        format!("/proc/{}/{name}", self.child.id())
    }
}

fn forward(output: impl Read, deliver: impl Fn(Vec<u8>) -> bool) {
    let mut output = BufReader::new(output);
    loop {
        let mut line = Vec::new();
        if !matches!(output.read_until(b'\n', &mut line), Ok(1..)) || !deliver(line) {
            return;
        }
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

//! The stdio transport. Every line gets its answer, work in flight is bounded, and the input counts as ended only
//! once the last answer is written.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use rmcp::RoleServer;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ErrorData, JsonRpcMessage, ProtocolVersion, RequestId,
    ServerJsonRpcMessage, ServerResult,
};
use tokio::io::AsyncWriteExt;
use tokio::sync::{Mutex, Notify, watch};
use tokio::time::Instant;

use super::Phase;
use super::batches::{Batch, Batches};
use super::framing::{Line, Lines, REQUEST_LIMIT};
use super::message::{Incoming, decode, encode, split_batch};
use crate::sandbox::platform::{Input, Output};
use crate::tools::WIRE_LIMIT;

const MOST_IN_FLIGHT: usize = 64;
/// Reading goes on behind the calls in flight, so that a cancellation gets through and a client may write before it reads.
const MOST_WAITING: usize = 16_384;
/// How long answers may take once the server has been told to stop.
const GRACE: Duration = Duration::from_secs(3);

struct Outbox {
    output: Output,
    pending: Vec<u8>,
    written: usize,
}

#[derive(Default)]
struct InFlight {
    /// The size of each request that has no answer yet.
    requests: HashMap<RequestId, usize>,
    unsent: usize,
    batches: Batches,
}

struct Shared {
    outbox: Mutex<Outbox>,
    flight: parking_lot::Mutex<InFlight>,
    message_sent: Notify,
    stop: watch::Sender<Phase>,
}

pub(super) struct Stdio {
    lines: Lines,
    waiting: VecDeque<(Incoming, usize)>,
    waiting_bytes: usize,
    /// Cancellations and responses. They do not wait, since the calls in flight may be waiting for them.
    urgent: VecDeque<Incoming>,
    takes_batches: bool,
    shared: Arc<Shared>,
    phase: watch::Receiver<Phase>,
    deadline: Option<Instant>,
}

impl Outbox {
    /// A message that a dropped future left half written is finished by the next.
    async fn flush(&mut self) -> io::Result<()> {
        while self.written < self.pending.len() {
            match self.output.write(&self.pending[self.written..]).await? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                written => self.written += written,
            }
        }
        self.written = 0;
        self.pending.clear();
        self.pending.shrink_to(4 << 20);
        self.output.flush().await
    }
}

/// Counts a message as unsent for as long as it lives.
struct Unsent(Arc<Shared>);

impl Drop for Unsent {
    fn drop(&mut self) {
        self.0.flight.lock().unsent -= 1;
        self.0.message_sent.notify_one();
    }
}

fn request_id(incoming: &Incoming) -> Option<&RequestId> {
    match incoming {
        Incoming::Message(message) if let JsonRpcMessage::Request(request) = &**message => Some(&request.id),
        _ => None,
    }
}

fn encoded(message: &ServerJsonRpcMessage, room: usize) -> Option<Vec<u8>> {
    let mut line = Vec::new();
    encode(message, &mut line, room).ok().map(|()| line)
}

fn cancelled_id(incoming: &Incoming) -> Option<&RequestId> {
    let Incoming::Message(message) = incoming else { return None };
    let JsonRpcMessage::Notification(notification) = &**message else { return None };
    let ClientNotification::CancelledNotification(cancelled) = &notification.notification else { return None };
    cancelled.params.request_id.as_ref()
}

impl Stdio {
    pub fn new((input, output): (Input, Output), stop: watch::Sender<Phase>) -> Self {
        let (outbox, phase) = (Mutex::new(Outbox { output, pending: Vec::new(), written: 0 }), stop.subscribe());
        let shared = Arc::new(Shared { outbox, flight: Default::default(), message_sent: Notify::new(), stop });
        Self {
            lines: Lines::new(input),
            waiting: VecDeque::new(),
            waiting_bytes: 0,
            urgent: VecDeque::new(),
            takes_batches: false,
            shared,
            phase,
            deadline: None,
        }
    }

    /// The oldest waiting message, if there is room for it.
    fn admit(&mut self) -> Option<Incoming> {
        let mut flight = self.shared.flight.lock();
        let (incoming, size) = self.waiting.front()?;
        let has_room = flight.requests.len() + flight.unsent < MOST_IN_FLIGHT
            && flight.requests.values().sum::<usize>() <= REQUEST_LIMIT;
        // rmcp would drop the answer to a second request with the same id.
        if !has_room || request_id(incoming).is_some_and(|id| flight.requests.contains_key(id)) {
            return None;
        }
        flight.requests.extend(request_id(incoming).map(|id| (id.clone(), *size)));
        self.waiting_bytes -= size;
        self.waiting.pop_front().map(|(incoming, _)| incoming)
    }

    fn accept(&mut self, incoming: Incoming, size: usize) {
        if let Some(id) = cancelled_id(&incoming) {
            self.waiting.retain(|(waiting, _)| request_id(waiting) != Some(id));
            self.waiting_bytes = self.waiting.iter().map(|(_, size)| size).sum();
            // A cancelled request gets no answer.
            self.shared.flight.lock().requests.remove(id);
            self.shared.flight.lock().batches.settle(id, None);
            tokio::spawn(self.write(None));
            self.urgent.push_back(incoming);
        } else if let Incoming::Message(message) = &incoming
            && matches!(**message, JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_))
        {
            self.urgent.push_back(incoming);
        } else {
            self.waiting_bytes += size;
            self.waiting.push_back((incoming, size));
        }
    }

    fn accept_batch(&mut self, messages: Vec<(Incoming, usize)>) {
        let (mut batch, mut sound) = (Batch::default(), Vec::new());
        for (incoming, size) in messages {
            let (error, id) = match (request_id(&incoming).cloned(), incoming) {
                (_, Incoming::Mistake(error, id)) => (error, id),
                (Some(id), _) if !batch.unanswered.insert(id.clone()) => {
                    (ErrorData::invalid_request("The batch has this id twice.", None), Some(id))
                }
                (_, incoming) => {
                    sound.push((incoming, size));
                    continue;
                }
            };
            batch.answers.extend(encoded(&JsonRpcMessage::error(error, id), WIRE_LIMIT));
        }
        self.shared.flight.lock().batches.add(batch);
        sound.into_iter().for_each(|(incoming, size)| self.accept(incoming, size));
        tokio::spawn(self.write(None));
    }

    /// Writes a message, and the batches that are complete.
    fn write(&self, message: Option<ServerJsonRpcMessage>) -> impl Future<Output = io::Result<()>> + Send + use<> {
        let mut flight = self.shared.flight.lock();
        flight.unsent += 1;
        let (unsent, batches) = (Unsent(self.shared.clone()), flight.batches.take_lines());
        async move {
            let mut outbox = unsent.0.outbox.lock().await;
            outbox.pending.extend(batches);
            message.iter().try_for_each(|message| encode(message, &mut outbox.pending, WIRE_LIMIT))?;
            // Nobody is listening any more.
            outbox.flush().await.inspect_err(|_| _ = unsent.0.stop.send_replace(Phase::Stopping))
        }
    }

    async fn next(&mut self) -> Option<Incoming> {
        loop {
            if let Some(incoming) = self.urgent.pop_front().or_else(|| self.admit()) {
                return Some(incoming);
            }
            let may_read =
                self.deadline.is_none() && self.waiting.len() < MOST_WAITING && self.waiting_bytes <= REQUEST_LIMIT;
            if may_read && let Some(line) = self.lines.next() {
                if let Some(messages) = self.takes_batches.then(|| split_batch(&line)).flatten() {
                    let messages = messages.into_iter().filter_map(|it| Some((decode(Line::Whole(it))?, it.len())));
                    let messages = messages.collect();
                    self.accept_batch(messages);
                } else {
                    let size = if let Line::Whole(line) = &line { line.len() } else { 0 };
                    decode(line).into_iter().for_each(|incoming| self.accept(incoming, size));
                }
                continue;
            }
            if may_read && self.lines.has_ended && *self.phase.borrow() == Phase::Serving {
                self.shared.stop.send_replace(Phase::InputEnded);
            }
            let is_idle = |flight: &InFlight| flight.requests.is_empty() && flight.unsent == 0;
            if (self.lines.has_ended || self.deadline.is_some()) && is_idle(&self.shared.flight.lock()) {
                return None;
            }
            let deadline = self.deadline;
            tokio::select! {
                biased;
                () = async { drop(self.phase.wait_for(|phase| *phase == Phase::Stopping).await) }, if deadline.is_none() => {
                    for (dropped, _) in self.waiting.drain(..) {
                        request_id(&dropped).inspect(|id| self.shared.flight.lock().batches.settle(id, None));
                    }
                    self.deadline = Some(Instant::now() + GRACE);
                    tokio::spawn(self.write(None));
                }
                () = self.shared.message_sent.notified() => {}
                () = self.lines.fill(), if may_read && !self.lines.has_ended => {}
                () = async { tokio::time::sleep_until(deadline.unwrap_or_else(Instant::now)).await }, if deadline.is_some() => return None,
            }
        }
    }
}

impl rmcp::transport::Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let id = match &message {
            JsonRpcMessage::Response(response) => {
                if let ServerResult::InitializeResult(agreed) = &response.result {
                    self.takes_batches = agreed.protocol_version == ProtocolVersion::V_2025_03_26;
                }
                Some(&response.id)
            }
            JsonRpcMessage::Error(error) => error.id.as_ref(),
            JsonRpcMessage::Request(_) | JsonRpcMessage::Notification(_) => None,
        };
        let mut flight = self.shared.flight.lock();
        id.inspect(|id| _ = flight.requests.remove(id));
        let batched = id.and_then(|id| Some((id, flight.batches.room_for(id)?)));
        let is_batched = batched.inspect(|(id, room)| flight.batches.settle(id, encoded(&message, *room))).is_some();
        drop(flight);
        self.write((!is_batched).then_some(message))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            match self.next().await? {
                Incoming::Message(message) => return Some(*message),
                // Not by `send`: the id may be that of a sound request which is still running.
                Incoming::Mistake(error, id) => drop(tokio::spawn(self.write(Some(JsonRpcMessage::error(error, id))))),
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        tokio::time::timeout(GRACE, async { self.shared.outbox.lock().await.flush().await }).await?
    }
}

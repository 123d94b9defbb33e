//! The stdio transport. Every line gets its answer, work in flight is bounded, and the input counts as ended only
//! once the last answer is written.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ClientNotification, JsonRpcMessage, RequestId, ServerJsonRpcMessage};
use tokio::io::AsyncWriteExt;
use tokio::sync::{Mutex, Notify, watch};
use tokio::time::Instant;

use super::Phase;
use super::framing::{Line, Lines, REQUEST_LIMIT};
use super::message::{Incoming, decode, encode};
use crate::sandbox::platform::{Input, Output};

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
struct Flight {
    /// The size of each request that has no answer yet.
    requests: HashMap<RequestId, usize>,
    unsent: usize,
}

struct Shared {
    outbox: Mutex<Outbox>,
    flight: parking_lot::Mutex<Flight>,
    landed: Notify,
    stop: watch::Sender<Phase>,
}

pub(super) struct Stdio {
    lines: Lines,
    waiting: VecDeque<(Incoming, usize)>,
    waiting_bytes: usize,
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
        self.0.landed.notify_one();
    }
}

fn request_id(incoming: &Incoming) -> Option<&RequestId> {
    match incoming {
        Incoming::Message(message) if let JsonRpcMessage::Request(request) = &**message => Some(&request.id),
        _ => None,
    }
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
        let shared = Arc::new(Shared { outbox, flight: Default::default(), landed: Notify::new(), stop });
        Self { lines: Lines::new(input), waiting: VecDeque::new(), waiting_bytes: 0, shared, phase, deadline: None }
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

    /// Queues a message, or gives back a cancellation or a response. Calls in flight may be waiting for those.
    fn accept(&mut self, incoming: Incoming, size: usize) -> Option<Incoming> {
        if let Incoming::Message(message) = &incoming
            && matches!(**message, JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_))
        {
            return Some(incoming);
        }
        let Some(id) = cancelled_id(&incoming) else {
            self.waiting_bytes += size;
            self.waiting.push_back((incoming, size));
            return None;
        };
        self.waiting.retain(|(waiting, _)| request_id(waiting) != Some(id));
        self.waiting_bytes = self.waiting.iter().map(|(_, size)| size).sum();
        // A cancelled request gets no answer.
        self.shared.flight.lock().requests.remove(id);
        Some(incoming)
    }

    async fn next(&mut self) -> Option<Incoming> {
        loop {
            if let Some(incoming) = self.admit() {
                return Some(incoming);
            }
            let may_read =
                self.deadline.is_none() && self.waiting.len() < MOST_WAITING && self.waiting_bytes <= REQUEST_LIMIT;
            if may_read && let Some(line) = self.lines.next() {
                let size = if let Line::Whole(line) = &line { line.len() } else { 0 };
                match decode(line).and_then(|incoming| self.accept(incoming, size)) {
                    Some(urgent) => return Some(urgent),
                    None => continue,
                }
            }
            if may_read && self.lines.has_ended && *self.phase.borrow() == Phase::Serving {
                self.shared.stop.send_replace(Phase::InputEnded);
            }
            let is_idle = |flight: &Flight| flight.requests.is_empty() && flight.unsent == 0;
            if (self.lines.has_ended || self.deadline.is_some()) && is_idle(&self.shared.flight.lock()) {
                return None;
            }
            let deadline = self.deadline;
            tokio::select! {
                biased;
                _ = self.phase.wait_for(|phase| *phase == Phase::Stopping), if deadline.is_none() => {
                    self.waiting.clear();
                    self.deadline = Some(Instant::now() + GRACE);
                }
                () = self.shared.landed.notified() => {}
                () = self.lines.fill(), if may_read && !self.lines.has_ended => {}
                () = async { tokio::time::sleep_until(deadline.unwrap_or_else(Instant::now)).await }, if deadline.is_some() => return None,
            }
        }
    }
}

impl rmcp::transport::Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let mut flight = self.shared.flight.lock();
        flight.unsent += 1;
        match &message {
            JsonRpcMessage::Response(response) => _ = flight.requests.remove(&response.id),
            JsonRpcMessage::Error(error) => _ = error.id.as_ref().map(|id| flight.requests.remove(id)),
            JsonRpcMessage::Request(_) | JsonRpcMessage::Notification(_) => {}
        }
        let unsent = Unsent(self.shared.clone());
        async move {
            let mut outbox = unsent.0.outbox.lock().await;
            encode(&message, &mut outbox.pending)?;
            // Nobody is listening any more.
            outbox.flush().await.inspect_err(|_| _ = unsent.0.stop.send_replace(Phase::Stopping))
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            match self.next().await? {
                Incoming::Message(message) => return Some(*message),
                Incoming::Mistake(error, id) => {
                    // The id may be that of a sound request which is still running.
                    let running = id.as_ref().and_then(|id| self.shared.flight.lock().requests.remove_entry(id));
                    tokio::spawn(self.send(JsonRpcMessage::error(error, id)));
                    self.shared.flight.lock().requests.extend(running);
                }
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        tokio::time::timeout(GRACE, async { self.shared.outbox.lock().await.flush().await }).await?
    }
}

//! The MCP server on stdio, and the only importer of rmcp.

mod asking;
mod batches;
mod framing;
mod handler;
mod message;
mod order;
mod transport;

use std::io;
use std::sync::Arc;

use rmcp::service::ServerInitializeError;
use tokio::sync::{Semaphore, watch};

use crate::sandbox::platform;
use crate::tools::Toolbox;

/// How many calls run at once on threads of their own.
const MOST_WORKERS: usize = 32;

/// How near the server is to its end.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Serving,
    /// The requests that have arrived are still answered.
    InputEnded,
    Stopping,
}

/// Serves until the input ends or the process is asked to stop, and lets the calls in flight finish.
pub fn serve(toolbox: Arc<Toolbox>) -> io::Result<()> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().thread_stack_size(crate::threads::STACK_BYTES).build()?;
    let served = runtime.block_on(async {
        let (stop, phase) = watch::channel(Phase::Serving);
        let (terminated, on_signal) = (platform::termination()?, stop.clone());
        tokio::spawn(async move {
            terminated.await;
            on_signal.send_replace(Phase::Stopping);
        });
        let order = Arc::new(order::Order::default());
        let (workers, open_questions) = (Semaphore::new(MOST_WORKERS), asking::OpenQuestions::new());
        let handler = handler::Handler { toolbox, order: order.clone(), workers, open_questions, phase };
        match rmcp::serve_server(handler, transport::Stdio::new(platform::stdio()?, stop)).await {
            Ok(service) => drop(service.waiting().await?),
            Err(ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::TransportError { .. }) => {}
            Err(error) => return Err(io::Error::other(error)),
        }
        // A change that the client has cancelled may still be tidying up.
        order.settled().await;
        Ok(())
    });
    // Waiting would hang on a thread that reads a terminal.
    runtime.shutdown_background();
    served
}

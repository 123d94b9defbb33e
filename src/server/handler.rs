//! Answers MCP requests from the toolbox.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, JsonObject,
    ListResourcesResult, ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, ReadResourceRequestParams,
    ReadResourceResponse, ReadResourceResult, Resource, ResourceContents, ServerCapabilities, ServerConfig,
    ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio::sync::{Semaphore, watch};

use super::order::{Order, Ticket};
use crate::control::Control;
use crate::printable::excerpt;
use crate::tools::{self, Block, Effect, Reply, SYSTEM_RESOURCE as SYSTEM, Tool, Toolbox};

const PROGRESS_EVERY: Duration = Duration::from_millis(100);
const INSTRUCTIONS: &str = "Palisade gives you files under the project's rules. A relative path starts at the first \
    served directory. To change code, get tagged lines (`12:af|text`) and the file_hash from read_text_file or \
    regex_search_content, then call edit_text_file with that hash and anchors such as `12:af`. Never put tags in \
    content. Every edit and every refusal replies with fresh anchors and the hash, so go on without reading again, and \
    edits from one read may be sent in parallel. To rename across files, use replace_in_files. A denial names its \
    rule and is final: tell the user, and do not look for a way around it.";

pub(super) struct Handler {
    pub toolbox: Arc<Toolbox>,
    pub order: Arc<Order>,
    pub workers: Semaphore,
    pub stopping: watch::Receiver<bool>,
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_resources().build())
            .with_server_info(Implementation::new("palisade", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        // A `--policy` file decides which tools are listed, and may have to be waited for while it is saved.
        let may_wait = !self.toolbox.authorizer.flags().policies.is_empty();
        let listed = if may_wait { self.on_worker(Toolbox::listed).await? } else { self.toolbox.listed() };
        Ok(ListToolsResult::with_all_items(listed.into_iter().map(listing).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool =
            tools::find(&request.name).map_err(|unknown| ErrorData::invalid_params(unknown.to_string(), None))?;
        let arguments = request.arguments.unwrap_or_default();
        if self.toolbox.authorizer.client.get().is_none()
            && let Some(client) = context.client_info()
        {
            let _ = self.toolbox.authorizer.client.set(excerpt(&client.name));
        }
        // Taken before the first `await`: rmcp starts handlers in the order of arrival, on this one thread.
        let ticket = self.order.join(tool, || self.toolbox.guess_paths(tool, &arguments));
        let reply = match ticket.is_first().then(|| self.toolbox.call_if_quick(tool, &arguments)).flatten() {
            Some(reply) => reply,
            None => self.call_on_worker(tool, arguments, ticket, &context).await?,
        };
        let content = reply.blocks.into_iter().map(content).collect();
        let mut result = if reply.is_error { CallToolResult::error(content) } else { CallToolResult::success(content) };
        if is_gemini_cli(&context) {
            // Where `structuredContent` is missing, Gemini CLI fills it with the first text block parsed as JSON, and
            // then rejects the result unless that is an object. It never shows `structuredContent` to the model.
            // Other clients may show it in place of the text, so they must not get one.
            result.structured_content = Some(JsonObject::new().into());
        }
        Ok(result.into())
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        let system = Resource::new(SYSTEM, "system").with_description("The served directories, permissions and rules");
        Ok(ListResourcesResult::with_all_items(vec![system.with_mime_type("text/plain")]))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        if request.uri.trim_end_matches('/') != SYSTEM {
            let problem = format!(
                "There is no resource {}. The only one is {SYSTEM}; files are read with tools.",
                excerpt(&request.uri)
            );
            return Err(ErrorData::resource_not_found(problem, None));
        }
        let summary =
            ResourceContents::text(self.on_worker(tools::system_summary).await?, SYSTEM).with_mime_type("text/plain");
        Ok(ReadResourceResult::new(vec![summary]).into())
    }
}

impl Handler {
    async fn on_worker<T: Send + 'static>(&self, work: fn(&Toolbox) -> T) -> Result<T, ErrorData> {
        let toolbox = self.toolbox.clone();
        let done = tokio::task::spawn_blocking(move || work(&toolbox)).await;
        done.map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }

    async fn call_on_worker(
        &self,
        tool: &'static Tool,
        arguments: JsonObject,
        mut ticket: Ticket,
        context: &RequestContext<RoleServer>,
    ) -> Result<Reply, ErrorData> {
        let turn = async {
            ticket.turn().await;
            self.workers.acquire().await
        };
        let _worker = tokio::select! {
            biased;
            () = self.told_to_stop(context) => return Ok(Reply::stopped()),
            worker = turn => worker,
        };
        let control = Arc::new(Control::default());
        let (toolbox, shared) = (self.toolbox.clone(), control.clone());
        let mut work = tokio::task::spawn_blocking(move || {
            let _held = ticket;
            toolbox.call(tool, arguments, &shared)
        });
        let done = tokio::select! {
            biased;
            done = &mut work => Some(done),
            () = self.told_to_stop(context) => None,
            () = report_progress(&control, context) => None,
        };
        control.cancel();
        let done = if let Some(done) = done { done } else { work.await };
        done.map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }

    async fn told_to_stop(&self, context: &RequestContext<RoleServer>) {
        let mut stopping = self.stopping.clone();
        tokio::select! {
            () = context.ct.cancelled() => {}
            _ = stopping.wait_for(|stopping| *stopping) => {}
        }
    }
}

fn is_gemini_cli(context: &RequestContext<RoleServer>) -> bool {
    context.client_info().is_some_and(|client| client.name.starts_with("gemini-cli"))
}

/// Never finishes.
async fn report_progress(control: &Control, context: &RequestContext<RoleServer>) {
    let Some(token) = context.meta.get_progress_token() else { return std::future::pending().await };
    let (mut reported, mut pause) = (0, PROGRESS_EVERY / 10);
    loop {
        tokio::time::sleep(pause).await;
        pause = PROGRESS_EVERY.min(pause * 2);
        // The protocol wants each value to be greater than the last.
        if control.progress() > reported {
            reported = control.progress();
            let _ = context.peer.notify_progress(ProgressNotificationParam::new(token.clone(), reported as f64)).await;
        }
    }
}

fn listing(tool: &Tool) -> rmcp::model::Tool {
    let annotations = ToolAnnotations::new()
        .read_only(tool.effect == Effect::Reads)
        .destructive(matches!(tool.effect, Effect::Replaces | Effect::Edits))
        .idempotent(tool.effect != Effect::Edits)
        .open_world(false);
    rmcp::model::Tool::new(tool.name, tool.description, tool.input_schema()).with_annotations(annotations)
}

fn content(block: Block) -> ContentBlock {
    match block {
        Block::Text(text) => ContentBlock::text(text),
        Block::Media { mime_type, base64, .. } if mime_type.starts_with("image/") => {
            ContentBlock::image(base64, mime_type)
        }
        Block::Media { mime_type, base64, .. } if mime_type.starts_with("audio/") => {
            ContentBlock::audio(base64, mime_type)
        }
        Block::Media { mime_type, base64, uri } => {
            ContentBlock::resource(ResourceContents::blob(base64, uri).with_mime_type(mime_type))
        }
    }
}

//! Answers MCP requests from the toolbox.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, JsonObject,
    ListResourcesResult, ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, ProtocolVersion,
    ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, Resource, ResourceContents,
    ServerCapabilities, ServerConfig, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio::sync::{Semaphore, watch};

use super::Phase;
use super::asking::{self, OpenQuestions};
use super::order::{Order, Ticket};
use crate::authz::Approver;
use crate::control::Control;
use crate::printable::excerpt;
use crate::tools::{self, Block, Effect, Reply, SYSTEM_RESOURCE as SYSTEM, Tool, Toolbox};

const PROGRESS_EVERY: Duration = Duration::from_millis(100);
/// How long a call that only reads may go on once the client has closed the input. A script may still want its answer.
const READING_AFTER_INPUT: Duration = Duration::from_secs(2);
/// How often a person is asked about one call.
const MOST_QUESTIONS: usize = 4;
/// Codex shows only about the first 250 characters.
const INSTRUCTIONS: &str = "Files under the project's rules. To change code, get tagged lines (`12:af|text`) and the \
    file_hash from read_text_file or regex_search_content, then pass both to edit_text_file. A denial is final: tell \
    the user, and do not look for a way around it. Never put tags in content. Every edit and every refusal replies with \
    fresh anchors and the hash, so go on without reading again, and edits from one read may be sent in parallel. To \
    rename across files, use replace_in_files. A relative path starts at the first served directory.";

pub(super) struct Handler {
    pub toolbox: Arc<Toolbox>,
    pub order: Arc<Order>,
    pub workers: Semaphore,
    pub open_questions: OpenQuestions,
    pub phase: watch::Receiver<Phase>,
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
        mut request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool =
            tools::find(&request.name).map_err(|unknown| ErrorData::invalid_params(unknown.to_string(), None))?;
        if self.toolbox.authorizer.client.get().is_none()
            && let Some(client) = context.client_info()
        {
            let _ = self.toolbox.authorizer.client.set(excerpt(&client.name));
        }
        let (can_ask, mut answers) = (asking::can_ask(&context), self.open_questions.take_answers(&request));
        let reply = loop {
            let approver = if can_ask { Approver::Person(answers.clone()) } else { Approver::Nobody };
            // A call may have to be run again with an answer.
            let arguments = if can_ask { request.arguments.clone() } else { request.arguments.take() };
            let mut reply = self.call(tool, arguments.unwrap_or_default(), approver, &context).await?;
            let Some(question) = reply.question.take().filter(|_| answers.len() < MOST_QUESTIONS) else { break reply };
            if context.protocol_version().is_some_and(|revision| !revision.has_initialize()) {
                return Ok(self.open_questions.ask(&request, question, answers).into());
            }
            let give_up = self.told_to_stop(&context, Some(Duration::ZERO));
            answers.push(asking::ask_now(&context, (tool.name, question), give_up).await);
        };
        let has_audio = context.protocol_version() != Some(ProtocolVersion::V_2024_11_05);
        let content = reply.blocks.into_iter().map(|block| content(block, has_audio)).collect();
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

    async fn call(
        &self,
        tool: &'static Tool,
        arguments: JsonObject,
        approver: Approver,
        context: &RequestContext<RoleServer>,
    ) -> Result<Reply, ErrorData> {
        // Taken before the first `await`: rmcp starts handlers in the order of arrival, on this one thread.
        let ticket = self.order.join(tool, || self.toolbox.guess_paths(tool, &arguments));
        match ticket.is_first().then(|| self.toolbox.call_if_quick(tool, &arguments, &approver)).flatten() {
            Some(reply) => Ok(reply),
            None => self.call_on_worker(tool, arguments, approver, ticket, context).await,
        }
    }

    async fn call_on_worker(
        &self,
        tool: &'static Tool,
        arguments: JsonObject,
        approver: Approver,
        mut ticket: Ticket,
        context: &RequestContext<RoleServer>,
    ) -> Result<Reply, ErrorData> {
        let turn = async {
            ticket.turn().await;
            self.workers.acquire().await
        };
        let _worker = tokio::select! {
            biased;
            () = self.told_to_stop(context, None) => return Ok(Reply::stopped()),
            worker = turn => worker,
        };
        let control = Arc::new(Control::default());
        let (toolbox, shared) = (self.toolbox.clone(), control.clone());
        let mut work = tokio::task::spawn_blocking(move || {
            let _held = ticket;
            toolbox.clone().confinement.run(move || toolbox.call(tool, arguments, approver, &shared))
        });
        let done = tokio::select! {
            biased;
            done = &mut work => Some(done),
            () = self.told_to_stop(context, (tool.effect == Effect::Reads).then_some(READING_AFTER_INPUT)) => None,
            () = report_progress(&control, context) => None,
        };
        control.cancel();
        let done = if let Some(done) = done { done } else { work.await };
        done.map_err(std::io::Error::from).flatten().map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }

    /// With `after_input`, the end of the input counts too, after that time.
    async fn told_to_stop(&self, context: &RequestContext<RoleServer>, after_input: Option<Duration>) {
        let reached = async |wanted| drop(self.phase.clone().wait_for(|phase| *phase >= wanted).await);
        let has_outlasted_input = async {
            reached(Phase::InputEnded).await;
            tokio::time::sleep(after_input.unwrap_or_default()).await;
        };
        tokio::select! {
            () = context.ct.cancelled() => {}
            () = reached(Phase::Stopping) => {}
            () = has_outlasted_input, if after_input.is_some() => {}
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

fn content(block: Block, has_audio: bool) -> ContentBlock {
    match block {
        Block::Text(text) => ContentBlock::text(text),
        Block::Media { mime_type, base64, .. } if mime_type.starts_with("image/") => {
            ContentBlock::image(base64, mime_type)
        }
        Block::Media { mime_type, base64, .. } if has_audio && mime_type.starts_with("audio/") => {
            ContentBlock::audio(base64, mime_type)
        }
        Block::Media { mime_type, base64, uri } => {
            ContentBlock::resource(ResourceContents::blob(base64, uri).with_mime_type(mime_type))
        }
    }
}

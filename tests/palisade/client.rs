//! The real binary behind rmcp's client.

use rmcp::model::{CallToolRequestParams, CallToolResult, Tool};
use rmcp::service::RunningService;
use rmcp::transport::TokioChildProcess;
use rmcp::{RoleClient, ServiceExt};
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::world::{SECRET, World};

pub struct Client<'a> {
    world: &'a World,
    service: Option<RunningService<RoleClient, ()>>,
    runtime: Runtime,
}

#[derive(Debug)]
pub struct Reply {
    /// The text blocks, joined by newlines.
    pub text: String,
    pub failed: bool,
}

impl<'a> Client<'a> {
    pub fn start(world: &'a World, command: std::process::Command) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let service = runtime.block_on(async {
            let (child, _) = TokioChildProcess::builder(tokio::process::Command::from(command))
                .stderr(std::process::Stdio::null())
                .spawn()
                .unwrap();
            ().serve(child).await.unwrap()
        });
        Self { world, service: Some(service), runtime }
    }

    /// Runs any request of rmcp's client.
    pub fn ask<T>(&self, request: impl AsyncFnOnce(&RunningService<RoleClient, ()>) -> T) -> T {
        self.runtime.block_on(request(self.service.as_ref().unwrap()))
    }

    pub fn tools(&self) -> Vec<Tool> {
        self.ask(async |service| service.list_all_tools().await.unwrap())
    }

    pub fn result(&self, tool: &str, arguments: Value) -> CallToolResult {
        let request =
            CallToolRequestParams::new(tool.to_owned()).with_arguments(serde_json::from_value(arguments).unwrap());
        self.ask(async |service| service.call_tool(request).await.unwrap())
    }

    pub fn call(&self, tool: &str, arguments: Value) -> Reply {
        let result = self.result(tool, arguments);
        let texts: Vec<&str> = result.content.iter().filter_map(|block| Some(block.as_text()?.text.as_str())).collect();
        Reply { text: texts.join("\n"), failed: result.is_error == Some(true) }
    }

    /// The call succeeds and shows nothing protected.
    #[track_caller]
    pub fn ok(&self, tool: &str, arguments: Value) -> String {
        let reply = self.call(tool, arguments.clone());
        assert!(!reply.failed && !reply.text.contains(SECRET), "{tool} {arguments}: {}", reply.text);
        reply.text
    }

    /// The call fails, shows nothing protected and changes nothing.
    #[track_caller]
    pub fn refused(&self, tool: &str, arguments: Value) -> String {
        let before = self.world.disk();
        let reply = self.call(tool, arguments.clone());
        assert!(reply.failed && !reply.text.contains(SECRET), "{tool} {arguments}: {}", reply.text);
        assert!(self.world.disk() == before, "{tool} {arguments} changed the disk");
        reply.text
    }
}

impl Drop for Client<'_> {
    fn drop(&mut self) {
        let _ = self.service.take().map(|service| self.runtime.block_on(service.cancel()));
    }
}

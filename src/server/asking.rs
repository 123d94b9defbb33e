//! Puts a call's question to the person, by elicitation.
//!
//! Until revision 2026-07-28 the server sends a request of its own, and waits. From then on it answers the call with the
//! question and a token, and the client repeats the call with the token and the answer.

use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroUsize;

use lru::LruCache;
use parking_lot::Mutex;
use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequestParams, CancelledNotificationParam, ElicitRequest, ElicitRequestParams, ElicitationSchema,
    InputRequest, InputRequiredResult, ServerRequest,
};
use rmcp::service::{PeerRequestOptions, RequestContext};
use serde_json::Value;

use crate::authz::{Answer, Question};
use crate::journal::Digest;

/// The name of the form, and of its one field. Some clients accept a form without fields by themselves.
const APPROVE: &str = "approve";
const MOST_OPEN: NonZeroUsize = NonZeroUsize::new(256).unwrap();

/// The questions that went out with a token. Each token works once, and only for the same call.
pub(super) struct OpenQuestions(Mutex<LruCache<String, OpenQuestion>>);

struct OpenQuestion {
    call: Digest,
    question: Question,
    earlier: Vec<Answer>,
}

pub(super) fn can_ask(context: &RequestContext<RoleServer>) -> bool {
    context.client_capabilities().and_then(|it| it.elicitation).is_some_and(|it| it.supports_form())
}

fn elicitation(tool: &str, question: &Question) -> ElicitRequest {
    let form = ElicitationSchema::builder().required_bool_with(APPROVE, |it| it.title("Approve").with_default(false));
    ElicitRequest::new(ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: format!("This call of {tool} needs your approval:\n{}", question.text.trim_end()),
        requested_schema: form.build_unchecked(),
    })
}

fn is_yes(result: &Value) -> bool {
    result["action"] == "accept" && result["content"][APPROVE] == true
}

/// Waits for the person, or until `give_up`. Anything but a clear yes is a no.
pub(super) async fn ask_now(
    context: &RequestContext<RoleServer>,
    (tool, question): (&str, Question),
    give_up: impl Future<Output = ()>,
) -> Answer {
    let request = ServerRequest::ElicitRequest(elicitation(tool, &question));
    let Ok(sent) = context.peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await else {
        return question.answered(false);
    };
    let id = sent.id.clone();
    tokio::select! {
        biased;
        result = sent.await_response() => {
            question.answered(result.ok().and_then(|it| serde_json::to_value(it).ok()).is_some_and(|it| is_yes(&it)))
        }
        () = give_up => {
            let _ = context.peer.notify_cancelled(CancelledNotificationParam::new(Some(id), None)).await;
            question.answered(false)
        }
    }
}

fn digest_of(call: &CallToolRequestParams) -> Digest {
    let mut named = serde_json::json!([call.name, call.arguments]);
    named.sort_all_objects();
    Digest::of(named.to_string().as_bytes())
}

impl OpenQuestions {
    pub fn new() -> Self {
        Self(Mutex::new(LruCache::sparse(MOST_OPEN)))
    }

    pub fn ask(&self, call: &CallToolRequestParams, question: Question, earlier: Vec<Answer>) -> InputRequiredResult {
        // The standard library draws these keys from the system's source of randomness.
        let token: String = (0..2).map(|half| format!("{:016x}", RandomState::new().hash_one(half))).collect();
        let form = (APPROVE.to_owned(), InputRequest::Elicitation(elicitation(&call.name, &question)));
        self.0.lock().put(token.clone(), OpenQuestion { call: digest_of(call), question, earlier });
        InputRequiredResult::new(Some([form].into()), Some(token))
    }

    /// The answers that come with a repeated call. A token that is unknown, used or of another call brings none.
    pub fn take_answers(&self, call: &CallToolRequestParams) -> Vec<Answer> {
        let open = call.request_state.as_ref().and_then(|token| self.0.lock().pop(token));
        let Some(OpenQuestion { question, mut earlier, .. }) = open.filter(|open| open.call == digest_of(call)) else {
            return Vec::new();
        };
        earlier
            .push(question.answered(call.input_responses.as_ref().and_then(|it| it.get(APPROVE)).is_some_and(is_yes)));
        earlier
    }
}

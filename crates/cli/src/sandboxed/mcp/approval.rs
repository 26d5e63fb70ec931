//! Asks the client's user by elicitation.
//!
//! Before protocol 2026-07-28 the server sends the question and waits. From then on it returns the
//! question, and the client repeats the call with the answer. Either way the session's token binds
//! the answer to the call.

use rmcp::model::{
    CallToolRequestParams, ClientResult, ElicitRequest, ElicitRequestParams, ElicitResult,
    ElicitationAction, InputRequest, InputRequiredResult, ServerRequest,
};
use serde::Deserialize;
use serde_json::json;
use shellvet_policy::Call;
use shellvet_runner::Session;

use super::Request;
use super::describe::describe;

const QUESTION: &str = "approval";

pub enum Approval {
    /// The client must ask, and call again.
    Pending(InputRequiredResult),
    /// The token, if a person approved. Without one, the session refuses a call that asks.
    Settled(Option<String>),
}

pub async fn seek(
    session: &Session,
    call: &Call,
    params: &CallToolRequestParams,
    request: &Request,
) -> anyhow::Result<Approval> {
    if !can_ask(request) {
        return Ok(Approval::Settled(None));
    }
    let (token, answer) = if let Some(token) = &params.request_state {
        let response = params.input_responses.as_ref().and_then(|all| all.get(QUESTION));
        (token.clone(), response.and_then(|it| read(ElicitResult::deserialize(it).ok()?)))
    } else {
        let checked = session.check(call, &super::place(call))?;
        let Some(token) = checked.token else { return Ok(Approval::Settled(None)) };
        let question = question(describe(call, &checked.decision))?;
        if !can_interrupt(request) {
            let questions = [(QUESTION.to_owned(), InputRequest::Elicitation(question))];
            let pending = InputRequiredResult::new(Some(questions.into()), Some(token));
            return Ok(Approval::Pending(pending));
        }
        (token, ask(question, request).await)
    };
    if answer == Some(false) {
        session.reject(call);
    }
    Ok(Approval::Settled((answer == Some(true)).then_some(token)))
}

pub async fn about_host(
    host: &str,
    port: u16,
    sent: Option<&str>,
    request: &Request,
) -> Option<bool> {
    let message = crate::sandboxed::prompt::about_host(host, port, sent);
    ask(question(message).ok()?, request).await
}

pub async fn about_paths(paths: &[String], reason: &str, request: &Request) -> Option<bool> {
    ask(question(crate::sandboxed::prompt::about_paths(paths, reason)).ok()?, request).await
}

fn can_ask(request: &Request) -> bool {
    let elicitation = request.client_capabilities().and_then(|client| client.elicitation);
    elicitation.is_some_and(|modes| modes.supports_form())
}

/// Whether a question can be put while a call goes on.
pub fn can_interrupt(request: &Request) -> bool {
    can_ask(request) && request.protocol_version().is_none_or(|version| version.has_initialize())
}

/// It has a required field, because some clients accept an empty form without showing it.
fn question(message: String) -> serde_json::Result<ElicitRequest> {
    let requested_schema = serde_json::from_value(json!({
        "type": "object",
        "properties": { "approve": { "type": "boolean", "title": "Approve" } },
        "required": ["approve"],
    }))?;
    let form = ElicitRequestParams::FormElicitationParams { meta: None, message, requested_schema };
    Ok(ElicitRequest::new(form))
}

async fn ask(question: ElicitRequest, request: &Request) -> Option<bool> {
    match request.peer.send_request(ServerRequest::ElicitRequest(question)).await {
        Ok(ClientResult::ElicitResult(result)) => read(result),
        _ => None,
    }
}

/// `None` where the person gave no answer, so the call may be asked about again.
fn read(result: ElicitResult) -> Option<bool> {
    match result.action {
        ElicitationAction::Accept => result.content?["approve"].as_bool(),
        ElicitationAction::Decline => Some(false),
        _ => None,
    }
}

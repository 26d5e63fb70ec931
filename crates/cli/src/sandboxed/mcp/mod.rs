//! `shellvet mcp`: a session's tools over the Model Context Protocol, on standard input and output.

mod approval;
mod describe;
mod progress;
mod results;
mod tools;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use shellvet_host::protocol::{Event, RunParams};
use shellvet_policy::Call;
use shellvet_runner::{Cancel, Client, Place, Session};
use tokio::sync::mpsc;

use self::approval::Approval;
use self::progress::Progress;
use self::tools::Action;
use crate::options::PolicyOptions;
use crate::sandboxed::runtime::{Interruptions, block_on};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: PolicyOptions,
}

type Request = RequestContext<RoleServer>;

struct Server {
    session: Session,
    tools: Vec<Tool>,
    instructions: String,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let setup = args.options.load()?;
    let tools = tools::list(setup.policy.config());
    let instructions = tools::instructions(&setup.context);
    block_on(async {
        let mut interruptions = Interruptions::catch()?;
        let session = Session::open(setup)?;
        session.set_approver(Some(&super::prompt::approver(false)));
        let server = Server { session: session.clone(), tools, instructions };
        let outcome = tokio::select! {
            outcome = serve(server) => outcome.map(|()| ExitCode::SUCCESS),
            status = interruptions.next() => Ok(status.into()),
        };
        session.close().await;
        outcome
    })
}

/// Commands share one shell. The file tools start from the workspace.
fn place(call: &Call) -> Place {
    Place { shell: call.command.as_ref().map(|_| "main".to_owned()), ..Place::default() }
}

async fn serve(server: Server) -> anyhow::Result<()> {
    server.session.warm().await?;
    match server.serve(rmcp::transport::io::stdio_pipes()).await {
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        running => Ok(running?.waiting().await.map(drop)?),
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("shellvet", env!("CARGO_PKG_VERSION")))
            .with_instructions(&self.instructions)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Request,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.clone()))
    }

    async fn call_tool(
        &self,
        mut params: CallToolRequestParams,
        request: Request,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = self.tools.iter().find(|tool| tool.name == params.name).ok_or_else(|| {
            ErrorData::invalid_params(format!("there is no tool {:?}", params.name), None)
        })?;
        let acting = async {
            let action = tools::read(tool, params.arguments.take().unwrap_or_default())?;
            self.act(action, &params, &request).await
        };
        // Dropping the work ends its command. A failure is a result, so that the model reads it.
        let outcome = request.ct.run_until_cancelled(acting).await.context("cancelled").flatten();
        Ok(outcome.unwrap_or_else(|error| results::failure(format!("{error:#}")).into()))
    }
}

impl Server {
    async fn act(
        &self,
        action: Action,
        params: &CallToolRequestParams,
        request: &Request,
    ) -> anyhow::Result<CallToolResponse> {
        let session = &self.session;
        let result = match action {
            Action::Run(call) => match approval::seek(session, &call, params, request).await? {
                Approval::Pending(question) => return Ok(question.into()),
                Approval::Settled(token) => self.execute(*call, token, request).await?,
            },
            Action::ListJobs => results::of_jobs(&session.jobs()),
            Action::JobOutput { job, wait, quiet } => {
                let [wait, quiet] = [wait, quiet].map(Duration::from_millis);
                results::of_job(&session.job_output(&job, wait, quiet).await?)
            }
            Action::StopJob { job } => results::of_job(&session.stop_job(&job).await?),
        };
        Ok(result.into())
    }

    async fn execute(
        &self,
        call: Call,
        approval: Option<String>,
        request: &Request,
    ) -> anyhow::Result<CallToolResult> {
        let mut progress = Progress::new(request);
        let params = RunParams {
            ask_hosts: approval::can_interrupt(request) && !call.run_in_background,
            ask_paths: approval::can_interrupt(request),
            stream: progress.is_wanted() && call.command.is_some(),
            shell: place(&call).shell,
            call,
            approval,
            ..RunParams::default()
        };
        let (sender, mut events) = mpsc::channel(16);
        let listening = async {
            loop {
                tokio::select! {
                    Some(event) = events.recv() => match event {
                        Event::Stdout { data } | Event::Stderr { data } => progress.add(&data),
                        Event::HostAsk { question, host, port, request: sent } => {
                            let answer = approval::about_host(&host, port, sent.as_deref(), request).await;
                            // The command may have ended meanwhile.
                            let _ = self.session.answer(question, answer);
                        }
                        Event::PathAsk { question, paths, reason } => {
                            let answer = approval::about_paths(&paths, &reason, request).await;
                            let _ = self.session.answer(question, answer);
                        }
                        _ => {}
                    },
                    () = progress.due() => progress.send().await,
                }
            }
        };
        tokio::select! {
            result = self.session.run(params, Client::new(sender, Cancel::default())) => {
                Ok(results::of_run(&result?))
            }
            never = listening => never,
        }
    }
}

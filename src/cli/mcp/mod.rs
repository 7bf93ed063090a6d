//! `mcp`: the commands' answers for an assistant, over the Model Context Protocol. Its sessions have no writer.

mod answer;
mod logs;
mod plan;
mod span;
mod tools;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use self::tools::{Call, Tools};
use crate::cli::prelude::*;
use crate::client::input::Event;

const INSTRUCTIONS: &str = "Diagnoses Nomad and Consul. Begin with check, or with why for the job, service or node that \
    paged. A status of unknown, and anything under not_checked or missing, means that it was not seen: do not call it \
    healthy. No tool changes a cluster. For a repair, call plan and give its command to a person.";

type Question = (Call, oneshot::Sender<Result<Value>>);

struct Server(mpsc::Sender<Question>);

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("nomadscope", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::declarations()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let call = Call::parse(&request.name, request.arguments.unwrap_or_default())
            .ok_or_else(|| ErrorData::invalid_params(format!("no tool is named {:?}", request.name), None))?;
        let answered = async {
            let (reply, answer) = oneshot::channel();
            self.0.send((call?, reply)).await.ok().context("the server is ending")?;
            answer.await?
        };
        let outcome = context.ct.run_until_cancelled(answered).await.context("cancelled").flatten();
        Ok(answer::result(outcome).into())
    }
}

/// `config` is the file that a flag named.
pub async fn run(config: Option<PathBuf>, settings: Settings) -> Result<()> {
    let settings = Settings { only_plans: true, ..settings };
    let session = Session::start(settings.clone(), &Depth::Verdicts)?;
    let tools = Tools { session, started: tokio::time::Instant::now(), settings, config };
    let (asker, questions) = mpsc::channel(1);
    let served = async {
        let service = Server(asker).serve(rmcp::transport::stdio()).await.context("no MCP client began a session")?;
        service.waiting().await?;
        Ok(())
    };
    tokio::select! {
        biased;
        ended = served => ended,
        () = answer_in_turn(tools, questions) => Ok(()),
        () = termination()? => Ok(()),
    }
}

/// A session reads for one question at a time.
async fn answer_in_turn(mut tools: Tools, mut questions: mpsc::Receiver<Question>) {
    while let Some((call, mut reply)) = questions.recv().await {
        tokio::select! {
            outcome = Box::pin(tools.answer(call)) => drop(reply.send(outcome)),
            () = reply.closed() => {}
        }
        // What was asked about would otherwise be read again and again.
        tools.session.sender.send(Event::AskedAbout(Interest::default())).await;
    }
    std::future::pending::<()>().await;
}

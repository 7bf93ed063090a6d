//! The tools, their arguments, and the command that answers each.

use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::logs::LogSearch;
use super::plan::PlannedCommand;
use super::span::Span;
use crate::cli::capacity::Losses;
use crate::cli::prelude::*;
use crate::cli::{capacity, changes, check, explain, targets, top, why};
use crate::report::capacity::CapacityReport;
use crate::report::top::TopReport;
use crate::report::{self, Status};

/// Clients give up on a call after a minute, so suspicions and agents' logs get less time than in the commands.
const PATIENCE: Duration = seconds(10);
const INCIDENTS_TOLD: usize = 5;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct About {
    /// A job, service, node, server, allocation id, finding id or ip:port. Without one, everything
    target: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Changes {
    /// A job, service, node, allocation id or region, with what it needs and reads. Without one, everything
    target: Option<String>,
    /// How far to look back, such as 2h. The default is 15m
    since: Option<Span>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Top {
    /// A job, service, node, allocation id or region. Without one, every region
    target: Option<String>,
    #[serde(default)]
    sort: top::Sort,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Explain {
    /// A rule's name or a finding's id. Without one, the list of rules
    target: Option<String>,
}

macro_rules! tools {
    ($($name:literal => $variant:ident($arguments:ty), $description:literal;)*) => {
        pub enum Call { $($variant($arguments)),* }

        impl Call {
            /// `None` if there is no such tool.
            pub fn parse(name: &str, arguments: JsonObject) -> Option<Result<Self>> {
                let call = match name {
                    $($name => serde_json::from_value(arguments.into()).map(Self::$variant),)*
                    _ => return None,
                };
                Some(call.map_err(Into::into))
            }
        }

        pub fn declarations() -> Vec<Tool> {
            let tools = [$(Tool::new($name, $description, JsonObject::new()).with_input_schema::<$arguments>()),*];
            tools.map(|tool| tool.with_annotations(ToolAnnotations::new().read_only(true))).into()
        }
    };
}

tools! {
    "check" => Check(About), "The status (ok, warning, critical or unknown), each incident, and what could not be checked";
    "why" => Why(About), "From a job, service or node to the cause of its trouble, with the evidence and what to do";
    "changes" => Changes(Changes), "What was changed, newest first: job versions, counts, variables, keys, intentions, nodes";
    "top" => Top(Top), "Allocations by the CPU (MHz) and memory (MB) that they use, the most first";
    "logs" => Logs(LogSearch), "The newest matching lines in the logs of tasks, ended allocations included";
    "capacity" => Capacity(Losses), "What is reserved, used and free, and what could not be placed without some nodes";
    "explain" => Explain(Explain), "What a rule or a finding means, why it happens and what to do";
    "plan" => Plan(PlannedCommand), "What an action would do, and the command with which a person confirms it. It sends nothing";
}

pub struct Tools {
    pub session: Session,
    pub started: Instant,
    pub settings: Settings,
    /// The config file, if a flag named it.
    pub config: Option<PathBuf>,
}

impl Tools {
    pub async fn answer(&mut self, call: Call) -> Result<Value> {
        let session = &mut self.session;
        // Once it has watched for that long, what is still suspected is reported as such.
        let settle = PATIENCE.saturating_sub(self.started.elapsed());
        match call {
            Call::Check(About { target: None }) => {
                let observation = check::observe(session, settle).await;
                Ok(report::json::summary(&observation, Status::of(&observation)))
            }
            Call::Check(About { target: Some(typed) }) => {
                Ok(targets::check_in(session, &[typed], settle, None).await?.summary())
            }
            Call::Why(About { target }) => answer_why(session, target).await,
            Call::Changes(Changes { target, since }) => {
                let since = since.map_or(seconds(900), |span| span.0);
                let mut list = changes::list(session, target.as_ref(), since, |report, _| report.json()).await?;
                list["changes"].as_array_mut().into_iter().for_each(|oldest_first| oldest_first.reverse());
                Ok(list)
            }
            Call::Top(Top { target, sort }) => {
                top::measure(session, target.as_ref(), sort, |report: &TopReport| report.json()).await
            }
            Call::Logs(search) => search.run(session, self.settings.quoting).await,
            Call::Capacity(losses) => {
                let is_narrowed =
                    self.settings.clusters.iter().flat_map(|each| &each.nomad).any(|own| own.namespace.is_some());
                let wider =
                    is_narrowed.then(|| Session::start(self.settings.clone().in_all_namespaces(), &Depth::Verdicts));
                capacity::assess(wider.transpose()?.as_mut().unwrap_or(session), &losses, |report| {
                    CapacityReport::json(report)
                })
                .await
            }
            Call::Explain(Explain { target }) => {
                let text = explain::explanation(target.as_deref(), async || Ok(session.first_read().await)).await?;
                Ok(json!({"text": text}))
            }
            Call::Plan(command) => command.plan(self.settings.clone(), self.config.as_deref()).await,
        }
    }
}

async fn answer_why(session: &mut Session, target: Option<String>) -> Result<Value> {
    if let Some(typed) = target {
        let (observation, (site, object)) = why::observe_target(session, &typed, Duration::ZERO, PATIENCE).await?;
        let answer = Answer::about(&observation, &site, &object).context("that finding has just cleared")?;
        return Ok(report::why::json(&answer, &observation));
    }
    let observation = why::observe_incidents(session, Duration::ZERO, PATIENCE).await?;
    let (answers, health) = why::incidents(&observation);
    Ok(json!({
        "health": health.word(),
        "incidents": answers.iter().take(INCIDENTS_TOLD).map(|each| report::why::json(each, &observation)).collect::<Value>(),
        "incidents_left_out": answers.len().saturating_sub(INCIDENTS_TOLD),
        "missing": observation.not_checked.iter().map(|each| observation.describe(each)).collect::<Value>(),
    }))
}

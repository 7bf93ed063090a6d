//! Launches a run of a parameterized job.

use std::cmp::Reverse;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::actions::ops::prelude::*;
use crate::client::api::nomad::Region;

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

/// Nomad's own limit.
const LARGEST_PAYLOAD: u64 = 16 << 10;
const RUNS_SEARCHED: usize = 20;

#[derive(Clone, Debug)]
pub struct Dispatch {
    job: Key,
    meta: BTreeMap<String, String>,
    payload: Vec<u8>,
    /// Nomad launches no second run for it, should a proxy repeat the request.
    idempotency_token: Text,
}

impl Dispatch {
    fn new(job: Key, meta: BTreeMap<String, String>, payload: Vec<u8>) -> Self {
        Self { job, meta, payload, idempotency_token: format!("{:016x}", fastrand::u64(..)).into() }
    }
}

#[async_trait]
impl Action for Dispatch {
    fn permission(&self) -> Permission<'_> {
        Permission::Namespace(&self.job, &["dispatch-job"])
    }

    fn input(&self) -> Option<Input> {
        Some(Input::Line("With which meta? KEY=VALUE, with spaces between several; enter alone gives none".into()))
    }

    fn with_answer(&self, answer: &str) -> Result<Arc<dyn Action>> {
        Ok(Arc::new(Self { meta: pairs(answer.split_whitespace())?, ..self.clone() }))
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let (site, region, job) = (&intent.site, runner.region(&intent.site)?, &self.job);
        let stored = region.raw(&ObjectRef::job(job)).await?;
        require!(
            stored["ParameterizedJob"].is_object() && stored["Dispatched"] != true,
            "{job} is not a parameterized job"
        );
        require!(stored["Stop"] != true, "{job} is stopped");
        validate(self, &stored["ParameterizedJob"])?;
        let mut body = json!({"JobID": job.name, "Meta": self.meta});
        if !self.payload.is_empty() {
            body["Payload"] = BASE64_STANDARD.encode(&self.payload).into();
        }
        let draft = PlannedStep::new(
            site,
            format!("dispatch {job}"),
            &job.name,
            "One new run is launched. No other is touched.".into(),
        );
        let mut request = writes::on_job(site, job, "dispatch", body);
        request.query.push(("idempotency_token", self.idempotency_token.clone()));
        let draft = draft.sending(request).resting_on(&stored["JobModifyIndex"]);
        Ok(draft.verified_by((region, self.clone()), |(region, self), reply| async move {
            let run = match reply["DispatchedJobID"].as_str() {
                Some(name) => {
                    region.job(&Key::new(&self.job.namespace, name)).await?.rows.pop().map(|spec| spec.job.key)
                }
                None => find_run(&region, &self).await?,
            };
            let state = run.as_ref().map_or("no run of it shows".into(), |run| {
                format!("{run} was launched; this did not wait for its end")
            });
            Ok(Progress::when(run.is_some(), state))
        }))
    }
}

fn pairs<'a>(typed: impl Iterator<Item = &'a str>) -> Result<BTreeMap<String, String>> {
    let mut meta = BTreeMap::new();
    for pair in typed {
        let (key, value) = pair
            .split_once('=')
            .filter(|(key, _)| !key.is_empty())
            .ok_or_else(|| Refusal::invalid(pair, "KEY=VALUE"))?;
        require!(meta.insert(key.to_owned(), value.to_owned()).is_none(), "the meta key {key:?} is given twice");
    }
    Ok(meta)
}

/// Holds the arguments to the job's `parameterized` block, as Nomad would.
fn validate(Dispatch { job, meta, payload, .. }: &Dispatch, block: &Value) -> Result<()> {
    let keys = |field: &str| -> Vec<Text> {
        block[field].as_array().into_iter().flatten().filter_map(Value::as_str).map(Text::new).collect()
    };
    let (required, allowed) = (keys("MetaRequired"), [keys("MetaRequired"), keys("MetaOptional")].concat());
    if let Some(key) = meta.keys().find(|key| !allowed.contains(&Text::new(key))) {
        let choice =
            if allowed.is_empty() { "it takes none".into() } else { format!("it takes {}", listed(&allowed, 12)) };
        return Err(Refusal(format!("{job} has no meta key {key:?}; {choice}")));
    }
    let missing: Vec<_> = required.iter().filter(|key| !meta.contains_key(&***key)).collect();
    require!(missing.is_empty(), "{job} requires the meta {}", listed(missing, 12));
    require!(
        block["Payload"] != "required" || !payload.is_empty(),
        "{job} requires a payload; `act dispatch` takes one with --payload FILE"
    );
    require!(block["Payload"] != "forbidden" || payload.is_empty(), "{job} takes no payload");
    Ok(())
}

/// For a request whose reply was lost.
async fn find_run(region: &Region, action: &Dispatch) -> Result<Option<Key>> {
    let mut runs = region.runs_of(&action.job).await?;
    runs.sort_by_key(|run| Reverse(run.create_index));
    for run in runs.into_iter().take(RUNS_SEARCHED) {
        if region.raw(&ObjectRef::job(&run.key)).await?["DispatchIdempotencyToken"] == *action.idempotency_token {
            return Ok(Some(run.key));
        }
    }
    Ok(None)
}

fn offers(menu: &mut Menu) {
    let spec = menu.active_job().filter(|job| job.is_parent).and_then(|job| menu.site.workload.current_spec(&job.key));
    if let Some(spec) = spec.filter(|spec| spec.schedule.as_ref().is_none_or(|each| each.crons.is_empty())) {
        menu.add("dispatch a run", Dispatch::new(spec.job.key.clone(), BTreeMap::new(), Vec::new()));
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Launch a run of a parameterized job
    Dispatch {
        job: String,
        /// Repeat it for each key
        #[arg(long, value_name = "KEY=VALUE")]
        meta: Vec<String>,
        /// A file of up to 16 KiB
        #[arg(long, value_name = "FILE")]
        payload: Option<PathBuf>,
    },
}

fn read_payload(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(LARGEST_PAYLOAD + 1).read_to_end(&mut bytes));
    read.map_err(|error| Refusal(format!("{}: {error}", path.display())))?;
    require!(bytes.len() as u64 <= LARGEST_PAYLOAD, "{} is past Nomad's limit of 16 KiB for a payload", path.display());
    Ok(bytes)
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let Self::Dispatch { job, meta, payload } = self;
        let (meta, payload) = (
            pairs(meta.iter().map(String::as_str))?,
            payload.as_deref().map(read_payload).transpose()?.unwrap_or_default(),
        );
        find.job(&job, |job| Dispatch::new(job, meta, payload))
    }
}

//! Goes back to an earlier version of a job.

use crate::actions::jobs::require_accepted;
use crate::actions::ops::prelude::*;

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

const FIELDS_SHOWN: usize = 12;

#[derive(Clone, Debug)]
pub struct Revert {
    pub job: Key,
    pub version: u64,
    pub with_old_counts: bool,
    /// `version` is only the answer that is proposed.
    pub asks: bool,
}

#[async_trait]
impl Action for Revert {
    fn permission(&self) -> Permission<'_> {
        Permission::Namespace(&self.job, &["submit-job", "revert-job"])
    }

    fn remedy(&self) -> Option<Remedy> {
        Some(Remedy::Revert)
    }

    fn input(&self) -> Option<Input> {
        let question = "To which version? Enter alone takes the last stable one, or else the one before";
        self.asks.then(|| Input::Line(question.into()))
    }

    fn with_answer(&self, answer: &str) -> Result<Arc<dyn Action>> {
        let typed = || answer.parse().map_err(|_| Refusal::invalid(answer, "a version number"));
        Ok(Arc::new(Self { version: if answer.is_empty() { self.version } else { typed()? }, ..self.clone() }))
    }

    fn followed(&self) -> Option<ObjectRef> {
        Some(ObjectRef::job(&self.job))
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let site = &intent.site;
        let (job, version) = (&self.job, self.version);
        let region = runner.region(site)?;
        let spec = current_spec(&region, job).await?;
        let (mut earlier, history) = region.job_history(job).await?;
        earlier.retain(|each| each.version != spec.version);
        let kept = if earlier.is_empty() { "none".into() } else { listed(earlier.iter().map(|each| each.version), 10) };
        let old = earlier.into_iter().find(|each| each.version == version).zip(history.job(version).cloned());
        let (mut old, mut stored) =
            old.ok_or_else(|| Refusal(format!("{job} has no earlier version {version}; Nomad keeps {kept}")))?;
        require_accepted(&region, &history, &old).await?;
        let kept_counts = if self.with_old_counts { Vec::new() } else { keep_counts(&spec, &mut old, &mut stored) };
        let diff =
            history.summary_between(spec.version, version, self.with_old_counts, FIELDS_SHOWN).unwrap_or_default();
        require!(
            diff.total > 0 || kept_counts.is_empty(),
            "version {version} of {job} differs only in its counts, which a revert keeps as they are; scale the job, or add --old-counts"
        );
        let mut impact = format!("The version of {} is rolled out by the job's own update rules.", old.job.submitted);
        let request = if kept_counts.is_empty() {
            writes::revert(site, &spec, version)
        } else {
            // Nomad's own revert would bring the old counts back.
            runner.require_in_nomad(site, Permission::Namespace(job, &["submit-job", "register-job"])).await?;
            impact = format!("{impact} Today's counts stay: {}.", listed(&kept_counts, 6));
            let submission = region.submission(job, version).await?;
            writes::register(site, &spec, stored, submission.as_ref(), format!("version {version} with today's counts"))
        };
        let inverse = ["revert".into(), job_argument(job), spec.version.to_string()];
        let mut draft = PlannedStep::new(
            site,
            format!("revert {job} from version {} to {version}", spec.version),
            &job.name,
            impact,
        )
        .sending(request)
        .undone_by(inverse.into_iter().chain(self.with_old_counts.then(|| "--old-counts".into())));
        let rest = diff
            .total
            .checked_sub(diff.fields.len() as u64)
            .filter(|rest| *rest > 0)
            .map(|rest| format!("and {rest} more"));
        draft.step.diff = diff
            .fields
            .iter()
            .map(|each| format!("{}: {}", each.field, each.how))
            .chain(rest)
            .map(Text::from)
            .collect();
        if !old.job.is_parent {
            draft = draft.making(Change::Deploy(deploy(&history, old, spec.version.saturating_add(1))));
        }
        Ok(draft.verified_by((region, job.clone(), spec.version), |(region, job, before), _| async move {
            let current = current_spec(&region, &job).await?.version;
            Ok(Progress::when(
                current > before,
                format!("the job is at version {current}; this did not wait for its rollout"),
            ))
        }))
    }
}

/// Gives both forms of the old version the counts of the current one, and names those that differed.
fn keep_counts(current: &Spec, old: &mut Spec, stored: &mut Value) -> Vec<String> {
    let mut kept = Vec::new();
    for (group, stored) in old.groups.iter_mut().zip(stored["TaskGroups"].as_array_mut().into_iter().flatten()) {
        if let Some((today, fields)) =
            current.group(&group.name).filter(|today| today.count != group.count).zip(stored.as_object_mut())
        {
            kept.push(format!("{} of {} (it had {})", today.count, group.name, group.count));
            group.count = today.count;
            fields.insert("Count".into(), today.count.into());
        }
    }
    kept
}

fn offers(menu: &mut Menu) {
    if let Some(job) = menu.job() {
        let workload = &menu.site.workload;
        let before = workload.current_spec(&job).map_or(0, |spec| spec.version.saturating_sub(1));
        let version = workload.last_stable_version(&job).unwrap_or(before);
        menu.add("revert to an earlier version", Revert { job, version, with_old_counts: false, asks: true });
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Go back to an earlier version of a job
    Revert {
        job: String,
        #[arg(value_name = "VERSION")]
        to: u64,
        /// Bring back that version's counts too, in place of today's
        #[arg(long)]
        old_counts: bool,
    },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let Self::Revert { job, to, old_counts } = self;
        find.job(&job, |job| Revert { job, version: to, with_old_counts: old_counts, asks: false })
    }
}

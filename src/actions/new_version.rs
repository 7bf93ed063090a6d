//! The plan of a changed specification, which `set` and `edit` share.

use super::jobs::{current_spec, job_argument};
use super::planned_step::{PlannedStep, Progress};
use crate::actions::prelude::*;
use crate::client::api::nomad::spec_of;
use crate::client::api::writes;
use crate::diagnosis::placement::prediction::{Change, Deploy};

const FIELDS_SHOWN: usize = 40;

/// As Nomad stores it, and as the console models it, from one read.
pub async fn read_for_change(region: &Region, job: &Key) -> Result<(Value, Spec)> {
    let stored = region.raw(&ObjectRef::job(job)).await?;
    let spec = spec_of(&stored)?;
    require!(!spec.job.stopped, "{job} is stopped; start it first");
    if let Some(parent) = spec.job.parent_key() {
        return Err(Refusal(format!("{job} is a run of {parent}; change that job")));
    }
    Ok((stored, spec))
}

pub fn groups_mut(job: &mut Value) -> impl Iterator<Item = &mut Value> {
    job.get_mut("TaskGroups").and_then(Value::as_array_mut).into_iter().flatten().filter(|group| group.is_object())
}

pub async fn plan_new_version(
    runner: &ActionRunner,
    site: &SiteId,
    current: &Spec,
    title: String,
    job: Value,
    submission: Option<&Value>,
) -> Result<PlannedStep> {
    let (region, key, version) = (runner.region(site)?, &current.job.key, current.version.saturating_add(1));
    let planned = region.plan(key, &job).await?;
    require!(!planned.changes.is_empty(), "Nomad sees no difference from version {} of {key}", current.version);
    let mut spec = Spec { version, stable: false, ..spec_of(&job)? };
    spec.job = Job { kind: spec.job.kind, is_parent: spec.job.is_parent, ..current.job.clone() };

    let verdicts = planned.updates.iter().map(|(group, updates)| (group, updates.summary()));
    let verdicts =
        listed(verdicts.filter(|(_, what)| !what.is_empty()).map(|(group, what)| format!("{group}: {what}")), 8);
    let verdict = match () {
        () if spec.job.is_parent => "Runs that are launched from now on get it".into(),
        () if verdicts.is_empty() => "Nomad's scheduler would touch no allocation".into(),
        () if planned.shortfalls.is_empty() => {
            format!("Nomad's scheduler begins with {verdicts}, and all of that fits")
        }
        () => format!("Nomad's scheduler begins with {verdicts}"),
    };
    let again = if spec.job.kind.is_batch() && !spec.job.is_parent { " A batch job does its work again." } else { "" };
    let impact = format!("{verdict}.{again} The next run of the job from your repository will undo this.");
    let shortfalls = planned.shortfalls.iter().map(|each| format!("Nomad's scheduler cannot place it all: {each}"));
    let warnings = planned.warnings.clone().non_empty().map(|text| format!("Nomad says: {text}"));

    let request =
        writes::register(site, current, job, submission, format!("version {} with these changes", current.version));
    let mut draft = PlannedStep::new(site, title, &key.name, impact)
        .sending(request)
        .warning(shortfalls.chain(warnings))
        .undone_by(["revert".into(), job_argument(key), current.version.to_string()]);
    let rest =
        planned.changes.len().checked_sub(FIELDS_SHOWN).filter(|rest| *rest > 0).map(|rest| format!("and {rest} more"));
    let lines = planned.changes.iter().take(FIELDS_SHOWN).map(|each| format!("{}: {}", each.field, each.how));
    draft.step.diff = lines.chain(rest).map(Text::from).collect();
    draft.aftermath.carry_back.clone_from(&draft.step.diff);
    if !spec.job.is_parent {
        let versions: BTreeSet<u64> =
            region.job_allocations(key).await?.rows.iter().filter_map(|each| each.job_version).collect();
        let kept = planned.updates.iter().filter(|(_, updates)| !updates.replaces_any());
        let in_place = kept.flat_map(|(group, _)| versions.iter().map(|from| (group.clone(), *from))).collect();
        draft = draft.making(Change::Deploy(Deploy { spec: Arc::new(spec), version, in_place }));
    }
    Ok(draft.verified_by((region, key.clone()), move |(region, job), _| async move {
        let now = current_spec(&region, &job).await?.version;
        Ok(Progress::when(now >= version, format!("the job is at version {now}; this did not wait for its rollout")))
    }))
}

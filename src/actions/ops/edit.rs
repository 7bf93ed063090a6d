//! Changes a job in the user's editor.

use crate::actions::job_document::{EditedJob, JobDocument};
use crate::actions::kept_edit::KeptEdit;
use crate::actions::new_version::{plan_new_version, read_for_change};
use crate::actions::ops::prelude::*;
use crate::actions::outcome::Outcome;

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

const NEEDS: &[&str] = &["submit-job", "register-job"];

#[derive(Clone, Debug)]
pub struct Edit {
    pub job: Key,
    /// From an edit that was planned and not sent. One that failed is opened again in any case.
    pub resumes: bool,
}

#[async_trait]
impl Action for Edit {
    fn permission(&self) -> Permission<'_> {
        Permission::Namespace(&self.job, NEEDS)
    }

    fn input(&self) -> Option<Input> {
        Some(Input::Editor)
    }

    async fn edited(&self, runner: &ActionRunner, site: &SiteId) -> Result<Arc<dyn Action>> {
        let (region, job) = (runner.region(site)?, &self.job);
        let (stored, current) = read_for_change(&region, job).await?;
        let document = JobDocument::of(&region, stored, &current).await?;
        let kept = KeptEdit::of(&runner.edit_directory, site, job);
        require!(!self.resumes || kept.exists(), "no edit of {job} is kept");
        let of_file = |error: io::Error| Refusal(format!("{}: {error}", kept.path.display()));
        let resumes = self.resumes || kept.has_failed();
        let start = if resumes { kept.merged_with(&document.text).map_err(of_file)? } else { document.text.clone() };
        let text = runner.edit(document.file_name(), &start).await?;
        let text = if document.text.contains('\r') { text } else { text.replace("\r\n", "\n") };
        if text.trim().is_empty() || text.trim_end() == document.text.trim_end() {
            resumes.then(|| kept.remove());
            return Err(Refusal("the file was left unchanged or empty, so there is nothing to send".into()));
        }
        kept.keep(&document.text, &text).map_err(of_file)?;
        let edited = document.parse(&region, &text).await.map_err(|why| failed(&kept, &why))?;
        let diff = document.diff_to(&text, &edited.job);
        let (index, caveat) = (current.job.spec_index, document.caveat);
        Ok(Arc::new(Edited { job: job.clone(), index, content: Withheld(edited), diff, caveat, kept }))
    }

    async fn plan(&self, _: &ActionRunner, _: &Intent) -> Result<PlannedStep> {
        Err(Refusal("it has yet to be edited".into()))
    }
}

fn failed(kept: &KeptEdit, why: &Refusal) -> Refusal {
    let again = if kept.mark_failed().is_ok() { "Editing the job again" } else { "--resume" };
    Refusal(format!(
        "{}. Your edit is kept in {}. {again} opens it, and emptying it drops it",
        why.0.trim_end_matches('.'),
        kept.path.display()
    ))
}

#[derive(Debug)]
struct Edited {
    job: Key,
    /// The job's modify index when the editor was opened.
    index: u64,
    content: Withheld<EditedJob>,
    diff: Vec<Text>,
    caveat: Option<String>,
    kept: KeptEdit,
}

impl Edited {
    async fn draft(&self, runner: &ActionRunner, site: &SiteId) -> Result<PlannedStep> {
        let (job, EditedJob { job: edited, submission }) = (&self.job, &self.content.0);
        let (_, current) = read_for_change(&runner.region(site)?, job).await?;
        require!(
            current.job.spec_index == self.index,
            "{job} has changed since you opened it, and is at version {}",
            current.version
        );
        plan_new_version(runner, site, &current, format!("edit {job}"), edited.clone(), submission.as_ref()).await
    }
}

#[async_trait]
impl Action for Edited {
    fn permission(&self) -> Permission<'_> {
        Permission::Namespace(&self.job, NEEDS)
    }

    fn followed(&self) -> Option<ObjectRef> {
        Some(ObjectRef::job(&self.job))
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let mut draft = self.draft(runner, &intent.site).await.map_err(|why| failed(&self.kept, &why))?;
        let kept = "Until it is sent, your edit is kept for `act edit --resume` and for the menu.";
        draft.step.impact =
            [&draft.step.impact, self.caveat.as_deref().unwrap_or_default(), kept].join(" ").replace("  ", " ");
        // Nomad's diff names the fields whose values the masked lines hide.
        let has_secrets = draft.step.diff.iter().any(|line| line.ends_with(": changed"));
        if !self.diff.is_empty() {
            let named = draft.step.diff.iter().filter(|_| has_secrets).map(|line| format!("# {line}").into());
            draft.aftermath.carry_back = self.diff.iter().cloned().chain(named).collect();
        }
        Ok(draft)
    }

    fn concluded(&self, outcome: Outcome) {
        if outcome.succeeded() {
            self.kept.remove();
        } else if let Err(error) = self.kept.mark_failed() {
            tracing::warn!("{}: {error}", self.kept.path.display());
        }
    }
}

fn offers(menu: &mut Menu) {
    let Some(job) = menu.changeable_job() else { return };
    let kept = KeptEdit::of(&menu.runner.edit_directory, &menu.site.id, &job);
    if kept.exists() {
        menu.add("go on with the edit that was not sent", Edit { job: job.clone(), resumes: true });
    }
    if !kept.has_failed() {
        menu.add("edit the job", Edit { job, resumes: false });
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Change a job in $VISUAL or $EDITOR, as it was written or else as JSON
    Edit {
        job: String,
        /// Go on from the last edit that was planned and not sent
        #[arg(long)]
        resume: bool,
    },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let Self::Edit { job, resume } = self;
        find.job(&job, |job| Edit { job, resumes: resume })
    }
}

//! A job as a text to edit, and the way back from that text to a job.

use hcl_edit::structure::Body;
use serde_json::json;
use similar::TextDiff;

use super::new_version::groups_mut;
use crate::actions::prelude::*;
use crate::client::api::hcl_secrets;
use crate::client::api::job_secrets::JobSecrets;
use crate::client::api::nomad::{BOOKKEEPING, spec_of};

const VARIABLES_FOLLOW: &str = "# ---- Below: the variables that it was submitted with, as in a -var-file ----";

pub struct JobDocument {
    pub text: String,
    /// What `text` parses to, if it is HCL.
    parsed: Option<Value>,
    /// Why it is JSON although Nomad has kept HCL.
    pub caveat: Option<String>,
    stored: Value,
    job: Key,
}

pub struct EditedJob {
    pub job: Value,
    pub submission: Option<Value>,
}

fn split(text: &str) -> (&str, &str) {
    text.split_once(VARIABLES_FOLLOW).unwrap_or((text, ""))
}

/// The `-var` flags and the files as one file. A flag wins, as it does in the CLI.
fn variables_of(submission: &Value) -> String {
    let file = submission["Variables"].as_str().unwrap_or_default();
    let flags = || submission["VariableFlags"].as_object().into_iter().flatten();
    let mut text = file.parse::<Body>().map_or(file.to_owned(), |mut body| {
        flags().for_each(|(name, _)| drop(body.remove_attribute(name)));
        body.to_string()
    });
    for (name, value) in flags() {
        let literal = match value.as_str().unwrap_or_default() {
            collection if collection.starts_with(['[', '{']) => collection.to_owned(),
            _ => value.to_string().replace("${", "$${").replace("%{", "%%{"),
        };
        text = format!("{}\n{name} = {literal}", text.trim_end());
    }
    text.trim().to_owned()
}

impl JobDocument {
    /// As it was written, if Nomad has kept that and agrees that it is the job that runs. Otherwise as JSON.
    pub async fn of(region: &Region, stored: Value, current: &Spec) -> Result<Self> {
        let mut fields = stored.as_object().cloned().unwrap_or_default();
        fields.retain(|name, _| !BOOKKEEPING.contains(&name.as_str()));
        let (text, job) = (format!("{:#}\n", Value::from(fields)), current.job.key.clone());
        let as_json = Self { text, parsed: None, caveat: None, stored, job };
        let submission = region.submission(&as_json.job, current.version).await?.unwrap_or_default();
        let Some(source) =
            submission["Source"].as_str().filter(|source| !source.is_empty() && submission["Format"] != "json")
        else {
            return Ok(as_json);
        };
        let variables = variables_of(&submission);
        let caveat = match region.parse_job(&as_json.job, source, &variables).await {
            Ok(parsed) => {
                let text = if variables.is_empty() {
                    source.into()
                } else {
                    format!("{}\n\n{VARIABLES_FOLLOW}\n{variables}\n", source.trim_end())
                };
                let unedited = as_json.as_it_runs(parsed.clone(), &parsed);
                match region.plan(&as_json.job, &unedited).await {
                    Ok(plan) if plan.changes.is_empty() => return Ok(Self { text, parsed: Some(parsed), ..as_json }),
                    Ok(plan) => {
                        format!("differs from what runs, in {}", listed(plan.changes.iter().map(|each| &each.field), 3))
                    }
                    Err(failure) if failure.kind == FailureKind::Rejected => "is not accepted as it is".into(),
                    Err(failure) => return Err(failure.into()),
                }
            }
            Err(failure) if failure.kind == FailureKind::Rejected => {
                "needs files or variables that it has not kept".into()
            }
            Err(failure) => return Err(failure.into()),
        };
        Ok(Self {
            caveat: Some(format!("It was edited as JSON, since the HCL that Nomad has kept {caveat}.")),
            ..as_json
        })
    }

    pub fn file_name(&self) -> &'static str {
        if self.parsed.is_some() { "job.nomad.hcl" } else { "job.json" }
    }

    /// Where the edit leaves them alone, gives a parsed job the place and the counts that the job has today.
    fn as_it_runs(&self, mut edited: Value, written: &Value) -> Value {
        let count = |job: &Value, name: &Value| {
            job["TaskGroups"]
                .as_array()?
                .iter()
                .find(|group| group["Name"] == *name)
                .map(|group| group["Count"].clone())
        };
        for group in groups_mut(&mut edited) {
            let is_untouched = count(written, &group["Name"]).is_some_and(|before| before == group["Count"]);
            if let Some(today) = count(&self.stored, &group["Name"]).filter(|_| is_untouched) {
                group["Count"] = today;
            }
        }
        for field in ["Region", "Namespace"] {
            if let Some(place) = edited.get_mut(field).filter(|place| **place == written[field]) {
                place.clone_from(&self.stored[field]);
            }
        }
        edited
    }

    pub async fn parse(&self, region: &Region, text: &str) -> Result<EditedJob> {
        let edited = if let Some(written) = &self.parsed {
            let (source, variables) = split(text);
            let parsed = region.parse_job(&self.job, source, variables).await;
            let parsed = parsed.map_err(|failure| Refusal(JobSecrets::of(&self.stored).masked(&failure.message)))?;
            let submission = json!({"Source": source, "Format": "hcl2", "Variables": variables.trim_start()});
            EditedJob { job: self.as_it_runs(parsed, written), submission: Some(submission) }
        } else {
            let job =
                serde_json::from_str(text).map_err(|error| Refusal(format!("the JSON does not parse: {error}")))?;
            EditedJob { job, submission: None }
        };
        let moved = ["ID", "Namespace", "Region"].into_iter().find(|field| edited.job[field] != self.stored[field]);
        if let Some(field) = moved {
            return Err(Refusal(format!("with another {field} it would be another job")));
        }
        require!(!spec_of(&edited.job)?.job.stopped, "an edit does not stop a job; `act stop` does");
        Ok(edited)
    }

    /// The lines of a unified diff of the HCL, masked. Empty for JSON, or if only masked values differ.
    pub fn diff_to(&self, text: &str, edited: &Value) -> Vec<Text> {
        let mut secrets = JobSecrets::of(&self.stored);
        secrets.extend(&JobSecrets::of(edited));
        let masked = |text: &str| hcl_secrets::mask(text, &secrets).filter(|_| self.parsed.is_some());
        let Some((old, new)) = masked(&self.text).zip(masked(text)) else { return Vec::new() };
        let diff = TextDiff::configure().timeout(seconds(1)).diff_lines(&old, &new);
        diff.unified_diff().context_radius(2).missing_newline_hint(false).to_string().lines().map(Text::new).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_replace_what_the_files_say_and_stay_literal() {
        let flags = json!({"tag": "a\"${b}", "zones": "[\"x\"]"});
        let text = variables_of(&json!({"Variables": "tag = \"old\"\nsize = 3\n", "VariableFlags": flags}));
        assert_eq!(text, "size = 3\ntag = \"a\\\"$${b}\"\nzones = [\"x\"]");
    }
}

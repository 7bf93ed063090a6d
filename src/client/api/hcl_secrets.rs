//! Masks in a job's HCL what `secrets` masks in its JSON. A line that is in doubt is masked.

use std::sync::LazyLock;

use regex::Regex;

use super::job_secrets::JobSecrets;
use super::secrets::{is_secret, shown};
use crate::cluster::{MASK, is_secret_name, is_shown_in_documents};

static STRING_OR_COMMENT: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|(?:#|//).*"#).ok());

/// The JSON's name for a block or an attribute. Variables and locals may feed any of them.
fn json_name(word: &str) -> String {
    match word {
        "env" | "variable" | "variables" | "locals" | "dynamic" | "data" | "args" | "header" | "headers"
        | "options" | "source" => "Env",
        "config" => "Config",
        "meta" => "Meta",
        other => other,
    }
    .to_owned()
}

pub fn mask(source: &str, secrets: &JobSecrets) -> String {
    let Some(pattern) = STRING_OR_COMMENT.as_ref() else { return MASK.into() };
    // The names that lead to each open bracket, and the end of an open heredoc with whether it is secret.
    let (mut open, mut heredoc): (Vec<Vec<String>>, Option<(String, bool)>) = (Vec::new(), None);
    let mut lines: Vec<String> = Vec::new();
    for line in source.lines() {
        let indent = &line[..line.len() - line.trim_start().len()];
        if let Some((_, is_hidden)) = &heredoc {
            lines.extend((!is_hidden).then(|| shown("", line, false, secrets)));
            heredoc.take_if(|(end, _)| line.trim() == end);
            continue;
        }
        // Blanks of the same length, so that positions in it are positions in the line.
        let code = pattern.replace_all(line, |found: &regex::Captures| " ".repeat(found[0].len()));
        let assigned = code.find('=').or_else(|| code.find(':'));
        let keys = &code[..code.rfind('=').unwrap_or(code.len())];
        let quoted_key = assigned.map(|at| line[..at].trim()).filter(|key| key.starts_with('"'));
        // A variable's label is the name of its value.
        let label = line.trim_start().strip_prefix("variable ").and_then(|rest| rest.split_whitespace().next());
        let words = keys
            .split(|each: char| !each.is_alphanumeric() && each != '_')
            .filter(|word| !word.is_empty())
            .chain(quoted_key)
            .chain(label);
        let names: Vec<String> = words.map(json_name).collect();
        let path: Vec<String> = open.iter().flatten().chain(&names).cloned().collect();
        let has_several = code.matches('=').count() > 1;
        let is_hidden = is_secret(&path)
            || (has_several && names.iter().any(|name| name == "Config" || is_secret(std::slice::from_ref(name))));
        let comment = pattern.find_iter(line).find(|found| !found.as_str().starts_with('"'));
        let only_opens = code.trim_end().ends_with('{')
            && (assigned.is_none() || line.trim_end().trim_end_matches('{').trim_end().ends_with('='));
        let only_brackets = line.chars().all(|each| each.is_whitespace() || "{}[](),".contains(each));
        let name = path.iter().find(|name| is_secret_name(name)).map_or("", String::as_str);
        let end = comment.map_or(line.len(), |found| found.start());
        let is_plain =
            assigned.and_then(|at| line.get(at + 1..end)).is_some_and(|value| is_shown_in_documents(name, value));
        // A comment may hold a setting that was switched off.
        let uncommented = match comment.filter(|found| is_hidden || found.as_str().contains(['=', ':'])) {
            Some(found) => format!("{}# {MASK}", &line[..found.start()]),
            None => line.to_owned(),
        };
        lines.push(match assigned {
            _ if !is_hidden || only_brackets || only_opens || is_plain => shown("", &uncommented, false, secrets),
            Some(at) if open.last().is_none_or(|names| !names.is_empty()) => {
                format!("{}= {MASK}{}", &line[..at], if code.trim_end().ends_with('[') { " [" } else { "" })
            }
            _ => format!("{indent}{MASK}"),
        });
        heredoc = code.split_once("<<").map(|(_, end)| (end.trim().trim_start_matches('-').to_owned(), is_hidden));
        let mut names = Some(names);
        for sign in code.chars() {
            match sign {
                '{' | '[' | '(' => open.push(names.take().unwrap_or_default()),
                '}' | ']' | ')' => names = open.pop().filter(|_| names.is_none()).or(names),
                _ => {}
            }
        }
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_place_for_a_secret_is_masked_and_the_shape_stays() {
        let source = r#"variable "pin" {
  default = 9001
}
job "shop" {
  # Owned by the shop team
  # old = "9002"
  meta {
    team      = "shop"
    "api-token" = "9003"
  }
  task "main" {
    config {
      image = "shop:1.2" # pinned
      args = [
        "--login=9004",
      ]
      auth { username = "9005" }
    }
    env = { A = "${format("9006")}" }
    env {
      B = "b9007"
      WORKERS = 4
    }
    template {
      data = <<-EOT
        } 9008
      EOT
      destination = "local/env"
      env = true
    }
    config { image = "a" args = ["9009"] }
    resources { cpu = 100 }
  }
}"#;
        let masked = mask(source, &JobSecrets::default());
        assert!(!masked.contains("900"), "{masked}");
        for kept in [
            "# Owned by",
            r#"team      = "shop""#,
            r#"image = "shop:1.2""#,
            "B = •••",
            "WORKERS = 4",
            "env = true",
            "local/env",
            "cpu = 100",
            "    env {",
        ] {
            assert!(masked.contains(kept), "{kept} in {masked}");
        }
    }
}

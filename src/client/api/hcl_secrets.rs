//! Masks in a job's HCL what `secrets` masks in its JSON, and leaves its layout as it was written.

use std::ops::Range;

use hcl_edit::Span;
use hcl_edit::expr::Expression;
use hcl_edit::structure::{Body, Structure};

use super::job_secrets::JobSecrets;
use super::secrets::{is_secret, shown};
use crate::client::api::prelude::*;

/// The parser gives no positions for comments. Only keys and labels stand beside them, once the values are taken out.
static LABEL_OR_COMMENT: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|((?:#|//).*|/\*(?s:.*?)\*/)"#).ok());

/// Where a value stands in the source, and the keys that lead to it.
type Value = (Range<usize>, Vec<String>);

/// With the JSON's name for a block or an attribute. Variables and locals may feed any of them.
fn below(path: &[String], key: &str) -> Vec<String> {
    let name = match key {
        "env" | "variable" | "variables" | "locals" | "dynamic" | "data" | "args" | "header" | "headers"
        | "options" | "source" => "Env",
        "config" => "Config",
        "meta" => "Meta",
        other => other,
    };
    [path, &[name.to_owned()]].concat()
}

fn values_of_body(body: &Body, path: &[String]) -> Vec<Value> {
    let values = |structure: &Structure| match structure {
        Structure::Attribute(attribute) => values_of(&attribute.value, below(path, &attribute.key)),
        Structure::Block(block) => {
            // A variable's label is the name of its value.
            let label = block.labels.iter().filter(|_| block.has_ident("variable"));
            values_of_body(&block.body, &label.fold(below(path, &block.ident), |path, label| below(&path, label)))
        }
    };
    body.iter().flat_map(values).collect()
}

fn values_of(expression: &Expression, path: Vec<String>) -> Vec<Value> {
    match expression {
        Expression::Array(items) => items.iter().flat_map(|item| values_of(item, path.clone())).collect(),
        Expression::Object(fields) => fields
            .iter()
            .flat_map(|(key, value)| {
                let name = key.as_ident().map(hcl_edit::Ident::as_str).or_else(|| key.as_expr()?.as_str());
                values_of(value.expr(), below(&path, name.unwrap_or("secret")))
            })
            .collect(),
        other => other.span().map(|span| (span, path)).into_iter().collect(),
    }
}

/// `None` if it is not HCL 2.
pub fn mask(source: &str, secrets: &JobSecrets) -> Option<String> {
    let (body, pattern) = (hcl_edit::parser::parse_body(source).ok()?, LABEL_OR_COMMENT.as_ref()?);
    // A comment may hold a setting that was switched off, or the old value of the secret beside it.
    let between_values = |text: &str, is_beside_secret: bool| {
        let comment = |found: &regex::Captures| match found.get(1).map(|comment| comment.as_str()) {
            Some(comment) if is_beside_secret || comment.contains(['=', ':']) => format!("# {MASK}"),
            _ => shown("", &found[0], false, secrets),
        };
        pattern.replace_all(text, comment).into_owned()
    };
    let (mut masked, mut end, mut was_hidden) = (String::new(), 0, false);
    for (span, path) in values_of_body(&body, &[]) {
        let (name, is_hidden) = (path.iter().find(|name| is_secret_name(name)), is_secret(&path));
        masked += &between_values(source.get(end..span.start)?, was_hidden || is_hidden);
        masked += &shown(name.map_or("", String::as_str), source.get(span.clone())?, is_hidden, secrets);
        (end, was_hidden) = (span.end, is_hidden);
    }
    Some(masked + &between_values(source.get(end..)?, was_hidden))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_place_for_a_secret_is_masked_and_the_shape_stays() {
        let source = r#"variable "pin" {
  default = 9001
}
id = "a"
job "shop" {
  # Owned by the shop team
  type = "service"
  # old = "9002"
  meta = {
    team      = "shop"
    "api-token" = "9003"
  }
  task "main" {
    config {
      image = "shop:1.2"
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
    config = { image = "a", args = ["c9009"] } /* was
      9010 */
    resources { cpu = 100 }
  }
}"#;
        let masked = mask(source, &JobSecrets::default()).unwrap();
        assert_eq!(mask(&format!("a = {}", "[".repeat(100_000)), &JobSecrets::default()), None);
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

//! Plans and their outcomes, for a terminal and for scripts.

use serde_json::{Value, json};

use crate::actions::{Report, inverse_command};
use crate::guard::{Plan, Step};

pub fn text(plan: &Plan) -> String {
    let lines = plan.steps.iter().flat_map(Step::details).map(|(label, text)| format!("{label:<10}{text}"));
    lines.collect::<Vec<_>>().join("\n")
}

pub fn json(plan: &Plan, reports: &[Report]) -> Value {
    let step = |step: &Step| {
        json!({
            "action": step.title,
            "cluster": step.site.cluster,
            "provider": step.site.provider,
            "region": step.site.name,
            "namespace": step.namespace,
            "requests": step.operations.iter().map(ToString::to_string).collect::<Vec<_>>(),
            "impact": step.impact,
            "warnings": step.warnings,
        })
    };
    let result = |report: &Report| json!({"action": report.title, "outcome": report.outcome.word(), "detail": report.detail, "undo": inverse_command(&report.intent.site, &report.inverse)});
    let placed = |part: super::capacity::Part| -> Value {
        let of_step = |step: &Step| -> Vec<Value> {
            step.placement.iter().flat_map(part).map(|each| super::capacity::stranded(&step.site, each)).collect()
        };
        plan.steps.iter().flat_map(of_step).collect()
    };
    let impact = plan.steps.iter().flat_map(|step| std::iter::once(&step.impact).chain(&step.warnings));
    json!({
        "target": plan.target(),
        "steps": plan.steps.iter().map(step).collect::<Vec<_>>(),
        "impact": impact.map(String::as_str).collect::<Vec<_>>().join(" "),
        "stranded": placed(|answer| &answer.stranded),
        "unknown": placed(|answer| &answer.unknown),
        "results": reports.iter().map(result).collect::<Vec<_>>(),
    })
}

//! Plans and their outcomes, for a terminal and for scripts.

use serde_json::{Value, json};

use crate::actions::{Report, inverse_command};
use crate::client::guard::{Plan, Step};

pub fn text(plan: &Plan) -> String {
    let lines = plan.steps.iter().flat_map(Step::details).map(|(label, text)| format!("{label:<10}{text}"));
    let mut parts = vec![lines.collect::<Vec<_>>().join("\n")];
    for (_, prediction) in plan.predictions() {
        parts.extend(super::prediction::table(prediction));
        parts.extend(prediction.placement.summary());
    }
    parts.join("\n\n")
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
            "changes": step.diff,
            "impact": step.impact,
            "warnings": step.warnings,
        })
    };
    let result = |report: &Report| {
        json!({"action": report.title, "outcome": report.outcome.word(), "detail": report.detail,
        "undo": inverse_command(&report.intent.site, &report.inverse), "carry_back": report.aftermath.carry_back,
        "output": report.aftermath.output})
    };
    let placed = |part: super::capacity::Part| -> Value {
        let all = plan
            .predictions()
            .flat_map(|(site, prediction)| part(&prediction.placement).iter().map(move |each| (site, each)));
        all.map(|(site, each)| super::capacity::stranded(site, each)).collect()
    };
    let impact = plan.steps.iter().flat_map(|step| std::iter::once(&step.impact).chain(&step.warnings));
    let impact = impact.cloned().chain(plan.predictions().filter_map(|(_, each)| each.placement.summary()));
    json!({
        "target": plan.target(),
        "steps": plan.steps.iter().map(step).collect::<Vec<_>>(),
        "impact": impact.collect::<Vec<_>>().join(" "),
        "groups": super::prediction::groups(plan.predictions()),
        "refused": plan.refusal(),
        "instead": plan.safe_way().map(|repair| repair.command()),
        "stranded": placed(|answer| &answer.stranded),
        "unknown": placed(|answer| &answer.unknown),
        "results": reports.iter().map(result).collect::<Vec<_>>(),
    })
}

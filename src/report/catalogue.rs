//! The rules' prose, for `explain` and for `docs/rules.md`.

use crate::cluster::brief;
use crate::diagnosis::rule::Rule;
use crate::diagnosis::rules::RULES;

const WIDTH: usize = 100;

fn grace(rule: &Rule) -> String {
    if rule.grace.is_zero() { "at once".into() } else { format!("after {}", brief(rule.grace)) }
}

fn sections(rule: &Rule) -> [(&'static str, &'static str); 3] {
    [("Why it happens", rule.why), ("What to do", rule.advice), ("No alarm for", rule.quiet)]
}

pub fn index() -> String {
    let lines: Vec<_> = RULES.iter().map(|rule| format!("{:<26}{}", rule.id, rule.meaning)).collect();
    format!("{}\n\n`nomadscope explain RULE` says why one happens and what to do.", lines.join("\n"))
}

pub fn entry(rule: &Rule) -> String {
    let indented = |text| textwrap::indent(&textwrap::fill(text, WIDTH - 2), "  ");
    let sections = sections(rule).map(|(title, text)| format!("{title}\n{}", indented(text)));
    format!("{} (confirmed {})\n{}\n\n{}", rule.id, grace(rule), indented(rule.meaning), sections.join("\n\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rules_page_is_current() {
        let row = |rule: &&Rule| format!("| [`{0}`](#{0}) | {1} | {2} |", rule.id, rule.meaning, grace(rule));
        let section = |rule: &&Rule| {
            let paragraphs = sections(rule).map(|(title, text)| textwrap::fill(&format!("**{title}.** {text}"), 120));
            format!("## {}\n\n{}\n\n{}\n", rule.id, rule.meaning, paragraphs.join("\n\n"))
        };
        let table: Vec<_> = RULES.iter().map(row).collect();
        let sections: Vec<_> = RULES.iter().map(section).collect();
        let generated = format!(
            "| Rule | Holds when | Confirmed |\n|---|---|---|\n{}\n\n{}",
            table.join("\n"),
            sections.join("\n")
        );
        crate::testing::assert_generated("docs/rules.md", &generated);
    }
}

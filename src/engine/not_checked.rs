//! NOT CHECKED: every rule that could not be judged somewhere, grouped by the reason.

use std::collections::BTreeMap;

use super::follow_ups::Agenda;
use super::tracker::Tracker;
use crate::analysis::rule::Rule;
use crate::model::{Gap, Source, Text, Time};
use crate::state::{Blind, Cluster, Site};

pub fn collect(clusters: &[Cluster], agenda: &Agenda, tracker: &Tracker, now: Time) -> Vec<Gap> {
    let mut gaps = Vec::new();
    for cluster in clusters {
        for (provider, entry) in &cluster.entries {
            if cluster.sites_of(*provider).next().is_none() {
                let reason = entry
                    .failure
                    .as_ref()
                    .map_or_else(|| format!("connecting to {provider}").into(), |failure| failure.message.clone());
                let rules = Rule::of(*provider).map(|rule| rule.name).collect();
                gaps.push(Gap { cluster: cluster.name.clone(), site: None, rules, reason });
            }
        }
        for site in cluster.sites.values() {
            let mut own: Vec<_> = of_site(site, agenda, tracker, now).into_iter().collect();
            own.sort_by_key(|(_, rules)| std::cmp::Reverse(rules.len()));
            let gap =
                |(reason, rules)| Gap { cluster: cluster.name.clone(), site: Some(site.id.clone()), rules, reason };
            gaps.extend(own.into_iter().map(gap));
        }
    }
    gaps
}

fn of_site(site: &Site, agenda: &Agenda, tracker: &Tracker, now: Time) -> BTreeMap<Text, Vec<&'static str>> {
    let mut gaps: BTreeMap<Text, Vec<&'static str>> = BTreeMap::new();
    let mut add = |reason: Text, rule: &'static str| {
        let rules = gaps.entry(reason).or_default();
        if !rules.contains(&rule) {
            rules.push(rule);
        }
    };
    for rule in Rule::of(site.id.provider) {
        let whole = || {
            if rule.needs.iter().any(|source| matches!(source, Source::Services | Source::Allocations)) {
                site.whole_view.clone()
            } else {
                Ok(())
            }
        };
        if tracker.is_switched_off(rule) {
            add("switched off in the config file".into(), rule.name);
        } else if let Err(why) = site.sees(rule.needs, now).and_then(|()| whole()) {
            add(why.to_string().into(), rule.name);
        }
    }
    for (reason, rule) in agenda.unknowns(&site.id) {
        add(reason.clone(), rule);
    }
    for (rule, _, want, _) in tracker.awaited_proofs().filter(|(_, own, _, _)| **own == site.id) {
        if let Blind::Failed(failure) = site.why_unread(want) {
            add(format!("a suspicion could not be confirmed: {failure}").into(), rule);
        }
    }
    for rules in gaps.values_mut() {
        rules.sort_unstable();
    }
    gaps
}

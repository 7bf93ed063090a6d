//! NOT CHECKED: every rule that could not be judged somewhere, grouped by the reason.

use super::follow_ups::FollowUps;
use super::tracker::Tracker;
use crate::engine::prelude::*;

pub fn collect(clusters: &[Cluster], follow_ups: &FollowUps, tracker: &Tracker, now: Time) -> Vec<NotChecked> {
    let mut not_checked = Vec::new();
    for cluster in clusters {
        for (provider, entry) in &cluster.entry_points {
            if cluster.sites_of(*provider).next().is_none() {
                let reason = entry
                    .failure
                    .as_ref()
                    .map_or_else(|| format!("connecting to {provider}").into(), |failure| failure.message.clone());
                let rules = rules::of(*provider).map(|rule| rule.id).collect();
                not_checked.push(NotChecked {
                    cluster: cluster.name.clone(),
                    site: None,
                    rules,
                    reason,
                    blind_spot: None,
                });
            }
        }
        for site in cluster.sites.values() {
            let mut own: Vec<_> = of_site(site, follow_ups, tracker, now).into_iter().collect();
            own.sort_by_key(|(_, rules)| std::cmp::Reverse(rules.len()));
            let unchecked = |(reason, rules)| NotChecked {
                cluster: cluster.name.clone(),
                site: Some(site.id.clone()),
                rules,
                reason,
                blind_spot: None,
            };
            not_checked.extend(blind_spots(site, follow_ups));
            not_checked.extend(own.into_iter().map(unchecked));
        }
    }
    not_checked
}

/// One for each reason, but only one for all that are starting, since each of those waits for something else.
fn blind_spots<'a>(site: &'a Site, follow_ups: &'a FollowUps) -> impl Iterator<Item = NotChecked> + 'a {
    let mut alike: BTreeMap<_, BTreeMap<&Key, (&Text, RuleId)>> = BTreeMap::new();
    for (job, (kind, reason, rule)) in follow_ups.blind_spots(&site.id) {
        alike
            .entry((*kind, Some(reason).filter(|_| *kind != BlindSpot::Starting)))
            .or_default()
            .insert(job, (reason, *rule));
    }
    alike.into_iter().filter_map(|((kind, _), jobs)| {
        let (names, (_, (reason, _))) = (listed(jobs.keys(), 4), jobs.first_key_value()?);
        let reason = match kind {
            BlindSpot::Starting => format!("nothing of {names} serves yet: {reason}"),
            BlindSpot::Unreadable | BlindSpot::BeingRead => format!("the health of {names} is not known: {reason}"),
        };
        Some(NotChecked {
            cluster: site.id.cluster.clone(),
            site: Some(site.id.clone()),
            rules: jobs.values().map(|(_, rule)| *rule).collect::<BTreeSet<_>>().into_iter().collect(),
            reason: reason.into(),
            blind_spot: Some(kind),
        })
    })
}

fn of_site(site: &Site, follow_ups: &FollowUps, tracker: &Tracker, now: Time) -> BTreeMap<Text, Vec<RuleId>> {
    let mut not_checked: BTreeMap<Text, Vec<RuleId>> = BTreeMap::new();
    let mut add = |reason: Text, rule: RuleId| {
        let rules = not_checked.entry(reason).or_default();
        if !rules.contains(&rule) {
            rules.push(rule);
        }
    };
    for rule in rules::of(site.id.provider) {
        let whole = || {
            if rule.needs.iter().any(|source| matches!(source, Source::Services | Source::Allocations)) {
                site.visibility.clone()
            } else {
                Ok(())
            }
        };
        if tracker.is_switched_off(rule) {
            add("switched off in the config file".into(), rule.id);
        } else if let Err(why) = site.require_current(rule.needs, now).and_then(|()| whole()) {
            add(why.to_string().into(), rule.id);
        }
    }
    let mut names: BTreeMap<(&Text, RuleId), BTreeSet<&Text>> = BTreeMap::new();
    for (reason, rule, name) in follow_ups.unknowns(&site.id) {
        names.entry((reason, *rule)).or_default().extend(name);
    }
    for ((reason, rule), names) in names {
        add(if names.is_empty() { reason.clone() } else { format!("{reason}: {}", listed(names, 4)).into() }, rule);
    }
    for (rule, _, query, _) in tracker.awaited_second_reads().filter(|(_, own, _, _)| **own == site.id) {
        if let Unreadable::Failed(failure) = site.why_unread(query) {
            add(format!("a suspected finding could not be confirmed: {failure}").into(), rule);
        }
    }
    for rules in not_checked.values_mut() {
        rules.sort_unstable();
    }
    not_checked
}

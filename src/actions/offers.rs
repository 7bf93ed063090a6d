//! What can be done about a finding or to the selected objects, the recommended action first.

use super::intent::Intent;
use super::menu::{Menu, Offer};
use super::ops::DEFINITIONS;
use super::recheck::regions_behind;
use crate::actions::ops::save_snapshot::SaveSnapshot;
use crate::actions::prelude::*;
use crate::diagnosis::observation::Observation;
use crate::diagnosis::rules;
use crate::diagnosis::why::{Answer, causes};

const MOST_CHECKED: usize = 10;

impl ActionRunner {
    /// The repairs of a finding, gentlest first.
    pub fn repairs(&self, observation: &Observation, finding: &Arc<Finding>) -> Vec<Offer> {
        let (Some((cluster, site)), Some(rule)) = (observation.site(&finding.site), rules::named(&finding.rule)) else {
            return Vec::new();
        };
        let object = &finding.signal.subject;
        let runs_it = |region: &&Site| {
            object.allocation_id().and_then(|id| region.workload.allocations.get(id)).is_some_and(|each| each.is_live())
        };
        let owner =
            regions_behind(cluster, finding).iter().filter_map(|region| cluster.sites.get(region)).find(runs_it);

        let mut offers = Vec::new();
        let can_help = !finding.signal.needs_job_change && !finding.replacement_would_fail();
        for remedy in rule.repairs.iter().filter(|_| can_help) {
            let site = if *remedy == Remedy::RemoveRegistration { offers.is_empty().then_some(site) } else { owner };
            let Some(site) = site else { continue };
            let mut menu = Menu { runner: self, site, object, is_only_selection: false, offers };
            for definition in DEFINITIONS {
                (definition.repairs)(&mut menu, *remedy);
            }
            offers = menu.offers;
        }
        for offer in &mut offers {
            offer.is_recommended = true;
        }
        for intent in offers.iter_mut().flat_map(|offer| &mut offer.intents) {
            intent.repairs = Some(Arc::clone(finding));
        }
        offers
    }

    /// What applies to every one of the targets. For a region, a server or nothing at all, the snapshots follow.
    pub fn offers(&self, targets: &[(SiteId, ObjectRef)]) -> Vec<Offer> {
        let observation = self.latest();
        let mut each = targets.iter().map(|(site, object)| match object {
            ObjectRef::Finding(id) => self.offers_for_finding(&observation, id),
            // These are pages of an allocation's files, and not the allocation.
            ObjectRef::Directory(..) | ObjectRef::File(..) => Vec::new(),
            _ if targets.len() == 1 => self.offers_for_selection(&observation, site, object),
            _ => self.offers_for(&observation, site, object, false),
        });
        let mut offers = each.next().unwrap_or_default();
        for mut others in each {
            offers.retain_mut(|offer| {
                let same = others.iter_mut().find(|other| other.label == offer.label);
                offer.object = counted(targets.len(), "marked row").into();
                same.map(|other| offer.intents.append(&mut other.intents)).is_some()
            });
        }
        let is_control_plane = |(_, object): &(SiteId, ObjectRef)| {
            let finding = if let ObjectRef::Finding(id) = object { observation.finding(id) } else { None };
            matches!(finding.map_or(object, |each| &each.signal.subject), ObjectRef::Site | ObjectRef::Server(_))
        };
        if !targets.iter().all(is_control_plane) {
            return offers;
        }
        let save = |site: &Site| {
            Intent::new(
                &site.id,
                SaveSnapshot { path: self.snapshot_path(&site.id), stale: site.raft.leader.is_none() },
            )
        };
        let own = targets.first().and_then(|(site, _)| observation.site(site)).map(|(_, site)| vec![save(site)]);
        offers.extend(own.map(|intents| Offer {
            label: "save a snapshot of this region".into(),
            object: intents.first().map(|only| observation.label(&only.site).into()).unwrap_or_default(),
            intents,
            is_recommended: false,
        }));
        let reachable = observation
            .sites()
            .filter(|(_, site)| site.require_current(&[Source::Leadership], observation.now).is_ok());
        offers.push(Offer {
            label: "save a snapshot of every region that answers".into(),
            object: Text::default(),
            intents: reachable.map(|(_, site)| save(site)).collect(),
            is_recommended: false,
        });
        offers
    }

    /// The repair of its trouble, and then all that fits it.
    fn offers_for_selection(&self, observation: &Observation, site: &SiteId, object: &ObjectRef) -> Vec<Offer> {
        let is_workload =
            matches!(object, ObjectRef::Job(_) | ObjectRef::Group(..) | ObjectRef::Node(_) | ObjectRef::Service(_));
        let answer = is_workload.then(|| Answer::about(observation, site, object)).flatten();
        let trouble = answer.and_then(|answer| answer.chain.findings.first().cloned());
        let mut first = trouble.map(|finding| self.offers_for_finding(observation, &finding.id)).unwrap_or_default();
        first.retain(|offer| offer.is_recommended);
        let mut others = self.offers_for(observation, site, object, true);
        others.retain(|offer| {
            !first.iter().any(|advised| (&advised.label, &advised.object) == (&offer.label, &offer.object))
        });
        [first, others].concat()
    }

    /// Its own repairs; or else its incident's, and then the actions on its subject, with those that its rule suggests first.
    fn offers_for_finding(&self, observation: &Observation, id: &Text) -> Vec<Offer> {
        let Some((finding, incident)) = observation.finding(id).zip(observation.incident_of(id)) else {
            return Vec::new();
        };
        let mut first = self.repairs(observation, finding);
        if !first.is_empty() {
            return first;
        }
        first = causes(observation, finding)
            .map(|cause| self.repairs(observation, cause))
            .find(|repairs| !repairs.is_empty())
            .unwrap_or_default();
        if first.is_empty() {
            first.extend(incident.repair().map(|repair| Offer::of_repair(observation, &repair)));
        }
        let suggestions = rules::named(&finding.rule)
            .filter(|_| !finding.replacement_would_fail())
            .map_or(&[][..], |rule| rule.suggestions);
        let mut others = self.offers_for(observation, &finding.site, &finding.signal.subject, false);
        let is_same = |a: &Offer, b: &Offer| {
            a.remedy().map_or(a.label == b.label, |remedy| b.remedy() == Some(remedy) && a.object == b.object)
        };
        others.retain(|offer| !first.iter().any(|advised| is_same(advised, offer)));
        // Where the cause was looked for, undoing a release is either the advice or beside the point.
        let undoes_release =
            |remedy| matches!(remedy, Remedy::Revert | Remedy::FailDeployment) && finding.investigation.is_some();
        others.sort_by_key(|offer| {
            (
                offer.remedy().is_some_and(undoes_release),
                !offer.remedy().is_some_and(|remedy| suggestions.contains(&remedy)),
            )
        });
        [first, others].concat()
    }

    fn offers_for(
        &self,
        observation: &Observation,
        site: &SiteId,
        object: &ObjectRef,
        is_only_selection: bool,
    ) -> Vec<Offer> {
        let Some((_, site)) = observation.site(site) else { return Vec::new() };
        let mut menu = Menu { runner: self, site, object, is_only_selection, offers: Vec::new() };
        for definition in DEFINITIONS {
            (definition.offers)(&mut menu);
        }
        menu.offers
    }

    /// The offers that one with `Input::Choice` stands for.
    pub async fn choices(&self, offer: &Offer) -> Result<Vec<Offer>> {
        let [intent] = &offer.intents[..] else { return Err(Refusal("this takes one row, not several".into())) };
        let choice = |(label, action): (String, _)| Offer {
            label: label.into(),
            object: offer.object.clone(),
            intents: vec![Intent { action, ..intent.clone() }],
            is_recommended: false,
        };
        Ok(intent.action.choices(self, &intent.site).await?.into_iter().map(choice).collect())
    }

    /// Why an offer cannot be taken, as far as that can be told before its question is answered.
    pub async fn check_possible(&self, offer: &Offer) -> Result<()> {
        if offer.input().is_none() {
            // Opening a menu must not read a whole job once for each of its allocations.
            let are_many = offer.intents.first().is_some_and(|first| first.action.most_steps() > MOST_CHECKED);
            return self
                .draft_all(
                    &mut offer.intents.iter().take(if are_many { 1 } else { usize::MAX }).cloned().collect::<Vec<_>>(),
                )
                .await
                .map(drop);
        }
        for intent in &offer.intents {
            self.allows(intent).await?;
        }
        Ok(())
    }
}

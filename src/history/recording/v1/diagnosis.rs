//! The stored form of what a finding says.

use serde::{Deserialize, Serialize};

use super::convert::{Stores, stored_enum, stored_struct};
use super::objects::Key;
use crate::cluster::{self, Text};

stored_enum! {
    #[derive(Default)]
    #[serde(rename_all = "lowercase")]
    Severity for cluster::Severity { #[default] Info, Warning, Critical }
}

stored_struct! {
    #[derive(Default)]
    #[serde(default)]
    Subject for cluster::SubjectNames {
        namespace: Option<Text>, job: Option<Text>, group: Option<Text>, allocation: Option<Text>, node: Option<Text>,
        node_name: Option<Text>, server: Option<Text>, service: Option<Text>, service_id: Option<Text>,
        file: Option<Text>,
    }
}

/// Without the related objects, which the rule names again while the finding holds.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Diagnosis {
    subject: Subject,
    owner: Option<Key>,
    severity: Severity,
    summary: Text,
    evidence: Vec<Text>,
    impact: Text,
    next: Text,
    command: Text,
}

impl Stores<cluster::Signal> for Diagnosis {
    fn store(diagnosis: cluster::Signal) -> Self {
        let cluster::Signal { names, owner, severity, summary, evidence, impact, next, command, .. } = diagnosis;
        let (subject, owner, severity) = Stores::store((names, owner, severity));
        let [summary, impact, next, command] = [summary, impact, next, command].map(Text::from);
        Self {
            subject,
            owner,
            severity,
            summary,
            evidence: evidence.into_iter().map(Text::from).collect(),
            impact,
            next,
            command,
        }
    }

    fn load(self) -> cluster::Signal {
        let Self { subject, owner, severity, summary, evidence, impact, next, command } = self;
        let [summary, impact, next, command] = [summary, impact, next, command].map(|text| text.to_string());
        let evidence = evidence.iter().map(Text::to_string).collect();
        // Findings that stay until they are acknowledged are about a server or a site. Others are stored with their subject.
        let object = subject.server.clone().map_or(cluster::ObjectRef::Site, cluster::ObjectRef::Server);
        let (names, owner, severity) = (subject, owner, severity).load();
        cluster::Signal {
            subject: object,
            names,
            owner,
            severity,
            summary,
            evidence,
            impact,
            next,
            command,
            ..cluster::Signal::default()
        }
    }
}

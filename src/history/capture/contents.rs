//! What a capture holds, for whoever is about to hand it on.

use std::fmt;

use super::{Capture, CapturedApi};
use crate::history::prelude::*;

#[derive(Default)]
pub struct Contents {
    length: Duration,
    answers: usize,
    entry_points: Vec<String>,
    /// Each kind with what tells its members apart.
    objects: BTreeMap<Kind, BTreeSet<String>>,
    denied: BTreeSet<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    JobHistory,
    Allocation,
    TaskLog,
    RenderedFile,
    Agent,
    AgentLog,
    PastAgentLog,
}

impl Kind {
    fn of(question: &Question) -> Option<Self> {
        let path = &question.path;
        Some(match question.endpoint() {
            Endpoint::TaskLog => Self::TaskLog,
            Endpoint::AgentLog => Self::AgentLog,
            Endpoint::PastAgentLog => Self::PastAgentLog,
            Endpoint::File => Self::RenderedFile,
            _ if path.starts_with("/v1/job/") && path.ends_with("/versions") => Self::JobHistory,
            _ if path.starts_with("/v1/allocation/") => Self::Allocation,
            _ if path.ends_with("/metrics") => Self::Agent,
            _ => return None,
        })
    }

    fn counted(self, count: usize) -> String {
        match self {
            Self::JobHistory => format!("the versions of {}", counted(count, "job")),
            Self::Allocation => format!("{} in full", counted(count, "allocation")),
            Self::TaskLog => format!("the ends of {}", counted(count, "task log")),
            Self::RenderedFile => counted(count, "rendered file"),
            Self::Agent => format!("the settings and metrics of {}", counted(count, "agent")),
            Self::AgentLog => format!("samples of {}", counted(count, "agent log")),
            Self::PastAgentLog => counted(count, "earlier agent log"),
        }
    }
}

impl Contents {
    pub fn of(capture: &Capture) -> Self {
        let entry_point =
            |api: &CapturedApi| Some(format!("{} at {}", api.connection.provider, api.connection.addresses.first()?));
        let entry_points = capture.apis.iter().filter_map(entry_point).collect();
        let mut contents = Self { length: capture.length, entry_points, ..Self::default() };
        for (api, (question, answers)) in
            capture.apis.iter().flat_map(|api| api.answers.by_question.iter().map(move |each| (api, each)))
        {
            contents.answers += answers.len();
            let mut replies = answers.iter().filter_map(|answer| answer.outcome.as_ref().ok());
            if replies.clone().any(|reply| reply.status == 403) && !replies.clone().any(|reply| reply.status == 200) {
                let endpoint = question.path.split('/').nth(2).unwrap_or_default();
                contents.denied.insert(format!("{} /v1/{endpoint}", api.connection.provider));
            }
            if let Some(kind) = Kind::of(question).filter(|_| replies.any(|reply| reply.status == 200)) {
                contents.objects.entry(kind).or_default().insert(format!("{} {question:?}", api.cluster));
            }
        }
        contents
    }

    pub fn lines(&self) -> Vec<String> {
        let span = brief(self.length);
        let lists = format!("{} over {span} from {}", counted(self.answers, "answer"), listed(&self.entry_points, 6));
        let objects = self.objects.iter().map(|(kind, all)| kind.counted(all.len()));
        let denied = (!self.denied.is_empty())
            .then(|| format!("not what the token was denied, under {}", listed(&self.denied, 12)));
        std::iter::once(lists).chain(objects).chain(denied).collect()
    }
}

impl fmt::Display for Contents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines().iter().try_for_each(|line| writeln!(f, "  - {line}"))
    }
}

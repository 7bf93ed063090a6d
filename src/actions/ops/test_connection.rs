//! Tries one TCP connection from inside a task, with the task's own network and resolver.

use super::exec::request;
use super::prelude::*;
use crate::actions::intent::Kind;
use crate::actions::outcome::Outcome;

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

const NO_TOOL: i64 = 72;
/// Of `timeout`.
const TIMED_OUT: i64 = 124;
/// The host and the port are arguments, and never part of this text. Only some kinds of `nc` have `-z`.
const SCRIPT: &str = concat!(
    r#"has() { command -v "$1" >/dev/null; }; "#,
    r#"if has bash && has timeout; then timeout 4 bash -c ': <>"/dev/tcp/$0/$1"' "$1" "$2"; "#,
    r#"elif ! has nc; then exit 72; "#,
    r#"elif nc -h 2>&1 | grep -q -- -z; then nc -vz -w 4 "$1" "$2"; "#,
    r#"else nc -w 4 "$1" "$2" -e true; fi"#
);

#[derive(Clone, Debug)]
pub struct TestConnection {
    job: Key,
    id: Text,
    /// By default its first main task that runs.
    task: Option<Text>,
    address: Text,
}

fn host_and_port(address: &str) -> Option<(&str, &str)> {
    let (host, port) = address.trim().rsplit_once(':')?;
    let host = host.trim_matches(['[', ']']);
    let is_name =
        !host.starts_with('-') && host.chars().all(|sign| sign.is_ascii_alphanumeric() || "._:-".contains(sign));
    (is_name
        && !host.is_empty()
        && port.bytes().all(|byte| byte.is_ascii_digit())
        && port.parse::<u16>().is_ok_and(|port| port > 0))
    .then_some((host, port))
}

#[async_trait]
impl Action for TestConnection {
    fn permission(&self) -> Permission<'_> {
        Permission::Namespace(&self.job, &["alloc-exec"])
    }

    fn kind(&self) -> Kind {
        Kind::Command
    }

    fn input(&self) -> Option<Input> {
        Some(Input::Line("To which HOST:PORT?".into()))
    }

    fn with_answer(&self, answer: &str) -> Result<Arc<dyn Action>> {
        Ok(Arc::new(Self { address: answer.into(), ..self.clone() }))
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let (site, address) = (&intent.site, self.address.trim());
        let (host, port) = host_and_port(address).ok_or_else(|| Refusal::invalid(address, "a HOST:PORT"))?;
        let allocation = read_running(&runner.region(site)?, &self.id).await?;
        let observation = runner.latest();
        let group = observation.site(site).and_then(|(_, region)| region.workload.group_of(&allocation));
        let running = starts(&allocation, self.task.as_ref());
        let task = running
            .iter()
            .map(|(task, _)| task)
            .min_by_key(|task| group.is_some_and(|group| !group.is_main_task(task)));
        let task = task.ok_or_else(|| Refusal(format!("no such task of {} is running", allocation.name)))?;
        let title = title(&format!("test a connection to {address} from the task {task} of"), &allocation);
        let impact = "It opens one TCP connection and sends nothing. It needs /bin/sh in the task, with bash or nc.";
        let write = request(site, &allocation, task, &["/bin/sh", "-c", SCRIPT, "test", host, port], false);
        Ok(PlannedStep::new(site, title, self.id.short(), impact.into()).sending(write))
    }

    /// What the task printed is not shown, since its shell may print anything.
    fn read_exit(&self, status: i64, output: &str) -> (Outcome, String) {
        let address = self.address.trim();
        let is_name = host_and_port(address).is_some_and(|(host, _)| host.parse::<std::net::IpAddr>().is_err());
        let result = match (status, ErrorClass::of(output)) {
            (0, _) => "accepts connections",
            (NO_TOOL, _) => return (Outcome::Failed, "the task has neither bash nor nc to test with".into()),
            (TIMED_OUT, _) | (_, ErrorClass::TimedOut) if is_name => {
                "does not answer, or its DNS server does not; try its address"
            }
            (TIMED_OUT, _) | (_, ErrorClass::TimedOut) => "does not answer, as when a firewall drops packets",
            (_, ErrorClass::NameNotResolved) => "cannot be looked up: its name is not resolved",
            (_, ErrorClass::Refused) => "refuses connections: nothing listens there, or a firewall rejects them",
            (_, ErrorClass::NoRoute) => "has no route",
            _ => return (Outcome::Unknown, format!("the test ended with exit status {status}, for no known reason")),
        };
        (Outcome::Done, format!("from inside the task, {address} {result}"))
    }
}

fn offers(menu: &mut Menu) {
    if let Some(allocation) = menu.allocation().filter(|_| menu.is_only_selection) {
        let (job, id) = (allocation.job.clone(), allocation.id.clone());
        menu.add("test a connection from inside", TestConnection { job, id, task: None, address: Text::default() });
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Try a TCP connection from inside an allocation's task
    TestConnection {
        allocation: String,
        #[arg(value_name = "HOST:PORT")]
        destination: String,
        #[arg(long)]
        task: Option<String>,
    },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let Self::TestConnection { allocation, destination, task } = self;
        find.allocations(&[allocation], |allocation| TestConnection {
            job: allocation.job.clone(),
            id: allocation.id.clone(),
            task: task.as_deref().map(Text::new),
            address: Text::new(&destination),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_out_is_put_down_to_the_path_only_if_no_name_was_looked_up() {
        for (address, blames_firewall) in [("10.0.0.1:80", true), ("[::1]:80", true), ("db.example:80", false)] {
            let test = TestConnection { job: Key::default(), id: Text::default(), task: None, address: address.into() };
            assert_eq!(test.read_exit(1, "nc: timed out").1.contains("firewall"), blames_firewall, "{address}");
        }
    }
}

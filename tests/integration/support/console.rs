//! Runs the binary as users and scripts do.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::{eventually, items, scratch, text};

pub const BINARY: &str = env!("CARGO_BIN_EXE_nomadscope");

pub struct Console {
    home: tempfile::TempDir,
    pub variables: BTreeMap<String, String>,
}

pub struct Run {
    pub code: i32,
    pub out: String,
    /// Both streams.
    pub said: String,
}

pub struct Report {
    pub code: i32,
    pub json: Value,
}

impl Report {
    /// The names of the steps of an answer of `why`.
    pub fn chain(&self) -> Vec<String> {
        items(&self.json["chain"]).iter().map(|step| text(&step["name"])).collect()
    }

    pub fn findings(&self, rule: &str) -> Vec<&Value> {
        items(&self.json["findings"])
            .iter()
            .filter(|each| each["rule"] == rule && each["state"] == "confirmed")
            .collect()
    }

    #[track_caller]
    pub fn only(&self, rule: &str) -> Value {
        let found = self.findings(rule);
        assert_eq!(found.len(), 1, "{rule} in {:#}", self.json);
        found[0].clone()
    }
}

impl Console {
    pub fn new() -> Self {
        let home = scratch();
        let variables = [("HOME", home.path().display().to_string()), ("PATH", std::env::var("PATH").unwrap())];
        Self { home, variables: variables.map(|(name, value)| (name.to_owned(), value)).into() }
    }

    pub fn at(address: &str) -> Self {
        Self::new().with("NOMAD_ADDR", address)
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.variables.insert(name.to_owned(), value.to_owned());
        self
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn write(&self, name: &str, content: &str) -> PathBuf {
        let path = self.home().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    pub fn configured(self, config: &str) -> Self {
        self.write(".config/nomadscope/config.toml", config);
        self
    }

    /// With graces of a second for these rules.
    pub fn impatient(self, rules: &[&str]) -> Self {
        self.configured(
            &rules.iter().map(|rule| format!("[rules.{rule}]\ngrace = '1s'")).collect::<Vec<_>>().join("\n"),
        )
    }

    fn command(&self, arguments: &[&str]) -> Command {
        self.command_of(BINARY, arguments)
    }

    fn command_of(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).env_clear().envs(&self.variables).current_dir(self.home()).stdin(Stdio::null());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        self.run_program(BINARY, arguments)
    }

    /// In the console's environment.
    pub fn run_program(&self, program: &str, arguments: &[&str]) -> Run {
        let output = self.command_of(program, arguments).output().unwrap();
        let out = String::from_utf8(output.stdout).unwrap();
        Run { code: output.status.code().unwrap(), said: out.clone() + &String::from_utf8(output.stderr).unwrap(), out }
    }

    /// A line for bash, in which `nomadscope` is the binary.
    pub fn shell(&self, line: &str) -> Run {
        let directory = Path::new(BINARY).parent().unwrap().display();
        self.run_program("bash", &["-c", &format!("PATH='{directory}':$PATH; {line}")])
    }

    /// Runs them all at once.
    pub fn run_all(&self, commands: &[Vec<&str>]) -> Vec<Run> {
        std::thread::scope(|scope| {
            let running: Vec<_> = commands.iter().map(|arguments| scope.spawn(|| self.run(arguments))).collect();
            running.into_iter().map(|each| each.join().unwrap()).collect()
        })
    }

    pub fn check(&self, arguments: &[&str]) -> Report {
        let run = self.run(&[&["check", "-o", "json"], arguments].concat());
        Report { code: run.code, json: serde_json::from_str(&run.out).expect(&run.said) }
    }

    /// The first answer of `why` that holds all of these words.
    #[track_caller]
    pub fn why(&self, target: &str, words: &[&str]) -> Report {
        super::eventually(&format!("why {target} to say {words:?}"), || {
            let run = self.run(&["why", target, "-o", "json"]);
            eprintln!("{}", run.said);
            let json = serde_json::from_str(&run.out).ok()?;
            words.iter().all(|word| run.out.contains(word)).then_some(Report { code: run.code, json })
        })
    }

    /// Plans an action, confirms it with the plan's own target, and returns what it printed.
    #[track_caller]
    pub fn applies(&self, arguments: &[&str]) -> String {
        let planned = self.run(&[arguments, &["--dry-run", "-o", "json"]].concat());
        let target = text(&serde_json::from_str::<Value>(&planned.out).expect(&planned.said)["target"]);
        let run = self.run(&[arguments, &["--confirm", &target]].concat());
        assert_eq!(run.code, 0, "{}", run.said);
        run.said
    }

    #[track_caller]
    pub fn refuses(&self, arguments: &[&str], words: &str) {
        let run = self.run(arguments);
        assert!(
            run.code == 1 && run.said.contains(words),
            "{arguments:?} gave {}, not {words:?}: {}",
            run.code,
            run.said
        );
    }

    pub fn audit(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(self.home().join(".local/state/nomadscope/audit.jsonl")).unwrap();
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// All the text in the whole chunks of a recording.
    pub fn recording(&self, name: &str) -> String {
        let (file, mut unpacked) = (std::fs::read(self.home().join(name)).unwrap(), Vec::new());
        let mut rest = &file[..];
        while let Some((header, tail)) = rest.split_first_chunk::<21>() {
            assert!(header.starts_with(b"NMDSCP\0\x03"), "this reads format 3");
            let length = u32::from_be_bytes(*header.last_chunk().unwrap());
            let Some((body, tail)) = tail.split_at_checked(length as usize) else { break };
            zstd::stream::copy_decode(&body[4..], &mut unpacked).unwrap();
            rest = tail;
        }
        String::from_utf8_lossy(&unpacked).into_owned()
    }

    pub fn background(&self, arguments: &[&str]) -> Background {
        Background::start(self.command(arguments))
    }

    /// Returns once it has synced.
    pub fn watch(&self, arguments: &[&str]) -> Watch {
        let watch = Watch(self.background(&[&["watch", "-o", "json"], arguments].concat()));
        eventually("watch to sync", || watch.events("synced").pop());
        watch
    }

    /// Serves the demo, and points this console at it.
    pub fn with_demo(mut self) -> (Self, Background) {
        let demo = self.background(&["demo", "--serve"]);
        for line in eventually("the demo's addresses", || Some(demo.lines()).filter(|lines| lines.len() == 2)) {
            let (name, value) = line.strip_prefix("export ").unwrap().split_once('=').unwrap();
            self.variables.insert(name.to_owned(), value.to_owned());
        }
        (self, demo)
    }
}

/// A running command and the lines that it has printed.
pub struct Background {
    child: Child,
    lines: Arc<Mutex<Vec<String>>>,
}

impl Background {
    fn start(mut command: Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let (out, lines) = (BufReader::new(child.stdout.take().unwrap()), Arc::new(Mutex::new(Vec::new())));
        let shared = Arc::clone(&lines);
        std::thread::spawn(move || {
            out.lines().map_while(Result::ok).for_each(|line| shared.lock().unwrap().push(line));
        });
        Self { child, lines }
    }

    pub fn process(&self) -> u32 {
        self.child.id()
    }

    pub fn lines(&self) -> Vec<String> {
        self.lines.lock().unwrap().clone()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
        if std::thread::panicking() {
            eprintln!("it printed:\n{}", self.lines().join("\n"));
        }
    }
}

pub struct Watch(pub Background);

impl Watch {
    pub fn events(&self, event: &str) -> Vec<Value> {
        let parsed = self.0.lines().into_iter().map(|line| serde_json::from_str::<Value>(&line).unwrap());
        parsed.filter(|line| line["event"] == event).collect()
    }

    pub fn findings(&self, event: &str) -> impl DoubleEndedIterator<Item = Value> {
        self.events(event).into_iter().map(|line| line["finding"].clone())
    }

    #[track_caller]
    pub fn until(&self, event: &str, rule: &str, mention: &str) -> Value {
        let wanted = |finding: &Value| finding["rule"] == rule && finding.to_string().contains(mention);
        eventually(&format!("{event} {rule} for {mention}"), || self.findings(event).rfind(wanted))
    }

    /// What was ever confirmed above info.
    pub fn alarms(&self) -> Vec<String> {
        let alarms = self.findings("confirmed").filter(|finding| finding["severity"] != "info");
        alarms.map(|finding| format!("{}: {}", text(&finding["rule"]), text(&finding["summary"]))).collect()
    }
}

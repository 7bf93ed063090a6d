use std::sync::Arc;

use crossterm::event::{Event as TerminalEvent, KeyCode, KeyEvent, KeyModifiers};
use futures_util::FutureExt;
use insta::assert_snapshot;
use proptest::prelude::*;
use ratatui::Terminal;
use ratatui::backend::TestBackend;

use super::app::Request;
use super::view::View;
use super::{App, Banner};
use crate::client::input::Event;
use crate::cluster::{Failure, FailureKind, Mute, Provider, Query, seconds};
use crate::history::recording::Recording;
use crate::testing::{TestCluster, eventually, seeded};

fn incident() -> TestCluster {
    let mut cluster = TestCluster::with_job(Provider::Consul, 4);
    cluster.foreign("host:reco-old:80", "reco-api", 0);
    cluster.foreign("host:reco-new:80", "reco-api", 8080);
    cluster.catalog.registrations.remove(1);
    cluster.pass(60).fail_over(1, crate::cluster::seconds(20));
    cluster.pass(20).take_down(3);
    cluster.catalog.registrations.remove(2);
    cluster.pass(5);
    cluster
}

fn unconnected() -> super::handles::Handles {
    let (connections, writers, snapshot_directory) = Default::default();
    let observations = tokio::sync::watch::channel(Arc::default()).1;
    let runner = crate::actions::ActionRunner {
        connections,
        writers,
        audit: None,
        snapshot_directory,
        observations,
        clock: || crate::testing::START,
        terminal: None,
        editor: None,
        edit_directory: std::path::PathBuf::new(),
        journal: crate::actions::JournalKeeper::default(),
    };
    super::handles::Handles::new(runner, tokio::sync::mpsc::channel(1).0)
}

struct Console {
    app: App,
    terminal: Terminal<TestBackend>,
}

impl Console {
    fn new(cluster: &TestCluster, width: u16, height: u16) -> Self {
        let banner = Banner { namespaces: ["*".into()].into(), ..Banner::default() };
        let terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        Self { app: App::new(banner, unconnected(), Arc::new(cluster.observation())), terminal }
    }

    /// A newline is enter, and `~` is escape.
    fn press(&mut self, keys: &str) -> Option<Request> {
        let mut request = None;
        for key in keys.chars() {
            self.screen();
            let code = [('\n', KeyCode::Enter), ('~', KeyCode::Esc)].into_iter().find(|(sign, _)| *sign == key);
            request =
                self.app.handle(&TerminalEvent::Key(KeyEvent::from(code.map_or(KeyCode::Char(key), |(_, code)| code))));
        }
        request
    }

    /// For what is built behind the screen.
    fn once(&mut self, text: &str) -> String {
        eventually(|| Some(self.screen()).filter(|screen| screen.contains(text)))
    }

    fn screen(&mut self) -> String {
        let buffer = self.terminal.draw(|frame| self.app.draw(frame)).unwrap().buffer;
        let rows = buffer.content.chunks(buffer.area.width.max(1).into());
        let text = |row: &[ratatui::buffer::Cell]| {
            row.iter().map(ratatui::buffer::Cell::symbol).collect::<String>().trim_end().to_owned()
        };
        rows.map(text).collect::<Vec<_>>().join("\n")
    }

    fn after(&mut self, keys: &str) -> String {
        self.press(keys);
        self.screen()
    }
}

#[test]
fn first_screen() {
    assert_snapshot!("incident_80x24", Console::new(&incident(), 80, 24).screen());
    assert_snapshot!("incident_140x30", Console::new(&incident(), 140, 30).screen());
    assert_snapshot!("quiet_day", Console::new(TestCluster::with_job(Provider::Nomad, 3).pass(5), 80, 24).screen());
}

#[test]
fn what_cannot_be_seen_does_not_look_healthy() {
    let mut cluster = incident();
    cluster.cut_off = true;
    let mut console = Console::new(cluster.pass(40), 100, 24);
    assert_snapshot!("cut_off", console.screen());
    assert!(console.after(":nodes\n").contains("! east: 40s old"));

    let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
    let outcome = Err(Failure::new(FailureKind::Unreachable, "http://host:4646 refused the connection"));
    cluster.tell(Event::Discovery { cluster: "prod".into(), provider: Provider::Nomad, outcome });
    cluster.engine.step(cluster.now);
    assert_snapshot!("never_connected", Console::new(&cluster, 80, 24).screen());
}

#[test]
fn views() {
    let mut console = Console::new(&incident(), 80, 24);
    for view in ["servers", "nodes", "jobs", "allocations", "services", "timeline", "regions"] {
        let table = console.after(&format!(":{view}\n"));
        assert_snapshot!(view, format!("{}\n\n{}", table.replace("\n\n", ""), console.after("\n")));
    }
}

#[test]
fn each_tab_at_each_size() {
    for (width, height) in [(80, 24), (120, 40), (200, 60)] {
        let mut console = Console::new(&incident(), width, height);
        let mut screens = Vec::new();
        for (title, _) in super::views::TABS {
            let screen = console.screen();
            assert!(screen.contains(&format!("[{title}]")), "{screen}");
            screens.push(screen);
            console.app.handle(&TerminalEvent::Key(KeyCode::Tab.into()));
        }
        assert_snapshot!(format!("tabs_{width}x{height}"), screens.join("\n\n"));
    }
}

#[test]
fn a_tab_keeps_its_place() {
    let mut console = Console::new(&incident(), 100, 30);
    let detail = console.after(":nodes\nj\n");
    for _ in super::views::TABS {
        console.app.handle(&TerminalEvent::Key(KeyCode::Tab.into()));
    }
    assert!(detail.contains("▸ node node-0") && console.screen() == detail, "{detail}");
}

#[test]
fn enter_follows_the_joins_and_escape_comes_back() {
    let mut console = Console::new(&incident(), 100, 30);
    assert!(console.after("/missing\n\n").contains("FINDING service-missing"));
    let allocation = console.after("\n");
    assert!(allocation.contains("ALLOCATION shop.app[1]") && allocation.contains("MISSING"), "{allocation}");
    assert!(console.after("\n").contains("NODE node-1"));
    assert!(console.after("~j\n").contains("JOB shop"));
    assert!(console.after("~j\n").contains("SERVICE web in consul/dc1"));
    assert!(console.after("~~~").contains("INCIDENTS 1 of"));
    assert_eq!(console.press("~q"), Some(Request::Quit));
}

#[test]
fn a_storm_is_selected_at_its_worst_and_leaves_room_for_the_next_incident() {
    let mut cluster = TestCluster::with_job(Provider::Consul, 5);
    cluster.foreign("old", "reco", 0);
    cluster.foreign("new", "reco", 80);
    cluster.pass(12).elect(1);
    (0..5).for_each(|node| cluster.pass(1).take_down(node));
    let screen = Console::new(cluster.pass(1), 100, 40).screen();
    assert!(screen.contains("INCIDENTS 2") && screen.contains("WHY heartbeat-storm"), "{screen}");
    assert!(screen.contains("service-zero-port") && screen.contains("node-4 is down"), "{screen}");
}

#[test]
fn a_large_table_sorts_behind_the_screen_and_keeps_its_filter() {
    let mut console = Console::new(TestCluster::with_job(Provider::Nomad, 2100).pass(1), 120, 24);
    assert!(console.after(":allocations\n").contains("Reading…"));
    console.once("ALLOCATIONS 2100");
    assert!(console.after("/node-3\nOo").contains("420 of 2100 /node-3 sorting…"));
    let sorted = eventually(|| Some(console.screen()).filter(|screen| !screen.contains("sorting…")));
    assert!(sorted.contains("›00002098"), "{sorted}");
}

#[test]
fn a_large_table_in_a_paused_replay_is_rebuilt_without_another_key() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 2100);
    let mut console = Console::new(cluster.pass(1), 120, 24);
    console.press(":allocations\n");
    console.once("ALLOCATIONS 2100");
    let _ = console.app.handles.redraw.notified().now_or_never();
    cluster.allocations.pop();
    let paused = View { observation: Arc::new(cluster.pass(1).observation()), is_past: true, ..console.app.view() };
    console.app.top().refresh(&paused);
    eventually(|| console.app.handles.redraw.notified().now_or_never());
    assert!(console.screen().contains("ALLOCATIONS 2099"));
}

#[test]
fn enter_opens_what_was_typed_although_the_rows_of_a_large_cluster_come_later() {
    let mut console = Console::new(TestCluster::with_job(Provider::Nomad, 2100).pass(1), 120, 24);
    console.press("@node-3\n");
    console.once("NODE node-3");
    console.press(":allocations\n/00002098\n\n");
    console.once("ALLOCATION shop.app[2098]");
}

#[test]
fn a_storm_whose_rows_have_yet_to_come_does_not_read_as_a_quiet_day() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 300);
    let mut console = Console::new(cluster.pass(5), 80, 24);
    assert!(console.screen().contains("Nothing is wrong"));
    cluster.registrations.clear();
    console.app.show(Arc::new(cluster.pass(30).observation()));
    assert!(console.app.view().has_many_findings());
    let screen = console.screen();
    assert!(screen.contains("Reading the cluster…") && !screen.contains("Nothing is"), "{screen}");
    console.once("service-missing");
}

#[test]
fn an_entry_of_the_timeline_is_previewed_as_it_was_then_if_that_was_recorded() {
    let (directory, mut cluster) = (tempfile::tempdir().unwrap(), TestCluster::with_job(Provider::Nomad, 5));
    let path = directory.path().join("recording");
    let healthy = cluster.nodes.clone();
    cluster.record(&path, |cluster| {
        cluster.pass(20).take_down(3);
        cluster.pass(1);
    });
    cluster.record(&path, |cluster| {
        cluster.pass(20).nodes = healthy;
        cluster.pass(20);
    });
    let keys = ":timeline\n/node-3 missed\n";

    let screen = Console::new(&cluster, 200, 40).after(keys);
    assert!(screen.contains("As it is at") && screen.contains("ready"), "{screen}");

    let mut console = Console::new(&cluster, 200, 40);
    let recording = Recording::of(std::fs::File::open(&path).unwrap()).unwrap();
    assert!(console.app.handles.earlier.set(recording).is_ok());
    console.press(keys);
    let screen = console.once("As it was then");
    assert!(screen.lines().any(|line| line.contains("Status") && line.contains("down")), "{screen}");
}

#[test]
fn a_preview_of_the_past_does_not_wait_for_logs_that_were_not_recorded() {
    let (file, mut cluster) = (tempfile::NamedTempFile::new().unwrap(), TestCluster::with_job(Provider::Nomad, 5));
    cluster.pass(5).fail(0, "PANIC").pass(30).record(file.path(), |cluster| {
        cluster.recorder.as_mut().unwrap().keeps_quotes = false;
        // The next keyframe comes after ten minutes.
        cluster.pass(601).take_down(3);
        cluster.pass(1);
    });
    let mut console = Console::new(cluster.pass(10), 200, 40);
    let recording = Recording::of(file.reopen().unwrap()).unwrap();
    assert!(console.app.handles.earlier.set(recording).is_ok());
    assert!(console.after(":timeline\n/node-3 missed\n").contains("Node heartbeat missed"));
    console.once("As it was then");
}

#[test]
fn only_control_c_quits() {
    let mut console = Console::new(&incident(), 80, 24);
    let mut press = |modifiers| console.app.handle(&TerminalEvent::Key(KeyEvent::new(KeyCode::Char('c'), modifiers)));
    assert_eq!([KeyModifiers::ALT, KeyModifiers::CONTROL].map(&mut press), [None, Some(Request::Quit)]);
}

#[test]
fn the_footer_of_a_muted_finding_offers_to_unmute_it() {
    let mut cluster = incident();
    let (finding, until) = (cluster.only("service-zero-port").id, cluster.now + seconds(60));
    cluster.tell(Event::Mutes(vec![Mute { finding, until, reason: "known".into(), by: "ops".into() }]));
    let screen = Console::new(cluster.pass(1), 80, 24).after(":muted\n");
    assert!(screen.contains("m unmute") && !screen.contains("m mute"), "{screen}");
}

#[test]
fn a_service_whose_job_is_down_stays_in_the_list() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
    cluster.registrations.clear();
    for allocation in &mut cluster.allocations {
        allocation.status = "failed".into();
    }
    let screen = Console::new(cluster.pass(5), 80, 24).after(":services\n");
    let row = screen.lines().find(|line| line.contains('›')).unwrap_or_default();
    assert!(row.split_whitespace().skip(4).take(2).eq(["2", "0"]), "{screen}");
}

#[test]
fn what_runs_but_is_not_healthy_says_so_under_its_service_and_its_job() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
    cluster.crash(1, "Exit Code: 1");
    let mut console = Console::new(cluster.pass(5), 200, 40);
    let screen = console.after(":services\n");
    assert!(screen.contains("1 unhealthy") && !screen.contains("not reported"), "{screen}");

    let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
    cluster.registrations.pop();
    let screen = Console::new(cluster.pass(30), 200, 40).after(":jobs\n");
    assert_eq!(screen.matches("]  unhealthy").count(), 1, "{screen}");
}

#[test]
fn a_region_that_is_still_being_read_says_what_runs_and_not_that_it_is_healthy() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
    cluster.ignore = |query| matches!(query, Query::Job(_) | Query::Service(_));
    let screen = Console::new(cluster.pass(1), 200, 40).after(":regions\n");
    assert!(screen.contains("2/2 running") && screen.contains("loading"), "{screen}");
}

#[test]
fn a_job_shows_what_consul_says_of_its_instances() {
    let mut cluster = TestCluster::with_job(Provider::Consul, 2);
    let entry = &mut cluster.pass(5).catalog.registrations[0];
    (entry.health, entry.failing) = (crate::cluster::Health::Critical, ["ready".into()].into());
    let screen = Console::new(cluster.pass(90), 200, 40).after(":jobs\n");
    assert!(screen.contains("check-failing"), "{screen}");
}

#[test]
fn the_lane_of_a_job_stands_under_its_own_region() {
    let mut observation = incident().observation();
    let west = crate::cluster::SiteId { name: "west".into(), ..crate::testing::east() };
    let entries: Vec<_> = observation.timeline.newest_first().map(|(entry, _)| entry.clone()).collect();
    let job = crate::cluster::ObjectRef::Job(crate::cluster::Key::new("default", "shop"));
    for entry in entries {
        observation.timeline.add(&west, &crate::cluster::TimelineEntry { object: Some(job.clone()), ..entry });
    }
    let mut console = Console::new(&incident(), 100, 40);
    console.app.show(Arc::new(observation));
    let screen = console.after(":timeline\n");
    let labels: Vec<_> = screen.lines().skip(3).take(5).filter_map(|line| line.split_whitespace().nth(1)).collect();
    assert_eq!(labels, ["consul/dc1", "east", "shop", "west", "shop"], "{screen}");
}

#[test]
fn tables_filter_and_sort() {
    let mut console = Console::new(&incident(), 100, 24);
    let names = |screen: String| {
        screen.split([' ', '\n', '›']).filter(|word| word.starts_with("node-")).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(names(console.after(":nodes\n")), "node-3 node-0 node-1 node-2 node-4");
    assert_eq!(names(console.after("ooO")), "node-4 node-3 node-2 node-1 node-0");
    assert_eq!(names(console.after("/READY !10.0.1.2\n")), "node-4 node-1 node-0");
    assert!(console.after("~2").contains("Nothing to show in this region"));
}

#[test]
fn the_selection_stays_on_its_object_when_rows_move() {
    let mut cluster = incident();
    let mut console = Console::new(&cluster, 100, 24);
    let selected = console.press(":nodes\njjc");
    assert_eq!(selected, Some(Request::Copy("00000001-node".into())));
    cluster.take_down(4);
    console.app.show(Arc::new(cluster.pass(1).observation()));
    assert_eq!(console.press("c"), selected);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, ..seeded() })]

    #[test]
    fn no_keys_at_any_size_panic_or_lose_the_header(
        keys in prop::collection::vec(prop::sample::select(&[
            "j", "k", "G", "g", " ", "\n", "\n", "~", "o", "O", "1", "2", "9", "0", "?", "c", "/日 !\n",
            ":se\n", ":no\n", ":jo\n", ":al\n", ":svc\n", ":ti\n", ":re\n", ":un\n", ":log\n", ":audit\n", ":x\n",
            ":de\n", ":eval\n", ":even\n", ":mu\n", ":ns d\n", ":at 1\n", "@no\n", "@~",
            "e", "p", "[", "L", "T", "C", "W", "E", "m1h\n",
        ]), 0..15),
        width in 0..130u16,
        height in 0..40u16,
    ) {
        thread_local!(static STAGE: TestCluster = incident());
        let screen = STAGE.with(|cluster| Console::new(cluster, width, height).after(&keys.concat()));
        prop_assert!(width < 50 || height < 12 || screen.starts_with(" nomadscope"));
    }
}

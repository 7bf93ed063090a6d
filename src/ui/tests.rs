use std::sync::Arc;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use futures_util::FutureExt;
use insta::assert_snapshot;
use proptest::prelude::*;
use ratatui::Terminal;
use ratatui::backend::TestBackend;

use super::app::Request;
use super::{App, Banner};
use crate::model::{Failure, FailureKind, Mute, News, Provider, seconds};
use crate::testing::{Stage, eventually, seeded};

fn incident() -> Stage {
    let mut stage = Stage::with_job(Provider::Consul, 4);
    stage.foreign("host:reco-old:80", "reco-api", 0);
    stage.foreign("host:reco-new:80", "reco-api", 8080);
    stage.catalog.registrations.remove(1);
    stage.pass(60).elect(1);
    stage.pass(20).take_down(3);
    stage.catalog.registrations.remove(2);
    stage.pass(5);
    stage
}

fn unconnected() -> super::handles::Links {
    let (directory, writers, snapshot_folder) = Default::default();
    let snapshots = tokio::sync::watch::channel(Arc::default()).1;
    let operator = crate::actions::Operator {
        directory,
        writers,
        audit: None,
        snapshot_folder,
        snapshots,
        clock: || crate::testing::START,
        terminal: None,
    };
    super::handles::Links::new(operator, tokio::sync::mpsc::channel(1).0)
}

struct Console {
    app: App,
    terminal: Terminal<TestBackend>,
}

impl Console {
    fn new(stage: &Stage, width: u16, height: u16) -> Self {
        let banner = Banner { namespaces: ["*".into()].into(), ..Banner::default() };
        let terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        Self { app: App::new(banner, unconnected(), Arc::new(stage.snapshot())), terminal }
    }

    /// A newline is enter, and `~` is escape.
    fn press(&mut self, keys: &str) -> Option<Request> {
        let mut request = None;
        for key in keys.chars() {
            self.screen();
            let code = [('\n', KeyCode::Enter), ('~', KeyCode::Esc)].into_iter().find(|(sign, _)| *sign == key);
            request = self.app.handle(&Event::Key(KeyEvent::from(code.map_or(KeyCode::Char(key), |(_, code)| code))));
        }
        request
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
    assert_snapshot!("quiet_day", Console::new(Stage::with_job(Provider::Nomad, 3).pass(5), 80, 24).screen());
}

#[test]
fn what_cannot_be_seen_does_not_look_healthy() {
    let mut stage = incident();
    stage.cut_off = true;
    let mut console = Console::new(stage.pass(40), 100, 24);
    assert_snapshot!("cut_off", console.screen());
    assert!(console.after(":nodes\n").contains("! east: 40s old"));

    let mut stage = Stage::with_job(Provider::Nomad, 0);
    let outcome = Err(Failure::new(FailureKind::Unreachable, "http://host:4646 refused the connection"));
    stage.tell(News::Discovery { cluster: "prod".into(), provider: Provider::Nomad, outcome });
    stage.engine.step(stage.now);
    assert_snapshot!("never_connected", Console::new(&stage, 80, 24).screen());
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
fn enter_follows_the_joins_and_escape_comes_back() {
    let mut console = Console::new(&incident(), 100, 30);
    assert!(console.after("/missing\n\n").contains("FINDING service-missing"));
    let allocation = console.after("\n");
    assert!(allocation.contains("ALLOCATION shop.app[1]") && allocation.contains("MISSING"), "{allocation}");
    assert!(console.after("\n").contains("NODE node-1"));
    assert!(console.after("~j\n").contains("JOB shop"));
    assert!(console.after("~j\n").contains("SERVICE web in consul/dc1"));
    assert!(console.after("~~~").contains("FINDINGS 1 of"));
    assert_eq!(console.press("~q"), Some(Request::Quit));
}

#[test]
fn a_storm_is_selected_at_its_worst_and_leaves_room_for_the_next_story() {
    let mut stage = Stage::with_job(Provider::Consul, 5);
    stage.foreign("old", "reco", 0);
    stage.foreign("new", "reco", 80);
    stage.pass(12).elect(1);
    (0..5).for_each(|node| stage.pass(1).take_down(node));
    let screen = Console::new(stage.pass(1), 100, 40).screen();
    let rules = screen.lines().filter(|line| ["CRIT", "WARN", "INFO"].iter().any(|badge| line.contains(badge)));
    let rules: Vec<_> = rules.filter_map(|line| line.split_whitespace().find(|word| word.contains('-'))).collect();
    let down = "node-down";
    assert_eq!(rules, ["leader-changed", "heartbeat-storm", down, down, down, "service-zero-port", down, down]);
    assert!(screen.contains("›CRIT  └ heartbeat-storm"), "{screen}");
}

#[test]
fn a_large_table_sorts_behind_the_screen_and_keeps_its_filter() {
    let mut console = Console::new(Stage::with_job(Provider::Nomad, 2100).pass(1), 120, 24);
    assert!(console.after(":allocations\n/node-3\nOo").contains("420 of 2100 /node-3 sorting…"));
    let sorted = eventually(|| Some(console.screen()).filter(|screen| !screen.contains("sorting…")));
    assert!(sorted.contains("›00002098"), "{sorted}");
}

#[test]
fn a_large_table_in_a_paused_replay_is_rebuilt_without_another_key() {
    let mut stage = Stage::with_job(Provider::Nomad, 2100);
    let mut console = Console::new(stage.pass(1), 120, 24);
    assert!(console.after(":allocations\n").contains("ALLOCATIONS 2100"));
    stage.allocations.pop();
    console.app.view.is_past = true;
    console.app.show(Arc::new(stage.pass(1).snapshot()));
    console.screen();
    eventually(|| console.app.links.redraw.notified().now_or_never());
    assert!(console.screen().contains("ALLOCATIONS 2099"));
}

#[test]
fn only_control_c_quits() {
    let mut console = Console::new(&incident(), 80, 24);
    let mut press = |modifiers| console.app.handle(&Event::Key(KeyEvent::new(KeyCode::Char('c'), modifiers)));
    assert_eq!([KeyModifiers::ALT, KeyModifiers::CONTROL].map(&mut press), [None, Some(Request::Quit)]);
}

#[test]
fn the_footer_of_a_muted_finding_offers_to_unmute_it() {
    let mut stage = incident();
    let (finding, until) = (stage.only("service-zero-port").id, stage.now + seconds(60));
    stage.tell(News::Mutes(vec![Mute { finding, until, reason: "known".into(), by: "ops".into() }]));
    let screen = Console::new(stage.pass(1), 80, 24).after(":muted\n");
    assert!(screen.contains("m unmute") && !screen.contains("m mute"), "{screen}");
}

#[test]
fn tables_filter_and_sort() {
    let mut console = Console::new(&incident(), 100, 24);
    let names = |screen: String| {
        screen.split_whitespace().filter(|word| word.starts_with("node-")).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(names(console.after(":nodes\n")), "node-3 node-0 node-1 node-2 node-4");
    assert_eq!(names(console.after("ooO")), "node-4 node-3 node-2 node-1 node-0");
    assert_eq!(names(console.after("/READY !10.0.1.2\n")), "node-4 node-1 node-0");
    assert!(console.after("~2").contains("Nothing to show in this region"));
}

#[test]
fn the_selection_stays_on_its_object_when_rows_move() {
    let mut stage = incident();
    let mut console = Console::new(&stage, 100, 24);
    let selected = console.press(":nodes\njjc");
    assert_eq!(selected, Some(Request::Copy("00000001-node".into())));
    stage.take_down(4);
    console.app.show(Arc::new(stage.pass(1).snapshot()));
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
        thread_local!(static STAGE: Stage = incident());
        let screen = STAGE.with(|stage| Console::new(stage, width, height).after(&keys.concat()));
        prop_assert!(width < 50 || height < 12 || screen.starts_with(" nomadscope"));
    }
}

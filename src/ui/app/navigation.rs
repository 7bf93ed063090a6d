//! The tabs, each with a stack of screens of its own.

use crate::ui::prelude::*;
use crate::ui::views::TABS;

struct Tab {
    route: &'static Route,
    root: Box<dyn Screen>,
    /// Above the root, last on top.
    stack: Vec<Box<dyn Screen>>,
}

impl Tab {
    fn new(route: &'static Route, handles: &Handles) -> Self {
        Self { route, root: (route.open)(handles), stack: Vec::new() }
    }
}

pub struct Navigation {
    /// Those of `TABS`, and behind them at most one other view, for as long as it is shown.
    tabs: Vec<Tab>,
    active: usize,
}

impl Navigation {
    pub fn new(handles: &Handles) -> Self {
        Self { tabs: TABS.iter().map(|(_, route)| Tab::new(route, handles)).collect(), active: 0 }
    }

    pub fn top(&mut self) -> &mut dyn Screen {
        let tab = &mut self.tabs[self.active];
        tab.stack.last_mut().unwrap_or(&mut tab.root).as_mut()
    }

    /// A position in `TABS`, or past its end.
    pub fn active(&self) -> usize {
        self.active
    }

    /// The way that `esc` leads back along, below the tab's own name.
    pub fn breadcrumbs(&self) -> Vec<String> {
        let tab = &self.tabs[self.active];
        let root = (self.active >= TABS.len()).then(|| tab.route.name.to_owned());
        root.into_iter().chain(tab.stack.iter().map(|screen| screen.name())).collect()
    }

    pub fn is_at_home(&self) -> bool {
        self.active == 0 && self.tabs[0].stack.is_empty()
    }

    pub fn push(&mut self, screen: Box<dyn Screen>) {
        self.top().hide();
        self.tabs[self.active].stack.push(screen);
    }

    /// Closes the top screen. With none above the tab's root, it returns to the first screen.
    pub fn back(&mut self) {
        if self.tabs[self.active].stack.pop().is_none() {
            self.go_home();
        }
    }

    /// The tab is shown as it was left.
    pub fn select(&mut self, position: usize) {
        self.top().hide();
        self.tabs.truncate(TABS.len());
        self.active = position % TABS.len();
    }

    pub fn step(&mut self, forward: bool) {
        let last = TABS.len() - 1;
        self.select(if forward { self.active.min(last) + 1 } else { self.active.checked_sub(1).unwrap_or(last) });
    }

    /// Opens a view afresh. The first screen keeps its filter and its selection.
    pub fn open(&mut self, route: &'static Route, handles: &Handles) {
        self.go_home();
        self.active = TABS.iter().position(|(_, own)| own.name == route.name).unwrap_or(TABS.len());
        if self.active > 0 {
            self.tabs[0].root.hide();
            self.tabs.splice(self.active..(self.active + 1).min(self.tabs.len()), [Tab::new(route, handles)]);
        }
    }

    pub fn go_home(&mut self) {
        self.select(0);
        self.tabs[0].stack.clear();
    }

    /// For a move into the past, beside which nothing live may be shown.
    pub fn close_live_screens(&mut self) {
        for tab in &mut self.tabs {
            tab.stack.retain(|screen| !screen.reads_the_cluster());
        }
    }
}

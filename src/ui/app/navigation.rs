//! The open tabs, each with a stack of screens of its own.

use crate::ui::handles::Handles;
use crate::ui::views::overview;
use crate::ui::views::route::Route;
use crate::ui::views::screen::Screen;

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
    /// Never empty: the first is the overview, which cannot be closed.
    tabs: Vec<Tab>,
    active: usize,
}

impl Navigation {
    pub fn new(handles: &Handles) -> Self {
        Self { tabs: vec![Tab::new(&overview::ROUTE, handles)], active: 0 }
    }

    pub fn top(&mut self) -> &mut dyn Screen {
        let tab = &mut self.tabs[self.active];
        tab.stack.last_mut().unwrap_or(&mut tab.root).as_mut()
    }

    pub fn is_at_home(&self) -> bool {
        self.active == 0 && self.tabs[0].stack.is_empty()
    }

    pub fn push(&mut self, screen: Box<dyn Screen>) {
        self.tabs[self.active].stack.push(screen);
    }

    /// Closes the top screen. With none above its root, it closes the tab and returns to the overview.
    pub fn back(&mut self) {
        if self.tabs[self.active].stack.pop().is_none() && self.active > 0 {
            self.tabs.remove(std::mem::take(&mut self.active));
        }
    }

    /// A tab that is open already is shown as it was left.
    pub fn switch_to(&mut self, route: &'static Route, handles: &Handles) {
        self.active = self.tabs.iter().position(|tab| tab.route.name == route.name).unwrap_or(self.tabs.len());
        if self.active == self.tabs.len() {
            self.tabs.push(Tab::new(route, handles));
        }
    }

    /// Leaves only the overview.
    pub fn close_all(&mut self) {
        self.tabs.truncate(1);
        self.tabs[0].stack.clear();
        self.active = 0;
    }

    /// For a move into the past, beside which nothing live may be shown.
    pub fn close_live_screens(&mut self) {
        for tab in &mut self.tabs {
            tab.stack.retain(|screen| !screen.reads_the_cluster());
        }
    }
}

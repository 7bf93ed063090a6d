//! The state of the actions screen.

use tokio::sync::oneshot;

use crate::actions::{Offer, Proposal, Refusal};
use crate::ui::prelude::*;
use crate::ui::views::actions::consent::ConfirmationPrompt;
use crate::ui::views::pager::Pager;

pub struct Choice {
    pub offer: Offer,
    pub checking: Option<Task<Result<(), Refusal>>>,
    /// `None` while it is being vetted.
    pub verdict: Option<Result<(), Refusal>>,
}

pub enum Phase {
    Menu,
    /// It reads the choices of an offer, which then replace the menu.
    Choosing(Task<Result<Vec<Offer>, Refusal>>),
    Asking(Offer, Prompt),
    Planning(Task<Result<Proposal, Refusal>>),
    /// The plan is shown, and cannot be confirmed unless the user overrides that.
    Refused(Proposal),
    Review(Box<(Proposal, ConfirmationPrompt)>),
    Running(watch::Receiver<String>, oneshot::Receiver<Vec<Report>>),
    /// The request is done, and what it began goes on. Closing the screen ends only the watching.
    Following(watch::Receiver<String>, Task<Vec<Report>>),
    Ended,
}

pub struct Actions {
    pub handles: Handles,
    pub targets: Vec<Target>,
    pub choices: Vec<Choice>,
    /// The offer that they are the choices of. `None` in the first menu.
    pub parent: Option<String>,
    /// `None` until the user moves it: then it rests on the first choice that is not refused.
    pub cursor: Option<usize>,
    pub phase: Phase,
    /// The plan, and later its outcome.
    pub pager: Pager,
    /// Why the last attempt went back to the menu, or was planned again.
    pub notice: String,
    /// Of the last plan that ran.
    pub reports: Vec<Report>,
    /// What is left to do after them: to replace the allocations that still wait.
    pub retries: Vec<Offer>,
    /// It was opened for one action, and closes once that is done or cancelled.
    pub is_shortcut: bool,
}

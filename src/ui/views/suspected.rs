//! `:suspected`

use super::list::list_route;
use super::overview::FindingRow;
use super::route::Route;

pub static ROUTE: Route =
    list_route::<FindingRow<true>>("suspected", &[], "Findings that are still within their grace period");

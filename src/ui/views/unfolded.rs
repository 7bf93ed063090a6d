//! `:unfolded`

use super::list::list_route;
use super::route::Route;
use super::timeline::TimelineRow;

pub static ROUTE: Route =
    list_route::<TimelineRow<false>>("unfolded", &[], "The timeline, with a row for each entry of a burst");

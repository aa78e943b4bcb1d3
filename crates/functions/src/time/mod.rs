//! Dates and times: the calendar, zones, and their text.

pub(crate) mod calendar;
pub(crate) mod iso;
pub(crate) mod zone;

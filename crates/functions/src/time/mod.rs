//! Dates and times: the calendar, zones, and their text.

pub mod calendar;
pub mod format;
pub mod iso;
mod offset;
pub mod parse;
pub mod pattern;
pub mod zone;

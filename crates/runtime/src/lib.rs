//! Commit, restore and epochs, over a log, a store and a clock.

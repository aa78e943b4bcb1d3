//! Queries on real workers, over the in-memory log.

mod entities;
mod kinds;
mod paging;
mod prepared;
mod routing;
mod shapes;
mod summaries;
mod world;

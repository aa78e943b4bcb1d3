//! A pull query on a table: says which page to read next, and turns pages into the result.
//!
//! It does no I/O, so it holds one page at a time whoever fetches them.

use std::ops::RangeInclusive;
use std::sync::Arc;

use weir_plan::KeyWindow;
use weir_sql::Keys;
use weir_types::{Arena, Partition, Value, key};

use crate::picked::Picked;
use crate::response::Heading;
use crate::selector::Selector;
use crate::wire::{Reach, Span};
use crate::{Ending, Error, ErrorKind, Page, Read, Reader, Response, Shape, Table, Workers};

pub struct Pull {
    table: Arc<Table>,
    showing: Showing,
    /// The keys to read, each with its partition if that is known.
    spans: Vec<(Option<Partition>, Span)>,
    /// The partitions that are yet to be begun, last first.
    unread: Vec<Partition>,
    read: Read,
    limit: u64,
    response: Response,
    lag: Option<u64>,
    failure: Option<Error>,
}

/// How the rows that are read become the result's.
pub(crate) enum Showing {
    /// Every one does.
    Picked(Arc<Picked>),
    Selected(Box<Selector>),
}

impl Pull {
    pub(crate) fn compile(
        table: Arc<Table>,
        query: weir_sql::Pull,
        max_lag: u64,
        shape: Shape,
    ) -> Result<Self, Error> {
        let starts = starts(&query);
        let spans = match query.keys {
            Keys::Range { from, to } => {
                vec![(None, Span { from, reach: Reach::Before(to), starts })]
            }
            Keys::Exact(keys) => {
                let arena = Arena::new();
                let spans = keys.iter().map(|key| {
                    let key = arena.alloc_slice_fill_iter(key.iter().map(|it| it.get(&arena)));
                    one_key(&table, key, starts.clone())
                });
                spans.collect()
            }
        };
        let response = Heading::new(query.columns).query(shape);
        let limit = query.limit.unwrap_or(u64::MAX);
        let showing = Showing::Selected(Selector::new(&query.selection, limit)?.into());
        Ok(Self::new(table, showing, limit, max_lag, response).of_spans(spans))
    }

    /// It has yet to be told what to read.
    pub(crate) fn new(
        table: Arc<Table>,
        showing: Showing,
        limit: u64,
        max_lag: u64,
        response: Response,
    ) -> Self {
        let (spans, unread) = Default::default();
        let read = Read {
            partition: Partition(0),
            max_lag: Some(max_lag),
            max_rows: u64::MAX,
            spans: Default::default(),
        };
        Self { table, showing, spans, unread, read, limit, response, lag: None, failure: None }
    }

    pub(crate) fn of_key(mut self, key: &[Value<'_>], starts: RangeInclusive<i64>) -> Self {
        match one_key(&self.table, key, starts) {
            (Some(partition), span) => {
                (self.read.partition, self.read.spans) = (partition, [span].into());
                self
            }
            anywhere => self.of_spans(vec![anywhere]),
        }
    }

    fn of_spans(mut self, spans: Vec<(Option<Partition>, Span)>) -> Self {
        let known: Option<Vec<_>> = spans.iter().map(|(partition, _)| *partition).collect();
        let all = || (0..self.table.partitions()).map(Partition).collect();
        (self.unread, self.spans) = (known.unwrap_or_else(all), spans);
        self.unread.sort_unstable_by(|a, b| b.cmp(a));
        self.unread.dedup();
        self.prepare_read();
        self
    }

    fn selector(&self) -> Option<&Selector> {
        match &self.showing {
            Showing::Picked(_) => None,
            Showing::Selected(selector) => Some(selector),
        }
    }

    pub fn table(&self) -> &Arc<Table> {
        &self.table
    }

    pub fn response(&mut self) -> &mut Response {
        &mut self.response
    }

    /// Whether the response has all that it will get, but for its end.
    pub fn is_done(&self) -> bool {
        let holds_more = self.selector().is_some_and(|it| it.has_more(&self.response));
        self.failure.is_some() || !self.needs_page() && !holds_more
    }

    fn needs_page(&self) -> bool {
        self.failure.is_none() && self.response.rows() < self.limit && !self.read.spans.is_empty()
    }

    /// The page that is needed next, if any is, and its table. That may be replaced with a later
    /// epoch's whose stamp agrees.
    pub fn next_read(&mut self) -> Option<(&mut Arc<Table>, &Read)> {
        self.needs_page().then_some((&mut self.table, &self.read))
    }

    pub fn failure(&self) -> Option<&Error> {
        self.failure.as_ref()
    }

    pub fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
    }

    /// How many changelog offsets behind the furthest standby was, if any has answered.
    pub fn lag(&self) -> Option<u64> {
        self.lag
    }

    pub fn refuse_standbys(&mut self) {
        self.read.max_lag = None;
    }

    /// The rest of the response.
    pub fn finish(mut self) -> Vec<u8> {
        self.response.finish(&self.failure.map_or(Ending::Rows, Ending::Failed));
        self.response.take()
    }

    /// A question that asks for no rows, to each partition that is yet to be begun.
    pub fn probes(&self) -> Vec<Read> {
        let probe = |&partition| Read { partition, spans: Default::default(), ..self.read };
        self.unread.iter().map(probe).collect()
    }

    /// Whether the time of [`Self::advance`] is bounded by the size of a page.
    pub fn is_quick(&self) -> bool {
        self.selector().is_none_or(|selector| selector.is_quick)
    }

    /// Whether it groups or orders, and so gives nothing until it has read everything.
    pub fn summarizes(&self) -> bool {
        self.selector().is_some_and(|selector| selector.summarizes())
    }

    /// The bytes of groups and rows that it holds.
    pub fn size(&self) -> usize {
        self.selector().map_or(0, |selector| selector.size())
    }

    /// Adds to the response, given the answer to [`Self::next_read`] if there was one.
    pub fn advance(&mut self, page: Option<&Page>) {
        let outcome = match (page, &mut self.showing) {
            _ if self.failure.is_some() => Ok(()),
            (Some(page), _) => self.accept(page),
            (None, Showing::Selected(selector)) => selector.write_more(&mut self.response),
            (None, Showing::Picked(_)) => Ok(()),
        };
        outcome.unwrap_or_else(|error| self.fail(error));
    }

    fn accept(&mut self, page: &Page) -> Result<(), Error> {
        self.lag = self.lag.max(page.lag);
        let stop = page.rows(self.table.defaulted.as_deref(), |row, arena| {
            match &mut self.showing {
                Showing::Selected(selector) => selector.add(row, arena, &mut self.response)?,
                Showing::Picked(picked) if self.response.rows() < self.limit => {
                    self.response.row(picked.show(row, arena));
                }
                Showing::Picked(_) => {}
            }
            Ok(())
        })?;
        stop.advance(&mut self.read);
        self.prepare_read();
        Ok(())
    }

    /// Runs the whole query on a worker in this process, and gives its response.
    pub fn run_in_process(mut self) -> Result<Vec<u8>, Error> {
        let (table, mut reader) = (self.table.clone(), Reader::default());
        let Workers::InProcess(monitors) = &table.workers else {
            return Err(ErrorKind::Internal.because("the table's workers are in other processes"));
        };
        while !self.is_done() {
            let page = self.next_read().map(|(_, read)| reader.read(monitors, table.stamp, read));
            let page =
                page.transpose().map_err(|it| ErrorKind::Unavailable.because(it.reason()))?;
            self.advance(page.as_ref());
        }
        self.failure.take().map_or_else(|| Ok(self.finish()), Err)
    }

    fn prepare_read(&mut self) {
        if self.read.spans.is_empty()
            && let Some(partition) = self.unread.pop()
        {
            let anywhere = self.spans.iter().filter(|(at, _)| at.is_none());
            self.read.spans.extend(anywhere.map(|(_, span)| span.clone()));
            let here = self.spans.extract_if(.., |(at, _)| *at == Some(partition));
            self.read.spans.extend(here.map(|(_, span)| span));
            self.read.partition = partition;
        }
        if self.selector().is_some_and(|selector| selector.passes_all()) {
            self.read.max_rows = self.limit.saturating_sub(self.response.rows());
        }
    }
}

fn one_key(
    table: &Table,
    key: &[Value<'_>],
    starts: RangeInclusive<i64>,
) -> (Option<Partition>, Span) {
    let mut from = Vec::with_capacity(32);
    key::write(key, &mut from);
    (table.partition_of(key, &from), Span { from, reach: Reach::OneKey, starts })
}

/// The starts of the windows that can be within the query's bounds.
fn starts(query: &weir_sql::Pull) -> RangeInclusive<i64> {
    let (first_end, last_end) = (*query.window_end.start(), *query.window_end.end());
    let (first, last) = match query.relation.window {
        // An end that overflows is the last instant, so no bound at that instant narrows the starts.
        Some(KeyWindow::Tumbling { size } | KeyWindow::Hopping { size }) if last_end < i64::MAX => {
            (first_end.saturating_sub(size), last_end.saturating_sub(size))
        }
        Some(KeyWindow::Tumbling { size } | KeyWindow::Hopping { size }) => {
            (first_end.saturating_sub(size), last_end)
        }
        Some(KeyWindow::Session) | None => (i64::MIN, last_end),
    };
    first.max(*query.window_start.start())..=last.min(*query.window_start.end())
}

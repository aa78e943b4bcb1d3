//! A pull query on a table: says which page to read next, and turns pages into the result.
//!
//! It does no I/O, so it holds one page at a time whoever fetches them.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use weir_engine::Evaluator;
use weir_plan::{Expr, ExprKind, KeyWindow};
use weir_sql::Keys;
use weir_types::{Arena, Partition, Value, key};

use crate::wire::{Reach, Row, Span};
use crate::{Ending, Error, ErrorKind, Page, Read, Reader, Response, Shape, Table, Workers};

/// The most that a page's rows may grow to under a query's expressions.
const RESULT_BYTES: usize = 32 << 20;

pub struct Pull {
    table: Arc<Table>,
    selection: Selection,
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

/// What becomes of a stored row.
pub(crate) enum Selection {
    /// Its key, its window's bounds if it has any, and its other columns.
    Whole,
    Computed {
        predicate: Option<Expr>,
        projection: Vec<Expr>,
    },
}

impl Pull {
    pub(crate) fn compile(
        table: Arc<Table>,
        query: weir_sql::Pull,
        max_lag: u64,
        shape: Shape,
    ) -> Self {
        static QUERIES: AtomicU64 = AtomicU64::new(0);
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
        let id = format!("query_{}", QUERIES.fetch_add(1, Ordering::Relaxed));
        let response = Response::finite(shape, &id, query.columns);
        let selection =
            Selection::Computed { predicate: query.predicate, projection: query.projection };
        Self::new(table, selection, spans, query.limit.unwrap_or(u64::MAX), max_lag, response)
    }

    pub(crate) fn new(
        table: Arc<Table>,
        selection: Selection,
        spans: Vec<(Option<Partition>, Span)>,
        limit: u64,
        max_lag: u64,
        response: Response,
    ) -> Self {
        let known: Option<Vec<_>> = spans.iter().map(|(partition, _)| *partition).collect();
        let mut unread =
            known.unwrap_or_else(|| (0..table.layout.partitions()).map(Partition).collect());
        unread.sort_unstable_by(|a, b| b.cmp(a));
        unread.dedup();
        let read = Read {
            table: table.fingerprint,
            partition: Partition(0),
            max_lag: Some(max_lag),
            max_rows: u64::MAX,
            spans: Default::default(),
        };
        let mut pull = Self {
            table,
            selection,
            spans,
            unread,
            read,
            limit,
            response,
            lag: None,
            failure: None,
        };
        pull.prepare_read();
        pull
    }

    pub fn table(&self) -> &Table {
        &self.table
    }

    pub fn response(&mut self) -> &mut Response {
        &mut self.response
    }

    /// The page that is needed next, unless the query has ended.
    pub fn next_read(&self) -> Option<&Read> {
        let wants_more = self.failure.is_none() && self.response.rows() < self.limit;
        Some(&self.read).filter(|read| wants_more && !read.spans.is_empty())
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

    /// Whether [`Self::accept`] calls no function, so that its time is bounded by the page's size.
    pub fn is_quick(&self) -> bool {
        match &self.selection {
            Selection::Whole => true,
            Selection::Computed { predicate, projection } => {
                projection.len() <= 256 && predicate.iter().chain(projection).all(is_plain)
            }
        }
    }

    /// Takes the answer to [`Self::next_read`], and adds its rows to the response.
    pub fn accept(&mut self, page: &Page) {
        self.lag = self.lag.max(page.lag);
        if let Err(error) = self.write_rows(page) {
            self.fail(error);
        }
    }

    fn write_rows(&mut self, page: &Page) -> Result<(), Error> {
        let (response, limit) = (&mut self.response, self.limit);
        let is_wanted = |it: &Response| it.rows() < limit && it.waiting() <= RESULT_BYTES;
        let defaulted = self.table.defaulted.as_deref();
        let stop = match &self.selection {
            Selection::Whole => page.rows(defaulted, |row, _| response.row(&whole(row)))?,
            Selection::Computed { predicate, projection } => {
                let predicate = predicate.as_ref().map(evaluator).transpose()?;
                let projection = projection.iter().map(evaluator).collect::<Result<Vec<_>, _>>()?;
                page.rows(defaulted, |row, arena| {
                    let Row { key, window, values, timestamp } = *row;
                    let passes = |test: &Evaluator| {
                        test.eval(key, window, values, timestamp, arena) == Value::Boolean(true)
                    };
                    if is_wanted(response) && predicate.as_ref().is_none_or(passes) {
                        let result = projection
                            .iter()
                            .map(|it| it.eval(key, window, values, timestamp, arena));
                        response.row(arena.alloc_slice_fill_iter(result));
                    }
                })?
            }
        };
        if self.response.waiting() > RESULT_BYTES {
            return Err(ErrorKind::TooLarge.because(format_args!(
                "one page of rows gives more than the limit of {} MiB; select less of each row",
                RESULT_BYTES >> 20
            )));
        }
        stop.advance(&mut self.read);
        self.prepare_read();
        Ok(())
    }

    /// Runs the whole query on a worker in this process, and gives its response.
    pub fn run_in_process(mut self) -> Result<Vec<u8>, Error> {
        let Workers::InProcess(monitor) = &self.table.workers else {
            return Err(ErrorKind::Internal.because("the table's workers are in other processes"));
        };
        let reader = Reader::new(monitor.clone());
        while let Some(read) = self.next_read() {
            let page = reader.read(read).map_err(|it| ErrorKind::Unavailable.because(it.reason))?;
            self.write_rows(&page)?;
        }
        Ok(self.finish())
    }

    fn prepare_read(&mut self) {
        if self.read.spans.is_empty()
            && let Some(partition) = self.unread.pop()
        {
            let here = self.spans.iter().filter(|(at, _)| at.is_none_or(|at| at == partition));
            self.read.spans.extend(here.map(|(_, span)| span.clone()));
            self.read.partition = partition;
        }
        if matches!(self.selection, Selection::Computed { predicate: None, .. }) {
            self.read.max_rows = self.limit.saturating_sub(self.response.rows());
        }
    }
}

pub(crate) fn one_key(
    table: &Table,
    key: &[Value<'_>],
    starts: RangeInclusive<i64>,
) -> (Option<Partition>, Span) {
    let mut from = Vec::with_capacity(32);
    key::write(key, &mut from);
    (table.partition_of(key, &from), Span { from, reach: Reach::OneKey, starts })
}

pub(crate) fn evaluator(expr: &Expr) -> Result<Evaluator, Error> {
    Evaluator::new(expr).map_err(|error| ErrorKind::BadStatement.because(error))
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

fn whole<'a>(row: &Row<'a>) -> Vec<Value<'a>> {
    let bounds = row.window.iter().flat_map(|it| [it.start, it.end]).map(|it| Value::BigInt(it.0));
    row.key.iter().copied().chain(bounds).chain(row.values.iter().copied()).collect()
}

fn is_plain(expr: &Expr) -> bool {
    use ExprKind::*;
    match &expr.kind {
        Literal(_) | Column(_) | Key(_) | RowTime | WindowStart | WindowEnd => true,
        Compare { left, right, .. } => is_plain(left) && is_plain(right),
        Cast(operand) => is_plain(operand),
        And(operands) => operands.len() <= 16 && operands.iter().all(is_plain),
        _ => false,
    }
}

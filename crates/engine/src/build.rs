//! Compiles a stage of a plan into recipes, from which each of its tasks makes its operators.

use std::cell::RefCell;
use std::rc::Rc;

use weir_formats::{Part, Registry};
use weir_plan::{
    ForeignKeyJoin, Join, JoinKind, Node, Plan, Purpose, Relation, RelationKind, Sink, Stage, Step,
    TimeSource, WindowShape,
};
use weir_types::Partition;

use crate::aggregate::{Calls, Combine, Hops, PaneRules, Regroup};
use crate::columns::Columns;
use crate::deduplicate::Deduplicate;
use crate::expression::Expression;
use crate::flow::{Operator, Outcome, Port, Side};
use crate::holder::{Holder, is_filtered};
use crate::join::{Lookup, Match, Refer, Sides, StreamRules, StreamTable, Streams};
use crate::shuffle::{Latest, Notes, Route, Send};
use crate::sink::{Deliver, Discard, PartEncoder, Topic, Write};
use crate::source::Source;
use crate::state::{Ledger, Opener, STATEFUL_OPERATORS};
use crate::stateless::{Explode, Rekey, Select, View};
use crate::table::{Expire, KeyLayout, Readable};
use crate::{BuildError, Settings};

type Made = Box<dyn Operator>;
type Make = dyn Fn(Partition, &Rc<Ledger>) -> Made;
type Open = dyn Fn(&mut Opener<'_>) -> Outcome<Made>;

/// Makes one operator for a task.
pub(crate) enum Recipe {
    Stateless(Box<Make>),
    Stateful(Box<Open>),
}

impl Recipe {
    fn stateless<O: Operator + 'static>(
        make: impl Fn(Partition, &Rc<Ledger>) -> O + 'static,
    ) -> Self {
        Self::Stateless(Box::new(move |partition, ledger| Box::new(make(partition, ledger))))
    }

    fn shared(operator: impl Operator + Clone + 'static) -> Self {
        Self::stateless(move |_, _| operator.clone())
    }

    pub fn stateful<O: Operator + 'static>(
        open: impl Fn(&mut Opener<'_>) -> Outcome<O> + 'static,
    ) -> Self {
        Self::Stateful(Box::new(move |opener| Ok(Box::new(open(opener)?))))
    }
}

/// An input of a stage, and the operator that it feeds.
pub(crate) struct Inlet {
    /// None for a shuffle.
    pub source: Option<RefCell<Source>>,
    pub port: Port,
}

/// A compiled stage. Its last operator is first, and each feeds one before it.
#[derive(Default)]
pub(crate) struct Blueprint {
    pub operators: Vec<(Recipe, Port)>,
    pub inlets: Vec<Inlet>,
}

pub(crate) fn stage(
    plan: &Plan,
    stages: &[Stage<'_>],
    stage: &Stage<'_>,
    settings: Settings,
    registry: &dyn Registry,
) -> Result<Blueprint, BuildError> {
    let mut builder = Builder { blueprint: Blueprint::default(), plan, settings };
    let end = match stage.reader {
        Some(reader) => builder.shuffle(stage, &stages[reader.index()], registry)?,
        None => builder.sink(registry)?,
    };
    builder.node(stage.root, end)?;
    let operators = builder.blueprint.operators.iter();
    let stateful = operators.filter(|(recipe, _)| matches!(recipe, Recipe::Stateful(_))).count();
    if stateful > STATEFUL_OPERATORS.into() {
        return Err(BuildError::Plan(format!(
            "it has more than the limit of {STATEFUL_OPERATORS} steps with state and no shuffle between them; split the query"
        )));
    }
    Ok(builder.blueprint)
}

/// The table of results that a plan ends in.
pub(crate) fn readable(plan: &Plan) -> Result<Rc<dyn Readable>, BuildError> {
    if plan.sink.table().is_none() {
        return Err(BuildError::plan("its result is not a table"));
    }
    if !Holder::ends_at(&plan.root) {
        return Ok(Holder::keeping(&plan.root, true)?.rows);
    }
    let (view, node) = View::within(plan, &plan.root)?;
    Ok(Holder::new(node, view, true)?.rows)
}

struct Builder<'a> {
    blueprint: Blueprint,
    plan: &'a Plan,
    settings: Settings,
}

impl Builder<'_> {
    /// Adds an operator that feeds `to`, and gives its left input.
    fn add(&mut self, recipe: Recipe, to: Port) -> Port {
        self.blueprint.operators.push((recipe, to));
        Port { position: self.blueprint.operators.len() - 1, side: Side::Left }
    }

    /// Adds the operator that feeds none.
    fn add_last(&mut self, recipe: Recipe) -> Port {
        self.add(recipe, Port { position: 0, side: Side::Left })
    }

    fn sink(&mut self, registry: &dyn Registry) -> Result<Port, BuildError> {
        let plan = self.plan;
        let write = |relation: &Relation| -> Result<_, BuildError> {
            let topic = Rc::new(Topic::new(relation, registry)?);
            Ok(Recipe::stateless(move |_, _| Write::new(topic.clone())))
        };
        let end = self.add_last(match &plan.sink {
            Sink::Create(relation) => write(relation)?,
            // The stream's TIMESTAMP is for its readers: an inserted row keeps its own time.
            Sink::Insert(relation) => {
                write(&Relation { time: TimeSource::Record, ..relation.clone() })?
            }
            Sink::Materialize(_) => Recipe::stateless(|_, _| Discard),
            Sink::Caller { .. } => Recipe::stateless(|_, _| Deliver),
        });
        let needs_rows = plan.root.kind() == RelationKind::Table
            && (plan.sink.table().is_some() || is_filtered(&plan.root));
        if needs_rows && !Holder::ends_at(&plan.root) {
            return Ok(self.add(Holder::keeping(&plan.root, self.settings.coalesce)?.recipe, end));
        }
        Ok(end)
    }

    fn shuffle(
        &mut self,
        stage: &Stage<'_>,
        reader: &Stage<'_>,
        registry: &dyn Registry,
    ) -> Result<Port, BuildError> {
        let root = stage.root;
        let panes = if self.settings.coalesce { panes(root, reader)? } else { None };
        let notes = match panes {
            Some(_) => Notes::Partials,
            None if is_source_table(root) => Notes::Origins,
            None => Notes::Passed,
        };
        let anchor = reader.anchor().filter(|_| reader.is_keyed() && !stage.broadcasts());
        let anchor = anchor.map(|anchor| PartEncoder::new(anchor, Part::Key, registry));
        let route = Route { columns: Columns::of(root)?, anchor: anchor.transpose()?, notes };
        let (key_columns, route) = (route.columns.key.len(), Rc::new(route));
        let send = Recipe::stateless(move |partition, _| Send::new(route.clone(), partition));
        let end = self.add_last(send);
        Ok(panes.map(Rc::new).map_or(end, |panes| {
            let combine = move |_, ledger: &_| Combine::new(panes.clone(), key_columns, ledger);
            self.add(Recipe::stateless(combine), end)
        }))
    }

    /// Adds `node` and all below it in the stage.
    fn node(&mut self, node: &Node, mut to: Port) -> Result<(), BuildError> {
        let (view, node) = View::within(self.plan, node)?;
        if Holder::ends_at(node) {
            to = self.add(Holder::new(node, view, self.settings.coalesce)?.recipe, to);
        } else {
            if !view.is_empty() {
                to = self.add(Recipe::shared(Select(Rc::new(view), node.kind())), to);
            }
            if let Some(recipe) = recipe(node)? {
                to = self.add(recipe, to);
            }
        }
        let source = match node {
            Node::Scan(scan) => {
                let is_timed = moves_time(node, self.plan);
                let max_skew = is_timed.then_some(self.settings.max_clock_skew);
                Some(RefCell::new(Source::new(scan, max_skew)?))
            }
            Node::Shuffle { .. } | Node::Broadcast { .. } => None,
            Node::Union { inputs } => return inputs.iter().try_for_each(|it| self.node(it, to)),
            _ => {
                let mut inputs = node.inputs().into_iter().zip([Side::Left, Side::Right]);
                return inputs.try_for_each(|(input, side)| self.node(input, Port { side, ..to }));
            }
        };
        self.blueprint.inlets.push(Inlet { source, port: to });
        Ok(())
    }
}

/// The operator of a node that is neither in a view nor a [`Holder`], if it needs one.
fn recipe(node: &Node) -> Result<Option<Recipe>, BuildError> {
    let input = Columns::of(node.inputs().first().unwrap_or(&node))?;
    let keys = KeyLayout::of(&input);
    Ok(Some(match node {
        Node::Shuffle { input } | Node::Broadcast { input } if is_source_table(input) => {
            Recipe::stateful(move |at| Latest::open(keys, at))
        }
        &Node::Deduplicate { ttl, .. } => {
            Recipe::stateful(move |at| Deduplicate::open(keys, ttl, at))
        }
        &Node::Expire { ttl, .. } => Recipe::stateful(move |at| Expire::open(keys, ttl, at)),
        Node::Lookup(lookup) => {
            let sides = sides(&lookup.stream, &lookup.table, lookup.kind)?;
            let keys = KeyLayout::of(&Columns::of(&lookup.table)?);
            let key: Rc<[_]> = Rc::new([Expression::key(&lookup.key)?]);
            Recipe::stateful(move |at| {
                Lookup::open(StreamTable::open(sides, keys, at)?, key.clone(), at)
            })
        }
        Node::Rekey { key, purpose, .. } => {
            let key: Rc<[_]> = key.iter().map(Expression::key).collect::<Result<_, _>>()?;
            if *purpose == Purpose::Group && node.kind() == RelationKind::Table {
                Recipe::stateful(move |at| Regroup::open(key.clone(), keys, at))
            } else {
                Recipe::shared(Rekey(key, *purpose))
            }
        }
        Node::Explode { calls, .. } => {
            let calls = calls.iter().map(Expression::table_call);
            Recipe::shared(Explode(calls.collect::<Result<_, _>>()?))
        }
        Node::Join(join) => {
            let Join { left, right, kind, within } = &**join;
            let sides = sides(left, right, *kind)?;
            match *within {
                Some(within) => {
                    let inputs = [input, Columns::of(right)?];
                    let rules = Rc::new(StreamRules { sides, within, inputs });
                    Recipe::stateful(move |at| Streams::open(rules.clone(), at))
                }
                None => Recipe::stateful(move |at| StreamTable::open(sides, keys, at)),
            }
        }
        Node::ForeignKeyJoin(join) => match &**join {
            ForeignKeyJoin { step: Step::Refer { foreign_key }, .. } => {
                let key: Rc<[_]> = Rc::new([Expression::key(foreign_key)?]);
                Recipe::stateful(move |at| Refer::open(key.clone(), keys, at))
            }
            ForeignKeyJoin { input, step: Step::Match { right, kind } } => {
                let sides = sides(input, right, *kind)?;
                Recipe::stateful(move |at| Match::open(sides, keys, at))
            }
            ForeignKeyJoin { step: Step::Settle, .. } => return Ok(None),
        },
        _ => return Ok(None),
    }))
}

pub(crate) fn sides(left: &Node, right: &Node, kind: JoinKind) -> Result<Sides, BuildError> {
    Ok(Sides { kind, widths: [Columns::of(left)?.row.len(), Columns::of(right)?.row.len()] })
}

/// Whether a timestamp of `scan` can close or expire anything in `plan`.
fn moves_time(scan: &Node, plan: &Plan) -> bool {
    let is_stream = scan.kind() == RelationKind::Stream;
    plan.root.descendants().into_iter().any(|node| match node {
        Node::Aggregate(it) => is_stream && (it.window.is_some() || it.ttl.is_some()),
        Node::Join(join) => is_stream && join.within.is_some(),
        Node::Rank(rank) => is_stream && rank.ttl.is_some(),
        Node::Deduplicate { ttl, .. } => is_stream && ttl.is_some(),
        Node::Expire { .. } => is_stream || node.descendants().contains(&scan),
        _ => false,
    })
}

/// Whether `node` gives a table's rows as its topic has them, where a key may be in any partition.
fn is_source_table(node: &Node) -> bool {
    match node {
        Node::Scan(scan) => scan.source.kind == RelationKind::Table,
        Node::Filter { input, .. }
        | Node::Project { input, .. }
        | Node::Rekey { input, purpose: Purpose::Partition, .. } => is_source_table(input),
        _ => false,
    }
}

/// How the rows of `root` can be combined, if they go straight to an aggregate that allows it.
fn panes(root: &Node, reader: &Stage<'_>) -> Result<Option<PaneRules>, BuildError> {
    // Two shuffles of a stage may be equal, and feed different aggregates.
    let reads_root =
        |input: &Node| matches!(input, Node::Shuffle { input } if std::ptr::eq(&**input, root));
    let aggregate = reader.nodes().into_iter().find_map(|node| match node {
        Node::Aggregate(aggregate) if reads_root(&aggregate.input) => Some(aggregate),
        _ => None,
    });
    let Some(aggregate) = aggregate.filter(|_| root.kind() == RelationKind::Stream) else {
        return Ok(None);
    };
    let hops = match aggregate.window.map(|window| (window.shape, window.grace)) {
        None => None,
        Some((WindowShape::Time { size, advance }, grace)) => {
            Some(Hops::new(size, advance, grace)?)
        }
        Some((WindowShape::Session { .. }, _)) => return Ok(None),
    };
    let calls = Calls::new(aggregate)?;
    Ok(calls.combines.then_some(PaneRules { calls, hops, copies: 1 }))
}

//! Cuts a plan at its shuffles into stages. One partition of a stage is a task.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Node, Plan, Purpose, Relation, RelationKind, Scan, Step};

/// A stage's position in [`Plan::stages`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StageId(pub u8);

/// The part of a plan between shuffles.
#[derive(Clone, Debug)]
pub struct Stage<'a> {
    pub id: StageId,
    /// The last node. Its rows go to the shuffle that `reader` reads, or else to the sink.
    pub root: &'a Node,
    pub reader: Option<StageId>,
    /// From left to right.
    pub inputs: Vec<Input<'a>>,
    broadcasts: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Input<'a> {
    Source(&'a Scan),
    /// The shuffle that stage `from` writes, whose last node is `root`.
    Shuffle {
        from: StageId,
        root: &'a Node,
    },
}

impl Plan {
    /// Each stage comes after those that feed it, so the last one writes the sink.
    pub fn stages(&self) -> Vec<Stage<'_>> {
        let mut stages = Vec::new();
        cut(&self.root, false, &mut stages);
        stages
    }

    /// Puts a shuffle after each source that `moves`, where its stage relies on its placement or
    /// merges it with others.
    pub fn repartition(&mut self, moves: &impl Fn(&Relation) -> bool) {
        repartition(&mut self.root, false, moves);
    }
}

fn cut<'a>(root: &'a Node, broadcasts: bool, stages: &mut Vec<Stage<'a>>) -> StageId {
    let mut inputs = Vec::new();
    gather(root, stages, &mut inputs);
    let id = StageId(stages.len() as u8);
    for input in &inputs {
        if let Input::Shuffle { from, .. } = input {
            stages[from.index()].reader = Some(id);
        }
    }
    stages.push(Stage { id, root, reader: None, inputs, broadcasts });
    id
}

fn gather<'a>(node: &'a Node, stages: &mut Vec<Stage<'a>>, inputs: &mut Vec<Input<'a>>) {
    match node {
        Node::Scan(scan) => inputs.push(Input::Source(scan)),
        Node::Shuffle { input } | Node::Broadcast { input } => {
            let from = cut(input, matches!(node, Node::Broadcast { .. }), stages);
            inputs.push(Input::Shuffle { from, root: input });
        }
        _ => node.inputs().into_iter().for_each(|input| gather(input, stages, inputs)),
    }
}

/// `keyed` says that something later in this stage needs equal keys to meet.
fn repartition(node: &mut Node, keyed: bool, moves: &impl Fn(&Relation) -> bool) {
    let wanted = match &*node {
        Node::Scan(scan) => keyed && moves(&scan.source),
        // A stream moves as late as it can. A table moves at once, to where its old rows are.
        Node::Rekey { input, purpose: Purpose::Group, .. }
        | Node::Filter { input, .. }
        | Node::Project { input, .. } => {
            keyed && input.kind() == RelationKind::Stream && reads_only(input, moves)
        }
        _ => false,
    };
    if wanted {
        *node = Node::Shuffle { input: Box::new(node.clone()) };
        return;
    }
    match node {
        Node::Scan(_) => {}
        Node::Shuffle { input } | Node::Broadcast { input } => repartition(input, false, moves),
        Node::Union { inputs } => inputs.iter_mut().for_each(|it| repartition(it, true, moves)),
        Node::Deduplicate { input, .. } => repartition(input, true, moves),
        Node::Rank(rank) => repartition(&mut rank.input, true, moves),
        Node::Lookup(lookup) => {
            repartition(&mut lookup.stream, keyed, moves);
            repartition(&mut lookup.table, false, moves);
        }
        Node::Filter { input, .. }
        | Node::Project { input, .. }
        | Node::Rekey { input, .. }
        | Node::Explode { input, .. }
        | Node::Expire { input, .. } => repartition(input, keyed, moves),
        Node::Aggregate(aggregate) => repartition(&mut aggregate.input, true, moves),
        Node::Join(join) => {
            repartition(&mut join.left, true, moves);
            repartition(&mut join.right, true, moves);
        }
        Node::ForeignKeyJoin(join) => {
            repartition(&mut join.input, keyed, moves);
            if let Step::Match { right, .. } = &mut join.step {
                repartition(right, true, moves);
            }
        }
    }
}

/// Whether `node` is a chain without state or shuffles from one source that passes `test`.
fn reads_only(node: &Node, test: &impl Fn(&Relation) -> bool) -> bool {
    match node {
        Node::Scan(scan) => test(&scan.source),
        Node::Filter { input, .. } | Node::Project { input, .. } | Node::Explode { input, .. } => {
            reads_only(input, test)
        }
        _ => false,
    }
}

impl<'a> Stage<'a> {
    /// The stage's own nodes, each after its inputs. Shuffles that it reads are left out.
    pub fn nodes(&self) -> Vec<&'a Node> {
        fn own(node: &Node) -> Vec<&Node> {
            match node {
                Node::Shuffle { .. } | Node::Broadcast { .. } => vec![],
                _ => node.inputs().into_iter().flat_map(own).chain([node]).collect(),
            }
        }
        own(self.root)
    }

    /// Whether its results are right only when equal keys meet in one task.
    pub fn is_keyed(&self) -> bool {
        self.nodes().into_iter().any(Node::is_keyed)
    }

    /// Whether each row that it shuffles goes to every task of its reader.
    pub fn broadcasts(&self) -> bool {
        self.broadcasts
    }

    /// Whether it looks a stream's rows up in a table.
    pub fn joins_stream_to_table(&self) -> bool {
        self.nodes().iter().any(|node| match node {
            Node::Join(join) => join.left.kind() != join.right.kind(),
            other => matches!(other, Node::Lookup(_)),
        })
    }

    /// The sources that it reads in place.
    pub fn sources(&self) -> impl Iterator<Item = &'a Relation> {
        self.inputs.iter().filter_map(|input| match input {
            Input::Source(scan) => Some(&scan.source),
            Input::Shuffle { .. } => None,
        })
    }

    /// The source whose key bytes say which task owns a key. With none, the canonical key does.
    pub fn anchor(&self) -> Option<&'a Relation> {
        self.sources().next()
    }
}

impl Input<'_> {
    pub fn kind(&self) -> RelationKind {
        match self {
            Self::Source(scan) => scan.source.kind,
            Self::Shuffle { root, .. } => root.kind(),
        }
    }
}

impl StageId {
    pub fn index(self) -> usize {
        self.0.into()
    }
}

impl fmt::Display for StageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

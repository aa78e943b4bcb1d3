//! Chooses where each query starts, so that its sink has no gap and no repeat.

use weir_plan::{
    JoinKind, Node, Padding, Plan, Relation, RelationKind, Sink, WindowShape, Windowing,
};
use weir_runtime::{QueryId, Refusal, Request, Start};

use super::draft::Draft;
use super::spell::duration;

/// How long Kafka keeps a record unless it is told otherwise, in milliseconds.
const USUAL_RETENTION: i64 = 7 * 86_400_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// ksqlDB runs the queries, and their consumer groups were asked for.
    Takeover,
    /// ksqlDB may run them.
    Unknown,
    Fresh,
    Shadow,
}

#[derive(Clone, Default)]
pub struct Choice {
    pub from: Option<Position>,
    /// A consumer group.
    pub emit_from: Option<String>,
    pub seeds: bool,
    pub suspends: bool,
    /// For whoever reads the resource. It has none of the user's text.
    pub comment: String,
    /// What must be so for it to be right.
    pub conditions: Vec<String>,
    /// Why there is no safe start, and what to do.
    pub danger: Option<String>,
}

#[derive(Clone)]
pub enum Position {
    Earliest,
    Latest,
    Group(String),
}

pub fn choose(draft: &Draft, purpose: Purpose) -> Choice {
    let Some(plan) = draft.writer() else { return Choice::default() };
    let mut choice = match (purpose, &draft.group) {
        (Purpose::Shadow, _) => return Choice::default(),
        (Purpose::Fresh, _) => {
            let from = draft.starts_late.then_some(Position::Latest);
            return Choice { from, ..Choice::default() };
        }
        (Purpose::Unknown, _) => held(plan, None),
        (Purpose::Takeover, None) => {
            held(plan, Some("its query's id is not known; give it with --query-id".to_owned()))
        }
        (Purpose::Takeover, Some(group)) => takeover(plan, group).unwrap_or_else(|why| {
            let replay = format!(
                "{why}. If its input still has every record that counts, and none from before the \
                 query began, set startFrom: {{position: Earliest}} and emitFrom: \
                 {{consumerGroup: {group}}}"
            );
            held(plan, Some(replay))
        }),
    };
    if draft.is_paused {
        choice.suspends = true;
        choice.comment += "\nIt is suspended, as ksqlDB's query is paused.";
    }
    choice
}

/// With no start, a query stalls on a sink that has records. That does not hold back an INSERT,
/// which expects them, or a query that ksqlDB has run and whose sink happens to be empty.
fn held(plan: &Plan, danger: Option<String>) -> Choice {
    let suspends = danger.is_some() || matches!(plan.sink, Sink::Insert(_));
    let comment =
        if suspends { "No safe start is known. Set startFrom, then remove this." } else { "" };
    Choice { suspends, danger, comment: comment.to_owned(), ..Choice::default() }
}

/// State that comes from tables is built again from them. State that comes from a stream is either
/// a total, which only the sink still has, or a window's worth of input, which is read again.
fn takeover(plan: &Plan, group: &str) -> Result<Choice, String> {
    let warm = Choice {
        from: Some(Position::Earliest),
        emit_from: Some(group.to_owned()),
        ..Choice::default()
    };
    if plan.sources().all(|source| source.kind == RelationKind::Table) {
        let comment = "It reads its tables whole, and writes only the changes that ksqlDB has not.";
        return Ok(Choice { comment: comment.to_owned(), ..warm });
    }
    let Needs { mut history, aggregate, pads_late } = Needs::of(plan);
    let mut conditions = Vec::new();
    let seeds = match (aggregate, plan.sink.written()) {
        (Some(None), Some(sink)) => {
            check_seed(plan).map_err(|refusal| refusal.to_string())?;
            conditions.push(format!("`{}` must have each key's last row", sink.topic.name));
            true
        }
        (Some(Some(window)), Some(sink)) => {
            let (WindowShape::Time { size: length, .. } | WindowShape::Session { gap: length }) =
                window.shape;
            let open = length.saturating_add(window.grace);
            let kept =
                check_seed(plan).ok().and_then(|()| must_keep(sink, open, window.retention).ok());
            let seeds = kept.is_some();
            conditions.extend(kept);
            if !seeds {
                history = Some(history.unwrap_or(0).saturating_add(open));
            }
            if !seeds && matches!(window.shape, WindowShape::Session { .. }) {
                conditions.push("no open session may have lost input to retention".to_owned());
            }
            seeds
        }
        _ => false,
    };

    let Some(history) = history else {
        let totals = if seeds { ", with the totals that its sink has" } else { "" };
        return Ok(Choice {
            from: Some(Position::Group(group.to_owned())),
            seeds,
            conditions,
            comment: format!("It goes on from where ksqlDB stops{totals}."),
            ..Choice::default()
        });
    };
    for source in plan.sources() {
        conditions.push(match source.kind {
            RelationKind::Stream => must_keep(source, history, 0)?,
            RelationKind::Table => format!(
                "old input joins the rows that `{}` still has, so compaction must have left it \
                 the last {}",
                source.topic.name,
                duration(history)
            ),
        });
    }
    if pads_late {
        conditions.push(
            "ksqlDB pads unmatched rows once a second, and only as records come, so those that \
             were due in its last second can be missed"
                .to_owned(),
        );
    }
    let totals = if seeds { ", takes its totals from its sink," } else { "," };
    let comment =
        format!("It reads old input in silence{totals} and writes from where ksqlDB stops.");
    Ok(Choice { seeds, conditions, comment, ..warm })
}

/// Says that a topic must have the last `millis` of its records, unless it seems not to. If the
/// SQL gives it no retention, it keeps `least`, or what Kafka usually does.
fn must_keep(relation: &Relation, millis: i64, least: i64) -> Result<String, String> {
    let (topic, needed) = (&relation.topic.name, duration(millis));
    match relation.topic.retention_ms.unwrap_or(USUAL_RETENTION.max(least)) {
        kept if (0..millis).contains(&kept) => Err(format!(
            "it needs {needed} of `{topic}`, which seems to keep only {}",
            duration(kept)
        )),
        _ => Ok(format!("`{topic}` must have the last {needed}")),
    }
}

/// By the rule that a deployment is held to.
fn check_seed(plan: &Plan) -> Result<(), Refusal> {
    let request = Request::new(QueryId::new("", "", ""), plan.clone());
    Request { seed_from_sink: true, start: Some(Start::Latest), ..request }.check_seed()
}

/// What a query that reads a stream remembers.
#[derive(Default)]
struct Needs {
    /// How many milliseconds of input its joins of streams hold.
    history: Option<i64>,
    /// The window of its aggregate, if it has an aggregate.
    aggregate: Option<Option<Windowing>>,
    pads_late: bool,
}

impl Needs {
    fn of(plan: &Plan) -> Self {
        let mut needs = Self::default();
        for node in plan.root.descendants() {
            match node {
                Node::Aggregate(aggregate) => needs.aggregate = Some(aggregate.window),
                Node::Join(join) => {
                    let Some(within) = join.within else { continue };
                    let spans = [within.before, within.after, within.grace];
                    needs.history = Some(
                        spans.into_iter().fold(needs.history.unwrap_or(0), i64::saturating_add),
                    );
                    needs.pads_late |=
                        join.kind != JoinKind::Inner && within.padding == Padding::AfterGrace;
                }
                _ => {}
            }
        }
        needs
    }
}

//! Lays a plan's tasks out on its topics' partitions and on workers.

use std::collections::BTreeSet;

use weir_plan::{FORMAT_VERSION, Input, Plan};

use super::assign::assign;
use super::placement::Placement;
use super::{CoPartitioning, Refusal, Request, topics};
use crate::deployment::has_state;
use crate::{Deployment, Epoch, Layout, Mode, Offsets, Ordinal, QueryId};

/// A deployment of the request's plan with no state yet, whose state version is above `after`.
pub fn fresh(
    request: &Request,
    placement: &Placement<'_>,
    after: u32,
) -> Result<Deployment, Refusal> {
    let repartitioned = match request.co_partitioning {
        CoPartitioning::Repartition => placement.misplaced(&request.plan)?,
        CoPartitioning::Require | CoPartitioning::Trust => BTreeSet::new(),
    };
    let mut deployment = Deployment {
        version: FORMAT_VERSION,
        query: request.query.clone(),
        owner: request.owner.clone(),
        workload: request.workload.clone(),
        origin: request.origin.clone(),
        state_version: after + 1,
        newest_version: after + 1,
        requested_version: request.state_version,
        epoch: Epoch(0),
        progress_id: String::new(),
        plan: shuffled(&request.plan, &repartitioned),
        repartitioned,
        mode: Mode::Live,
        is_moving: false,
        workers: request.workers,
        stages: Vec::new(),
        source_partitions: Default::default(),
        sink_partitions: 0,
        starts: Offsets::new(),
        history: Default::default(),
        upstreams: Default::default(),
        eras: Vec::new(),
        announced: None,
        following: None,
        settings: request.settings,
        accepted: request.accepted.clone(),
        created: Default::default(),
        retired: BTreeSet::new(),
        rebuild: None,
    };
    fit(&mut deployment, request, placement)?;
    deployment.progress_id = topics::progress(placement.log, &request.query)?;
    while topics::are_taken(placement.log, &deployment)? {
        deployment.state_version += 1;
        deployment.newest_version += 1;
    }
    Ok(deployment)
}

/// `plan`, with a shuffle after each of `sources`.
pub fn shuffled(plan: &Plan, sources: &BTreeSet<String>) -> Plan {
    let mut plan = plan.clone();
    plan.repartition(&|source| sources.contains(&source.name));
    plan
}

/// Lays the deployment out on its topics as they are now, and checks that equal keys meet.
pub fn fit(
    deployment: &mut Deployment,
    request: &Request,
    placement: &Placement<'_>,
) -> Result<(), Refusal> {
    let mut layouts: Vec<Layout> = Vec::new();
    let stages = deployment.plan.stages();
    for stage in &stages {
        let before = deployment.stages.get(stage.id.index());
        let senders = stage.inputs.iter().filter_map(|input| match input {
            Input::Shuffle { from, .. } if !stages[from.index()].broadcasts() => {
                Some(layouts[from.index()].partitions())
            }
            _ => None,
        });
        let partitions = (placement.partitions(stage)?)
            .or(before.map(Layout::partitions))
            .or(senders.max())
            .expect("a stage has an input");
        let placed_by = before.and_then(|layout| layout.partitioner);
        let partitioner = placement.partitioner(stage, request.co_partitioning, placed_by)?;
        let (owners, standbys) = share(partitions, has_state(stage), request, before);
        layouts.push(Layout { partitioner, owners, standbys });
    }
    deployment.sink_partitions = placement.sink(&deployment.plan, layouts[0].partitions())?;
    deployment.stages = layouts;
    let sources = deployment.plan.sources().map(|it| (it.topic.name.clone(), placement.count(it)));
    deployment.source_partitions = sources.collect();
    let upstreams = request.upstreams.iter().map(|(topic, queries)| {
        (topic.clone(), queries.iter().map(QueryId::progress_topic).collect())
    });
    deployment.upstreams = upstreams.collect();
    Ok(())
}

/// The deployment with those parts of the request that apply whatever its plan and mode.
pub fn restaffed(deployment: &Deployment, request: &Request) -> Deployment {
    let mut next = Deployment {
        version: FORMAT_VERSION,
        owner: request.owner.clone(),
        workload: request.workload.clone(),
        is_moving: false,
        workers: request.workers,
        settings: request.settings,
        accepted: request.accepted.clone(),
        rebuild: deployment.rebuild.as_ref().map(|it| Box::new(restaffed(it, request))),
        ..deployment.clone()
    };
    for (stage, layout) in deployment.plan.stages().iter().zip(&mut next.stages) {
        (layout.owners, layout.standbys) =
            share(layout.partitions(), has_state(stage), request, Some(layout));
    }
    next
}

fn share(
    partitions: u32,
    has_state: bool,
    request: &Request,
    before: Option<&Layout>,
) -> (Vec<Ordinal>, Vec<Vec<Ordinal>>) {
    let copies = if has_state { request.standbys } else { 0 };
    assign(partitions, request.workers.max(1), copies, before)
}

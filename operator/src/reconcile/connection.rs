//! The task of one KafkaConnection: its clients, its catalog and its gateway.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::{ApiResource, PostParams};
use serde_json::json;
use tokio::sync::{Notify, oneshot};
use weir_api::{ConnectionStatus, KafkaConnection, SecretKey};
use weir_formats::NoRegistry;
use weir_runtime::QueryId;

use super::{Context, RECHECK, RETRY, now, sleep};
use crate::apply::objects::Objects;
use crate::build::{self, Owner, token};
use crate::decide::catalog::{self, Catalog, RegistryOnly};
use crate::decide::edit::Neighbours;
use crate::decide::health;
use crate::decide::status::Conditions;
use crate::digest::Digest;
use crate::problem::{Problem, Reason};
use crate::read::link::{Credentials, Link, blocking, read_key};
use crate::read::world::Offer;
use crate::record::Access;

const CATALOG_ANNOTATION: &str = "weir.dev/catalog";

struct Task<'a> {
    context: &'a Context,
    owner: Owner,
    objects: Objects,
    /// The clients for the spec, which may or may not reach Kafka.
    link: Option<Result<Arc<Link>, Problem>>,
    /// The generation whose Secrets were last read, and when.
    read: Option<(Option<i64>, Instant)>,
    /// Kafka takes long to say that it is down, and compiling does not wait for that.
    probe: Option<oneshot::Receiver<Result<(), Problem>>>,
    /// The last answer of Kafka to `link`.
    reached: Option<Result<(), Problem>>,
    compiled: Option<(Digest, Arc<Catalog>)>,
    status: ConnectionStatus,
}

/// Returns once the resource is deleted.
pub async fn run(context: &Context, first: &KafkaConnection, alarm: &Notify) {
    let (world, owner) = (&context.world, Owner::connection(first));
    let instance = owner.instance.clone();
    let mut task = Task {
        context,
        objects: Objects::new(context.client.clone(), instance.clone()),
        owner,
        link: None,
        read: None,
        probe: None,
        reached: None,
        compiled: None,
        status: first.status.clone().unwrap_or_default(),
    };
    while let Some(connection) = world.connection(&instance).filter(|it| it.uid() == first.uid()) {
        let timer = context.metrics.reconciles.start_timer();
        task.reconcile(&connection).await;
        drop(timer);
        sleep(alarm, RETRY).await;
    }
    task.offer(None);
}

impl Task<'_> {
    async fn reconcile(&mut self, connection: &KafkaConnection) {
        self.connect(connection).await;
        let link = match (self.link.clone(), self.reached.clone()) {
            (Some(Ok(link)), Some(reached)) => reached.map(|()| link),
            (Some(Err(problem)), _) => Err(problem),
            // A restart of the operator changes no status, so it waits for Kafka's first answer.
            _ if Some(self.status.observed_generation) == connection.metadata.generation => return,
            _ => Err(Reason::Starting.because("waiting for Kafka's first answer")),
        };
        let catalog = self.compile().await;
        self.offer(Some(Offer { catalog: catalog.clone(), link: link.clone() }));
        let problem = match &self.link.clone() {
            Some(Ok(opened)) => self.serve(&opened.access, &catalog).await.err(),
            _ => None,
        };
        self.report(connection, Problem::worst(link.err().into_iter().chain(problem))).await;
    }

    /// Follows the spec and its Secrets with the clients, and asks Kafka whether it is there.
    async fn connect(&mut self, connection: &KafkaConnection) {
        if let Some(reached) = self.probe.as_mut().and_then(FutureExt::now_or_never) {
            (self.probe, self.reached) = (None, reached.ok());
        }
        let generation = connection.metadata.generation;
        let is_same_spec = self.read.is_some_and(|(read, _)| read == generation);
        if is_same_spec && self.read.is_some_and(|(_, at)| at.elapsed() < self.patience()) {
            return;
        }
        self.read = Some((generation, Instant::now()));
        let link = self.open(connection).await;
        // Not being able to check a Secret just now says nothing against the clients.
        let is_unchecked = link.as_ref().is_err_and(|it| it.reason == Reason::ApiUnavailable);
        if is_unchecked && is_same_spec && matches!(self.link, Some(Ok(_))) {
            return;
        }
        if !matches!((&link, &self.link), (Ok(new), Some(Ok(old))) if Arc::ptr_eq(new, old)) {
            (self.probe, self.reached) = (None, None);
        }
        // A registered schema may have appeared or changed.
        self.compiled = self.compiled.take().filter(|_| connection.spec.schema_registry.is_none());
        if let (Ok(link), None) = (&link, &self.probe) {
            self.probe = Some(self.ask_kafka(link.clone()));
        }
        self.link = Some(link);
    }

    fn patience(&self) -> Duration {
        let entries = self.compiled.iter().flat_map(|(_, catalog)| catalog.values());
        let mut problems = entries.filter_map(|entry| entry.subject.as_ref().err());
        let lacks_registry = problems.any(|it| it.reason == Reason::RegistryUnavailable);
        if self.reached == Some(Ok(())) && !lacks_registry { RECHECK } else { RETRY }
    }

    async fn open(&self, connection: &KafkaConnection) -> Result<Arc<Link>, Problem> {
        let (secrets, spec) = (self.objects.api::<Secret>(), &connection.spec);
        let token = self.token(connection);
        if spec.gateway.token.is_none() && secrets.get_opt(&token.secret_name).await?.is_none() {
            let mut random = [0; 32];
            getrandom::fill(&mut random).expect("the system has random bytes");
            secrets.create(&PostParams::default(), &token::token(&self.owner, random)).await?;
        }
        read_key(&secrets, &token).await?;
        let credentials = Credentials::read(&secrets, spec, token).await?;
        match &self.link {
            Some(Ok(link)) if link.access == credentials.access => Ok(link.clone()),
            _ => {
                let namespace = &self.owner.instance.namespace;
                Link::open(&self.context.client, namespace, credentials).await.map(Arc::new)
            }
        }
    }

    fn token(&self, connection: &KafkaConnection) -> SecretKey {
        connection.spec.gateway.token.clone().unwrap_or_else(|| token::generated_key(&self.owner))
    }

    fn ask_kafka(&self, link: Arc<Link>) -> oneshot::Receiver<Result<(), Problem>> {
        let (world, instance) = (self.context.world.clone(), self.owner.instance.clone());
        let (answer, probe) = oneshot::channel();
        // It need not exist. It is a name that the ACLs of the namespace's queries cover.
        let topic =
            QueryId::new(&link.access.spec.topic_prefix, &instance.namespace, "").epoch_topic();
        tokio::spawn(async move {
            let reached = link.call(move |log| log.topic(&topic)).await;
            answer.send(reached.map(drop).map_err(Problem::from)).ok();
            world.wake(&instance);
        });
        probe
    }

    async fn compile(&mut self) -> Arc<Catalog> {
        let members = self.context.world.members(&self.owner.instance);
        let link = self.link.as_ref().and_then(|link| link.as_ref().ok());
        let inputs: Vec<_> = members.iter().map(|query| catalog::input(query)).collect();
        let digest = Digest::of(&(inputs, link.map(|link| &link.access)));
        if let Some((_, catalog)) = self.compiled.as_ref().filter(|(known, _)| *known == digest) {
            return catalog.clone();
        }
        let registry = link.map_or(Arc::new(NoRegistry) as _, |link| link.registry.clone());
        let catalog = blocking(move || catalog::catalog(members, &RegistryOnly(registry))).await;
        self.compiled.insert((digest, Arc::new(catalog))).1.clone()
    }

    /// Wakes the connection's queries if the offer is news to them.
    fn offer(&self, new: Option<Offer>) {
        let (world, instance) = (&self.context.world, &self.owner.instance);
        let old = match new.clone() {
            Some(new) => world.offers.write().insert(instance.clone(), new),
            None => world.offers.write().remove(instance),
        };
        let identity = |offer: &Offer| {
            (
                Arc::as_ptr(&offer.catalog),
                offer.link.as_ref().map(Arc::as_ptr).map_err(Problem::clone),
            )
        };
        if old.as_ref().map(identity) != new.as_ref().map(identity) {
            new.or(old).iter().flat_map(|offer| offer.catalog.keys()).for_each(|it| world.wake(it));
        }
    }

    /// Applies the gateway, and fails until it is ready.
    async fn serve(&mut self, access: &Access, catalog: &Catalog) -> Result<(), Problem> {
        let (Context { world, defaults, .. }, owner) = (self.context, &self.owner);
        let members =
            |records: &_| build::catalog::catalog(owner, access, Neighbours { catalog, records });
        let map = members(&world.records.read());
        let version = Digest::of(&map).to_string();
        self.objects.apply(&world.config_maps, map).await?;
        self.objects.apply(&world.services, build::service::service(owner)).await?;
        let gateway = build::gateway::gateway(owner, access, defaults);
        let gateway = self.objects.apply(&world.deployments, gateway).await?;
        let pods = world.pods.of(&owner.instance);
        for pod in pods.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none()) {
            // A kubelet takes a minute to refresh a mounted ConfigMap, unless the pod changes.
            if pod.annotations().get(CATALOG_ANNOTATION) != Some(&version) {
                let fields = json!({"metadata": {"annotations": {CATALOG_ANNOTATION: version}}});
                self.objects.patch(&**pod, fields).await?;
            }
        }
        health::gateway(&gateway, &pods).map_or(Ok(()), Err)
    }

    async fn report(&mut self, connection: &KafkaConnection, problem: Option<Problem>) {
        let (Context { reporter, metrics, .. }, instance) = (self.context, &self.owner.instance);
        let generation = connection.metadata.generation.unwrap_or_default();
        let conditions = Conditions { previous: &self.status.conditions, generation, now: now() };
        let has_gateway = connection.spec.gateway.replicas > 0;
        let status = ConnectionStatus {
            observed_generation: generation,
            conditions: conditions.summary(problem.as_ref(), ("Connected", "Kafka answers")),
            endpoint: has_gateway.then(|| instance.endpoint()),
            selector: has_gateway.then(|| instance.selector()),
            token: Some(self.token(connection)),
        };
        metrics.observe(&self.owner, &status.conditions);
        let resource = ApiResource::erase::<KafkaConnection>(&());
        let (before, after) = (&self.status, &status);
        if before != after
            && reporter
                .report(&self.owner, &resource, after, [&before.conditions, &after.conditions])
                .await
        {
            self.status = status;
        }
    }
}

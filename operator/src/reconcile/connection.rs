//! The task of one KafkaConnection: its clients, its catalog and its gateway.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::{ApiResource, PostParams};
use tokio::sync::{Notify, oneshot};
use weir_api::{ConnectionStatus, KafkaConnection, SecretKey};
use weir_formats::{NoRegistry, Registry};
use weir_runtime::{Log, QueryId};

use super::{Context, RECHECK, RETRY, gateway, now, sleep};
use crate::apply::objects::{Objects, inputs};
use crate::apply::report::Report;
use crate::build::connection::secret_keys;
use crate::build::{Owner, tls_keys, token};
use crate::decide::catalog::{Catalog, RegistryOnly, Unreachable};
use crate::decide::retained::retained;
use crate::decide::status::Conditions;
use crate::instance::Instance;
use crate::problem::{Problem, Reason};
use crate::read::link::{Credentials, Link, blocking, read_key};
use crate::read::world::Offer;

/// Weir's own topics in the namespace, if Kafka answers.
type Answer = Result<BTreeSet<String>, Problem>;

struct Task<'a> {
    context: &'a Context,
    owner: Owner,
    objects: Objects,
    /// The clients for the spec, which may or may not reach Kafka.
    link: Option<Result<Arc<Link>, Problem>>,
    /// The versions of the spec and of its Secrets that were last read, and when.
    read: Option<(u64, Instant)>,
    /// Kafka takes long to say that it is down, and compiling does not wait for that.
    probe: Option<oneshot::Receiver<Answer>>,
    /// The last answer of Kafka to `link`.
    reached: Option<Answer>,
    /// The queries that ran at the last look. Only a new answer tells what one has left.
    seen: BTreeSet<QueryId>,
    catalog: Arc<Catalog>,
    /// Set when Schema Registry may answer otherwise than it did for `catalog`.
    is_catalog_stale: bool,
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
        seen: BTreeSet::new(),
        catalog: Arc::default(),
        is_catalog_stale: false,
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
        let link = match (self.link.clone(), &self.reached) {
            (Some(Ok(link)), Some(reached)) => {
                reached.as_ref().map(|_| link).map_err(Problem::clone)
            }
            (Some(Err(problem)), _) => Err(problem),
            // A restart of the operator changes no status, so it waits for Kafka's first answer.
            _ if Some(self.status.observed_generation) == connection.metadata.generation => return,
            _ => Err(Reason::Starting.because("waiting for Kafka's first answer")),
        };
        self.compile(connection).await;
        self.offer(Some(Offer { catalog: self.catalog.clone(), link: link.clone() }));
        let Self { context, owner, objects, catalog, .. } = self;
        let problem = match &self.link {
            Some(Ok(opened)) => {
                gateway::serve(context, owner, objects, &opened.access, catalog).await.err()
            }
            _ => None,
        };
        self.report(connection, Problem::worst(link.err().into_iter().chain(problem))).await;
    }

    /// Follows the spec and its Secrets with the clients, and asks Kafka whether it is there.
    async fn connect(&mut self, connection: &KafkaConnection) {
        if let Some(reached) = self.probe.as_mut().and_then(FutureExt::now_or_never) {
            (self.probe, self.reached) = (None, reached.ok());
        }
        let version = self.version(connection);
        let is_same_spec = self.read.is_some_and(|(read, _)| read == version);
        if is_same_spec && self.read.is_some_and(|(_, at)| at.elapsed() < self.patience()) {
            return;
        }
        self.read = Some((version, Instant::now()));
        let link = self.open(connection).await;
        // Not being able to check a Secret just now says nothing against the clients.
        let is_unchecked = link.as_ref().is_err_and(|it| it.reason == Reason::ApiUnavailable);
        if is_unchecked && is_same_spec && matches!(self.link, Some(Ok(_))) {
            return;
        }
        if !matches!((&link, &self.link), (Ok(new), Some(Ok(old))) if Arc::ptr_eq(new, old)) {
            (self.probe, self.reached, self.is_catalog_stale) = (None, None, true);
        }
        self.is_catalog_stale |= connection.spec.schema_registry.is_some();
        if let (Ok(link), None) = (&link, &self.probe) {
            self.probe = Some(self.ask_kafka(link.clone()));
        }
        self.link = Some(link);
    }

    fn version(&self, connection: &KafkaConnection) -> u64 {
        let (secrets, namespace) = (&self.context.world.secrets, &self.owner.instance.namespace);
        let keys =
            secret_keys(&connection.spec).into_iter().cloned().chain(self.served_keys(connection));
        let versions = keys.map(|key| {
            secrets.of(&Instance { namespace: namespace.clone(), name: key.secret_name })
        });
        inputs((connection.metadata.generation, Vec::from_iter(versions)))
    }

    fn patience(&self) -> Duration {
        let mut problems = self.catalog.entries.values().filter_map(|it| it.subject.as_ref().err());
        let lacks_registry = problems.any(|it| it.reason == Reason::RegistryUnavailable);
        if matches!(self.reached, Some(Ok(_))) && !lacks_registry { RECHECK } else { RETRY }
    }

    async fn open(&self, connection: &KafkaConnection) -> Result<Arc<Link>, Problem> {
        let (secrets, spec) = (self.objects.api::<Secret>(), &connection.spec);
        let token = self.token(connection);
        if spec.gateway.token.is_none() && secrets.get_opt(&token.secret_name).await?.is_none() {
            let mut random = [0; 32];
            getrandom::fill(&mut random).expect("the system has random bytes");
            secrets.create(&PostParams::default(), &token::token(&self.owner, random)).await?;
        }
        for key in self.served_keys(connection) {
            read_key(&secrets, &key).await?;
        }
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

    /// What the HTTP API needs. Pods follow these as they change.
    fn served_keys(&self, connection: &KafkaConnection) -> Vec<SecretKey> {
        let certificate = connection.spec.gateway.tls.iter().flat_map(tls_keys);
        certificate.chain([self.token(connection)]).collect()
    }

    /// What the identities of its queries start with.
    fn prefix(&self, topic_prefix: &str) -> QueryId {
        QueryId::new(topic_prefix, &self.owner.instance.namespace, "")
    }

    fn ask_kafka(&self, link: Arc<Link>) -> oneshot::Receiver<Answer> {
        let (world, instance) = (self.context.world.clone(), self.owner.instance.clone());
        let ((answer, probe), prefix) =
            (oneshot::channel(), self.prefix(&link.access.spec.topic_prefix));
        tokio::spawn(async move {
            let list = link.call(move |log| {
                // It need not exist. Asking shows whether the ACLs cover the namespace's queries.
                log.topic(&prefix.epoch_topic())?;
                Ok(log.topics()?.into_iter().filter(|it| it.starts_with(prefix.as_str())).collect())
            });
            answer.send(list.await).ok();
            world.wake(&instance);
        });
        probe
    }

    async fn compile(&mut self, connection: &KafkaConnection) {
        let members = self.context.world.members(&self.owner.instance);
        let is_stale = std::mem::take(&mut self.is_catalog_stale);
        let known = if is_stale { Arc::default() } else { self.catalog.clone() };
        if is_stale || !known.is_of(&members) {
            let registry: Arc<dyn Registry> = match (&self.link, &connection.spec.schema_registry) {
                (Some(Ok(link)), _) => link.registry.clone(),
                (Some(Err(problem)), Some(_)) => Arc::new(Unreachable(problem.to_string())),
                _ => Arc::new(NoRegistry),
            };
            self.catalog =
                blocking(move || known.next(members, &RegistryOnly(registry))).await.into();
        }
    }

    /// Wakes the queries to which the offer is news.
    fn offer(&self, new: Option<Offer>) {
        let (world, instance) = (&self.context.world, &self.owner.instance);
        let old = match new.clone() {
            Some(new) => world.offers.write().insert(instance.clone(), new),
            None => world.offers.write().remove(instance),
        };
        let link = |offer: &Offer| offer.link.as_ref().map(Arc::as_ptr).map_err(Problem::clone);
        let woken: BTreeSet<_> = match old.as_ref().zip(new.as_ref()) {
            Some((old, new)) if link(old) == link(new) => new.catalog.news(&old.catalog).collect(),
            _ => self.catalog.entries.keys().collect(),
        };
        woken.into_iter().for_each(|query| world.wake(query));
    }

    fn retained(&mut self, connection: &KafkaConnection) -> Vec<String> {
        let (Some(Ok(link)), Some(Ok(topics)), None) = (&self.link, &self.reached, &self.probe)
        else {
            return self.status.retained.clone();
        };
        let live = self.context.world.queries_of(&self.owner.instance.namespace);
        if std::mem::replace(&mut self.seen, live).is_subset(&self.seen) {
            return retained(&self.prefix(&connection.spec.topic_prefix), topics, self.seen.iter());
        }
        self.probe = Some(self.ask_kafka(link.clone()));
        self.status.retained.clone()
    }

    async fn report(&mut self, connection: &KafkaConnection, problem: Option<Problem>) {
        let retained = self.retained(connection);
        let (Context { reporter, metrics, .. }, instance) = (self.context, &self.owner.instance);
        let generation = connection.metadata.generation.unwrap_or_default();
        let conditions = Conditions { previous: &self.status.conditions, generation, now: now() };
        let has_gateway = connection.spec.gateway.replicas > 0;
        let status = ConnectionStatus {
            observed_generation: generation,
            conditions: conditions.summary(problem.as_ref(), ("Connected", "Kafka answers")),
            endpoint: has_gateway.then(|| instance.endpoint(connection.spec.gateway.tls.is_some())),
            selector: has_gateway.then(|| instance.selector()),
            token: Some(self.token(connection)),
            retained,
        };
        metrics.observe(&self.owner, &status.conditions);
        let report = Report {
            resource: ApiResource::erase::<KafkaConnection>(&()),
            status: &status,
            conditions: [&self.status.conditions, &status.conditions],
            reason: problem.map(|problem| problem.reason),
        };
        if status != self.status && reporter.report(&self.owner, report).await {
            self.status = status;
        }
    }
}

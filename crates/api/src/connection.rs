//! KafkaConnection: a Kafka cluster, its Schema Registry, and the gateway to its catalog.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::query::one;
use crate::{ConnectionStatus, Login, PodOptions, Resources, Sasl};

/// How to reach a Kafka cluster.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "weir.dev", version = "v1alpha1", namespaced, category = "weir")]
#[kube(kind = "KafkaConnection", shortname = "kconn", status = "ConnectionStatus")]
#[kube(derive = "PartialEq", doc = "A Kafka cluster, and the catalog of the queries that use it.")]
#[serde(rename_all = "camelCase")]
pub struct KafkaConnectionSpec {
    /// Brokers to start from, each as host:port. The operator reaches them too, from its own namespace.
    #[schemars(length(min = 1, max = 100))]
    pub bootstrap_servers: Vec<String>,
    /// Turns TLS on. `{}` trusts the image's certificate authorities.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,
    /// Turns SASL on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sasl: Option<Sasl>,
    /// Needed for the AVRO, JSON_SR and PROTOBUF formats.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema_registry: Option<SchemaRegistry>,
    /// Goes before `weir.` in the names of Weir's own topics, consumer groups and transactional ids. It cannot change.
    #[serde(default)]
    #[schemars(length(max = 64), pattern("^[a-zA-Z0-9._-]*$"))]
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "self == oldSelf",
        "message": "topicPrefix is part of each query's identity and cannot change; make another KafkaConnection"
    }]))]
    pub topic_prefix: String,
    /// More librdkafka settings. Credentials, and settings that the guarantees rest on, are refused.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub config: BTreeMap<String, String>,
    /// The HTTP API of the whole catalog.
    #[serde(default)]
    pub gateway: Gateway,
}

/// One key of a Secret in the same namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecretKey {
    /// The Secret's name.
    #[schemars(length(max = 253), pattern("^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub secret_name: String,
    /// The key in its data.
    #[schemars(length(max = 253), pattern("^[.]?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$"))]
    pub key: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.certificate) == has(self.key)",
    "message": "give both certificate and key, or neither"
}]))]
pub struct Tls {
    /// The certificate authorities to trust, in PEM.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca: Option<SecretKey>,
    /// The client's certificate for mutual TLS, in PEM.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certificate: Option<SecretKey>,
    /// The client's private key, in PEM.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<SecretKey>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!(has(self.basicAuth) && has(self.bearerToken))",
    "message": "give basicAuth or bearerToken, not both"
}]))]
pub struct SchemaRegistry {
    /// Its address, with no credentials in it.
    #[schemars(length(max = 2048), pattern("^https?://[^@]+$"))]
    pub url: String,
    /// HTTP basic authentication.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub basic_auth: Option<Login>,
    /// Where a bearer token is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bearer_token: Option<SecretKey>,
    /// Certificates for an https address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Gateway {
    /// How many pods serve it. With 0 there is none, and each table's own Service still answers.
    #[schemars(range(min = 0, max = 100))]
    pub replicas: i32,
    /// The token that the gateway and the sidecars demand. The default is generated, in the Secret that `status.token` names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<SecretKey>,
    /// Makes the gateway and the sidecars serve HTTPS.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<ServerTls>,
    /// Lets holders of the token write to topics with INSERT.
    pub allow_inserts: bool,
    /// The container's requests and limits, in place of the chart's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,
    /// Placement and metadata of its pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<PodOptions>,
}

impl Default for Gateway {
    fn default() -> Self {
        Self {
            replicas: one(),
            token: None,
            tls: None,
            allow_inserts: false,
            resources: None,
            pod: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServerTls {
    /// A Secret of type kubernetes.io/tls in the same namespace. A renewed certificate is used with no restart.
    #[schemars(length(max = 253), pattern("^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub secret_name: String,
}

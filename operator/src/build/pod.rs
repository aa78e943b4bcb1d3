//! What the pods of workers and gateways share: restricted security, and their mounted files.

use serde_json::{Value, json};
use weir_api::{PodOptions, Resources, SecretKey, ServerTls};

use super::connection::{SECRETS_DIR, file_name, secret_keys, service_account, web_identity};
use super::{Owner, extend};
use crate::defaults::Defaults;
use crate::instance::HTTP_PORT;
use crate::record::Access;

pub const CONFIG_DIR: &str = "/etc/weir/config";
const TLS_DIR: &str = "/etc/weir/tls";
const HTTPS: &str = "https";
const TOKEN_DIR: &str = "/etc/weir/token";
/// The image's user.
const USER: u32 = 65532;

pub struct Template<'a> {
    pub owner: &'a Owner,
    pub access: &'a Access,
    pub defaults: &'a Defaults,
    pub options: Option<&'a PodOptions>,
}

pub struct Container {
    pub name: &'static str,
    /// The subcommand, and its own arguments.
    pub args: Vec<String>,
    pub port: (&'static str, u16),
    pub resources: Resources,
    pub env: Vec<Value>,
    pub mounts: Vec<Value>,
}

impl Container {
    /// Serves the HTTP API.
    pub fn http(name: &'static str, access: &Access, resources: Resources) -> Self {
        let mut args = vec!["sidecar".to_owned(), format!("--token-file={TOKEN_DIR}/token")];
        args.extend(access.spec.gateway.allow_inserts.then(|| "--allow-inserts".to_owned()));
        let (mut port, mut mounts) = ("http", vec![read_only("token", TOKEN_DIR)]);
        if access.is_secure() {
            port = HTTPS;
            args.push(format!("--tls-dir={TLS_DIR}"));
            mounts.push(read_only("tls", TLS_DIR));
        }
        Self { name, args, port: (port, HTTP_PORT), resources, env: vec![], mounts }
    }
}

impl Template<'_> {
    pub fn build(
        &self,
        config_map: &str,
        annotations: Value,
        containers: Vec<Container>,
        more_volumes: Vec<Value>,
    ) -> Value {
        let mut options = self.options.cloned().unwrap_or_default().or(self.defaults.pod.clone());
        // The connection's AWS role trusts this account, and no other.
        let account = service_account(&self.access.spec).map(str::to_owned);
        options.service_account_name = account.or(options.service_account_name);
        let mut metadata =
            json!({"labels": options.labels.take(), "annotations": options.annotations.take()});
        extend(&mut metadata["labels"], self.owner.labels());
        extend(&mut metadata["annotations"], annotations);
        metadata["annotations"]["weir.dev/credentials"] = json!(self.access.credentials);

        let secrets = secret_keys(&self.access.spec).into_iter();
        let mut secrets = projected("secrets", secrets.map(|key| (key, file_name(key))));
        if let Some(sources) = secrets["projected"]["sources"].as_array_mut() {
            sources.extend(web_identity(&self.access.spec));
        }
        let mut volumes = vec![
            json!({"name": "config", "configMap": {"name": config_map}}),
            secrets,
            projected("token", [(&self.access.token, "token".to_owned())].into_iter()),
        ];
        volumes.extend(self.access.spec.gateway.tls.as_ref().map(|tls| {
            let keys = tls_keys(tls);
            projected("tls", keys.iter().map(|key| (key, key.key.clone())))
        }));
        volumes.extend(more_volumes);
        let mut spec = json!({
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": USER,
                "runAsGroup": USER,
                "fsGroup": USER,
                "fsGroupChangePolicy": "OnRootMismatch",
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": Value::from_iter(containers.into_iter().map(|it| self.container(it))),
            "volumes": volumes,
        });
        extend(&mut spec, json!(options));
        json!({"metadata": metadata, "spec": spec})
    }

    fn container(&self, container: Container) -> Value {
        let Container { name, mut args, port: (port, number), resources, env, mut mounts } =
            container;
        args.extend([
            format!("--connection={CONFIG_DIR}/connection.json"),
            format!("--listen=0.0.0.0:{number}"),
            format!("--log-format={}", self.defaults.log_format),
        ]);
        mounts.extend([read_only("config", CONFIG_DIR), read_only("secrets", SECRETS_DIR)]);
        let probe = |path: &str, period: u8, failures: u8| {
            json!({
                "httpGet": {"path": path, "port": port, "scheme": (port == HTTPS).then_some("HTTPS")},
                "periodSeconds": period,
                "timeoutSeconds": 5,
                "failureThreshold": failures,
            })
        };
        json!({
            "name": name,
            "image": self.defaults.image,
            "imagePullPolicy": self.defaults.image_pull_policy,
            "args": args,
            "env": (!env.is_empty()).then_some(env),
            "ports": [{"name": port, "containerPort": number}],
            "resources": resources,
            "readinessProbe": probe("/readyz", 2, 3),
            "livenessProbe": probe("/healthz", 10, 6),
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
            },
            "volumeMounts": mounts,
        })
    }
}

/// The certificate of the HTTP API, and its key.
pub fn tls_keys(tls: &ServerTls) -> [SecretKey; 2] {
    ["tls.crt", "tls.key"]
        .map(|key| SecretKey { secret_name: tls.secret_name.clone(), key: key.into() })
}

pub fn read_only(volume: &str, path: &str) -> Value {
    json!({"name": volume, "mountPath": path, "readOnly": true})
}

/// A volume with only the chosen keys of Secrets, each under the path beside it.
fn projected<'a>(name: &str, files: impl Iterator<Item = (&'a SecretKey, String)>) -> Value {
    let sources = files.map(|(SecretKey { secret_name, key }, path)| {
        json!({"secret": {"name": secret_name, "items": [{"key": key, "path": path}]}})
    });
    json!({"name": name, "projected": {"defaultMode": 0o440, "sources": Value::from_iter(sources)}})
}

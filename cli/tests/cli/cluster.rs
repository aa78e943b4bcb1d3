//! `weir status`, `resume` and `graph`, against a stand-in for the API server. What they and
//! `weir sql` ask of pods is tested in a real cluster.

use std::os::unix::process::CommandExt;
use std::sync::mpsc::{self, Receiver};

use axum::routing::{get, patch};
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::program::{Folder, command, repository, serve};

const CORE: &str = "/api/v1/namespaces/rail";
const GROUP: &str = "/apis/weir.dev/v1alpha1/namespaces/rail";

fn resource(name: &str, sources: &[&str], incident: Option<&str>) -> Value {
    let condition = |kind, holds: bool| {
        json!({
            "type": kind, "status": if holds { "True" } else { "False" }, "reason": "InputExpired",
            "message": "offsets 5 to 9 expired unread", "lastTransitionTime": "2026-01-01T00:00:00Z"
        })
    };
    json!({
        "metadata": {"name": name, "namespace": "rail", "generation": 2},
        "spec": {"sql": ";"},
        "status": {
            "observedGeneration": 2, "subject": name.to_uppercase(), "sources": sources, "lag": 12,
            "selector": "app=x", "incident": incident,
            "conditions": [condition("Ready", incident.is_none()), condition("Stalled", incident.is_some())]
        }
    })
}

/// A folder whose kubeconfig names the stand-in, and the patches that it receives.
fn cluster() -> (Folder, Receiver<Value>, tokio::runtime::Runtime) {
    let reply = |value: Value| get(async move || Json(value));
    let list = |items: Value| reply(json!({"metadata": {}, "items": items}));
    let connection = json!({
        "apiVersion": weir_api::API_VERSION, "kind": "KafkaConnection",
        "metadata": {"name": "default", "generation": 2},
        "spec": {"bootstrapServers": ["kafka:9092"], "gateway": {"replicas": 0}},
        "status": {"observedGeneration": 1, "retained": ["weir.rail.GONE.epoch"]}
    });
    let claim = |owner: &str| {
        let labels = json!({"app.kubernetes.io/instance": owner});
        json!({"metadata": {"name": format!("state-{owner}-0"), "namespace": "rail", "labels": labels}})
    };
    let (sender, patches) = mpsc::channel();
    let record = async move |body: String| {
        sender.send(serde_json::from_str(&body).unwrap()).unwrap();
        Json(json!({"metadata": {}}))
    };
    let stalled = resource("takings", &["TAPS"], Some("InputExpired-1"));
    let routes = Router::new()
        .route(&format!("{GROUP}/streamqueries"), list(json!([resource("taps", &[], None)])))
        .route(&format!("{GROUP}/materializedtables"), list(json!([stalled])))
        .route(&format!("{GROUP}/materializedtables/takings"), patch(record))
        .route(&format!("{GROUP}/kafkaconnections"), list(json!([connection])))
        .route(&format!("{CORE}/pods"), list(json!([{"metadata": {"name": "w-0"}}])))
        .route(
            &format!("{CORE}/persistentvolumeclaims"),
            list(["takings-table", "gone-table"].map(claim).into()),
        );

    let (url, runtime) = serve(routes);
    let kubeconfig = json!({
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": {"server": url}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "namespace": "rail"}}]
    });
    (Folder::with(&[("kubeconfig", &kubeconfig.to_string())]), patches, runtime)
}

#[test]
fn status_says_why_a_resource_is_not_ready() {
    let (folder, _, _server) = cluster();
    folder
        .weir("status")
        .expect(1, "Stalled: InputExpired")
        .expect(1, "takings: offsets 5 to 9 expired unread, or run `weir resume takings`")
        .expect(1, "default: the operator has not yet seen");
    folder.weir("status taps").expect(0, "StreamQuery  Ready");
    folder.weir("status mt/takings").expect(1, "its pod is Pending");
    folder.weir("status taps -n other").expect(2, "Weir is not installed");
    folder.weir("sql -e ;").expect(2, "set `gateway.replicas`");
    folder.weir("status taking").expect(2, "did you mean `takings`?");
    folder.weir("graph").expect(0, "TAPS (stream)\n└── TAKINGS (table)\n");
}

#[test]
fn status_lists_the_topics_and_volumes_that_no_resource_owns() {
    let (folder, _, _server) = cluster();
    let lines = folder.weir("status -o json").json();
    let names: Vec<_> = lines.iter().map(|line| &line["name"]).collect();
    assert_eq!(names, ["default", "takings", "taps", "weir.rail.GONE.epoch", "state-gone-table-0"]);
}

#[test]
fn resume_accepts_only_the_incident_that_it_is_given() {
    let (folder, patches, _server) = cluster();
    folder.weir("resume taps").expect(2, "no incident");
    folder.weir("resume takings").expect(2, "--incident InputExpired-1");
    folder.weir("resume takings --incident InputExpired-0").expect(2, "not InputExpired-0");
    folder.weir("resume takings --incident InputExpired-1").expect(0, "accepted");
    let annotated = json!({"metadata": {"annotations": {"weir.dev/resume": "InputExpired-1"}}});
    assert_eq!(patches.try_iter().collect::<Vec<_>>(), [annotated]);
}

#[test]
fn without_a_kubeconfig_the_message_says_so() {
    Folder::with(&[]).weir("status").expect(2, "needs a cluster");
    Folder::with(&[]).weir("sql").expect(2, "give --url");
}

#[test]
fn as_a_plugin_its_help_names_kubectl() {
    let mut plugin = command(&repository());
    let help = plugin.arg0("/bin/kubectl-weir").args(["status", "--help"]).output().unwrap();
    assert!(String::from_utf8_lossy(&help.stdout).contains("Usage: kubectl weir status"));
}

//! `weir status`, `resume` and `graph`, against a stand-in for the API server.

use std::sync::mpsc::{self, Receiver};

use axum::routing::{get, patch};
use axum::{Json, Router};
use serde_json::{Value, json};
use weir_runtime::{Activity, InputStatus, Status};
use weir_types::Partition;

use crate::program::Folder;

const GROUP: &str = "/apis/weir.dev/v1alpha1/namespaces/rail";

fn resource(name: &str, sources: &[&str], incident: Option<&str>) -> Value {
    let condition = |kind, holds: bool| {
        json!({
            "type": kind, "status": if holds { "True" } else { "False" }, "reason": "InputExpired",
            "message": "offsets 5 to 9 expired unread", "lastTransitionTime": "2026-01-01T00:00:00Z"
        })
    };
    json!({
        "metadata": {"name": name, "generation": 2},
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
    let worker = Status {
        activity: Activity::Restoring { done: 3, remaining: 7 },
        inputs: vec![InputStatus { topic: "taps".into(), partition: Partition(1), lag: 12 }],
        ..Status::default()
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
        .route(
            "/api/v1/namespaces/rail/pods",
            list(json!([{"metadata": {"name": "w-0"}}, {"metadata": {"name": "w-1"}}])),
        )
        .route("/api/v1/namespaces/rail/pods/w-0:9090/proxy/status", reply(json!(worker)));

    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let kubeconfig = json!({
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "namespace": "rail"}}]
    });
    runtime.spawn(axum::serve(listener, routes).into_future());
    (Folder::with(&[("kubeconfig", &kubeconfig.to_string())]), patches, runtime)
}

#[test]
fn status_says_why_a_query_is_stalled_and_how_each_worker_is() {
    let (folder, _, _server) = cluster();
    folder
        .weir("status")
        .expect(1, "Stalled: InputExpired")
        .expect(1, "takings: offsets 5 to 9 expired");
    folder.weir("status taps").expect(0, "StreamQuery  Ready");
    folder
        .weir("status materializedtable/takings")
        .expect(1, "restoring: 3 of 10 offsets")
        .expect(1, "no answer")
        .expect(1, "taps   1          12   w-0");
    assert_eq!(
        folder.weir("status takings -o json").json()[0]["workers"][0]["status"]["inputs"][0]["lag"],
        12
    );
    folder.weir("status taking").expect(2, "did you mean `takings`?");
    folder.weir("graph").expect(0, "TAPS (stream)\n└── TAKINGS (table)\n");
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
}

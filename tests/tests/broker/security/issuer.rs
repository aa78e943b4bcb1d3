//! Stand-ins for an OAuth token endpoint and for STS, written from RFC 6749 and AWS's reference.
//!
//! Their refusals quote the credential, as real ones may, so that repeating one would show.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::UNIX_EPOCH;

use anyhow::Result;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Form, Json, Router};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, json};
use weir_tests::StandIn;

pub const CLIENT_SECRET: &str = "s3cret:with+signs";
pub const ROLE: &str = "arn:aws:iam::111122223333:role/weir";
pub const WEB_IDENTITY: &str = "header.claims.signature";
/// Short enough for a test to outlive one.
const TOKEN_SECONDS: u64 = 8;

/// It serves until it is dropped.
pub struct Issuer {
    pub server: StandIn,
    issued: Arc<AtomicUsize>,
}

type Fields = Form<BTreeMap<String, String>>;

impl Issuer {
    pub fn start() -> Result<Self> {
        let issued = Arc::<AtomicUsize>::default();
        let routes = Router::new().route("/token", post(token)).route("/", post(assume_role));
        Ok(Self { server: StandIn::start(routes.with_state(issued.clone()))?, issued })
    }

    /// How many OAuth tokens it has given out.
    pub fn issued(&self) -> usize {
        self.issued.load(Ordering::Relaxed)
    }
}

fn has(fields: &Fields, expected: &[(&str, &str)]) -> bool {
    expected.iter().all(|&(name, value)| fields.get(name).is_some_and(|it| it == value))
}

async fn token(
    State(issued): State<Arc<AtomicUsize>>,
    headers: HeaderMap,
    fields: Fields,
) -> (StatusCode, Json<Value>) {
    let login = headers.get("authorization").and_then(|it| it.as_bytes().strip_prefix(b"Basic "));
    let login = BASE64_STANDARD.decode(login.unwrap_or_default()).unwrap_or_default();
    let login = String::from_utf8_lossy(&login);
    let asks_rightly = has(&fields, &[("grant_type", "client_credentials"), ("scope", "kafka rw")]);
    if login != "weir:s3cret%3Awith%2Bsigns" || !asks_rightly {
        let refusal = json!({ "error": "invalid_client", "error_description": login });
        return (StatusCode::UNAUTHORIZED, Json(refusal));
    }
    issued.fetch_add(1, Ordering::Relaxed);
    // Kafka's default validator takes an unsigned token, and checks its times.
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let parts =
        [json!({ "alg": "none" }), json!({ "sub": "weir", "exp": now + 1 + TOKEN_SECONDS })];
    let token = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()) + ".").concat();
    let answer =
        json!({ "access_token": token, "token_type": "Bearer", "expires_in": TOKEN_SECONDS });
    (StatusCode::OK, Json(answer))
}

/// The keys are those that `check_msk_token.py` knows.
async fn assume_role(fields: Fields) -> (StatusCode, String) {
    let expected = [
        ("Action", "AssumeRoleWithWebIdentity"),
        ("Version", "2011-06-15"),
        ("RoleArn", ROLE),
        ("WebIdentityToken", WEB_IDENTITY),
    ];
    if !has(&fields, &expected) || !fields.contains_key("RoleSessionName") {
        let error = format!("<Code>InvalidIdentityToken</Code><Message>{:?}</Message>", fields.0);
        return (
            StatusCode::BAD_REQUEST,
            format!("<ErrorResponse><Error>{error}</Error></ErrorResponse>"),
        );
    }
    let answer = r#"<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/">
      <AssumeRoleWithWebIdentityResult>
        <Credentials>
          <SessionToken>session/token+with=signs</SessionToken>
          <SecretAccessKey>role/secret+key</SecretAccessKey>
          <Expiration>2999-01-01T00:00:00Z</Expiration>
          <AccessKeyId>ROLEKEYID</AccessKeyId>
        </Credentials>
      </AssumeRoleWithWebIdentityResult>
    </AssumeRoleWithWebIdentityResponse>"#;
    (StatusCode::OK, answer.to_owned())
}

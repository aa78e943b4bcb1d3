//! Tokens for Amazon MSK's IAM access control: a URL, signed with Signature Version 4.
//!
//! The identity is always the one that the connection names. Nothing is taken from the
//! environment or from the machine, whose role would be lent to every namespace.

use std::collections::BTreeMap;
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::{SignedDuration, Timestamp};
use ring::{digest, hmac};
use serde::{Deserialize, Serialize};
use weir_runtime::LogError;

use super::{Token, denial};
use crate::connection::read;
use crate::http::{Server, form};

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const SERVICE: &str = "kafka-cluster";
const LIFE: SignedDuration = SignedDuration::from_mins(15);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Aws {
    pub region: String,
    pub identity: AwsIdentity,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum AwsIdentity {
    Keys {
        id_file: PathBuf,
        secret_file: PathBuf,
        session_token_file: Option<PathBuf>,
    },
    /// Assumed with a web identity token.
    Role {
        arn: String,
        token_file: PathBuf,
        sts_endpoint: String,
    },
}

struct Keys {
    id: String,
    secret: String,
    session_token: Option<String>,
    expires_at: Timestamp,
}

impl Aws {
    pub(super) fn token(&self, now: Timestamp) -> Result<Token, LogError> {
        let keys = match &self.identity {
            AwsIdentity::Keys { id_file, secret_file, session_token_file } => Keys {
                id: read(id_file)?,
                secret: read(secret_file)?,
                session_token: session_token_file.as_deref().map(read).transpose()?,
                expires_at: Timestamp::MAX,
            },
            AwsIdentity::Role { arn, token_file, sts_endpoint } => {
                assume(arn, &read(token_file)?, sts_endpoint)?
            }
        };
        Ok(Token {
            value: URL_SAFE_NO_PAD.encode(keys.signed_url(&self.region, now)),
            expires_at: keys.expires_at.min(now + LIFE),
            extensions: BTreeMap::new(),
        })
    }
}

fn assume(role: &str, web_token: &str, endpoint: &str) -> Result<Keys, LogError> {
    let failed = |why| format!("STS: {why}");
    let server = Server::new(endpoint, None).map_err(|why| LogError::Refused(failed(why)))?;
    let fields = [
        ("Action", "AssumeRoleWithWebIdentity"),
        ("Version", "2011-06-15"),
        ("RoleArn", role),
        // MSK ends a connection whose principal changes when it authenticates again.
        ("RoleSessionName", "weir"),
        ("WebIdentityToken", web_token),
    ];
    let answer = server.ask(|client| Ok(server.post_form(client, &fields)));
    let (status, body) = answer.map_err(|why| LogError::Unavailable(failed(why)))?;

    // None of these elements has attributes, children or a character that XML escapes.
    let body = String::from_utf8_lossy(&body);
    let element = |name| Some(body.split_once(&format!("<{name}>"))?.1.split_once('<')?.0.trim());
    let keys = || {
        Some(Keys {
            id: element("AccessKeyId")?.to_owned(),
            secret: element("SecretAccessKey")?.to_owned(),
            session_token: Some(element("SessionToken")?.to_owned()),
            expires_at: element("Expiration")?.parse().ok()?,
        })
    };
    keys().filter(|_| status.is_success()).ok_or_else(|| {
        let advice = format!("check that role `{role}` trusts the service account");
        denial("STS", status, element("Code"), &advice)
    })
}

impl Keys {
    /// The broker checks the signature, and nobody requests the URL.
    fn signed_url(&self, region: &str, now: Timestamp) -> String {
        let host = format!("kafka.{region}.amazonaws.com");
        let time = now.strftime("%Y%m%dT%H%M%SZ").to_string();
        let scope = [&time[..8], region, SERVICE, "aws4_request"];
        let credential = format!("{}/{}", self.id, scope.join("/"));
        let life = LIFE.as_secs().to_string();
        let mut query = vec![
            ("Action", "kafka-cluster:Connect"),
            ("X-Amz-Algorithm", ALGORITHM),
            ("X-Amz-Credential", &credential),
            ("X-Amz-Date", &time),
            ("X-Amz-Expires", &life),
            ("X-Amz-SignedHeaders", "host"),
        ];
        query.extend(self.session_token.as_deref().map(|token| ("X-Amz-Security-Token", token)));
        query.sort();
        let query = form(&query);

        let request = format!("GET\n/\n{query}\nhost:{host}\n\nhost\n{}", sha256(""));
        let message = format!("{ALGORITHM}\n{time}\n{}\n{}", scope.join("/"), sha256(&request));
        let sign = |key: Vec<u8>, text: &str| {
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
        };
        let key = scope.into_iter().fold(format!("AWS4{}", self.secret).into_bytes(), sign);
        let signature = hex(&sign(key, &message));
        let agent = form(&[("User-Agent", concat!("weir/", env!("CARGO_PKG_VERSION")))]);
        format!("https://{host}/?{query}&X-Amz-Signature={signature}&{agent}")
    }
}

fn sha256(text: &str) -> String {
    hex(digest::digest(&digest::SHA256, text.as_bytes()).as_ref())
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

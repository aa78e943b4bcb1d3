//! Tokens from OAuth 2.0's client credentials grant (RFC 6749, section 4.4).

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use reqwest::header::ACCEPT;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use weir_runtime::LogError;

use super::{Token, denial};
use crate::connection::read;
use crate::http::{Server, escape};
use crate::{Name, Tls};

/// In seconds, for a token whose issuer does not say.
const SHORT_LIFE: u64 = 60;
const LONGEST_LIFE: u64 = 86_400;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OAuth {
    pub token_endpoint: String,
    pub client_id: Name,
    pub client_secret_file: PathBuf,
    pub scope: Option<String>,
    pub audience: Option<String>,
    /// Sent to the broker with the token.
    #[serde(default)]
    pub extensions: BTreeMap<String, String>,
    /// For the token endpoint.
    pub tls: Option<Tls>,
}

impl OAuth {
    pub(super) fn token(&self, now: Timestamp) -> Result<Token, LogError> {
        let failed = |why| format!("the token endpoint: {why}");
        let server = Server::new(&self.token_endpoint, self.tls.as_ref());
        let server = server.map_err(|why| LogError::Refused(failed(why)))?;
        let (id, secret) = (self.client_id.read()?, read(&self.client_secret_file)?);
        let mut fields = vec![("grant_type", "client_credentials")];
        fields.extend(self.scope.as_deref().map(|scope| ("scope", scope)));
        fields.extend(self.audience.as_deref().map(|audience| ("audience", audience)));
        let answer = server.ask(|client| {
            let request = server.post_form(client, &fields).header(ACCEPT, "application/json");
            Ok(request.basic_auth(escape(&id), Some(escape(&secret))))
        });
        let (status, body) = answer.map_err(|why| LogError::Unavailable(failed(why)))?;

        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let Some(value) = body["access_token"].as_str().filter(|_| status.is_success()) else {
            let advice = "check its URL, and the client's id, secret and scope";
            return Err(denial("the token endpoint", status, body["error"].as_str(), advice));
        };
        // Some issuers write the number as a string.
        let life = &body["expires_in"];
        let life = life.as_u64().or_else(|| life.as_str()?.parse().ok()).unwrap_or(SHORT_LIFE);
        Ok(Token {
            value: value.to_owned(),
            expires_at: now + SignedDuration::from_secs(life.min(LONGEST_LIFE) as i64),
            extensions: self.extensions.clone(),
        })
    }
}

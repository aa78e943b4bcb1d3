//! How a client proves who it is, and the short-lived tokens that two of the mechanisms use.

mod aws;
mod oauth;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use jiff::Timestamp;
use parking_lot::Mutex;
use reqwest::StatusCode;
use serde::{Deserialize, Serialize};
use weir_runtime::LogError;

pub use self::aws::{Aws, AwsIdentity};
pub use self::oauth::OAuth;
use crate::Login;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Sasl {
    Plain(Login),
    ScramSha256(Login),
    ScramSha512(Login),
    #[serde(rename = "oauth")]
    OAuth(OAuth),
    AwsMskIam(Aws),
}

#[derive(Clone)]
pub(crate) struct Token {
    pub value: String,
    pub expires_at: Timestamp,
    pub extensions: BTreeMap<String, String>,
}

type Issue = Box<dyn Fn(Timestamp) -> Result<Token, LogError> + Send + Sync>;

/// Shares each token among a connection's clients, so that the issuer is seldom asked.
pub(crate) struct Tokens {
    issue: Issue,
    /// With the time at which it was asked for.
    latest: Mutex<Option<(Token, Timestamp)>>,
    is_rejected: AtomicBool,
}

impl Sasl {
    /// Its name in Kafka's protocol, and the login that it takes in place of a token.
    pub(crate) fn mechanism(&self) -> (&'static str, Option<&Login>) {
        match self {
            Self::Plain(login) => ("PLAIN", Some(login)),
            Self::ScramSha256(login) => ("SCRAM-SHA-256", Some(login)),
            Self::ScramSha512(login) => ("SCRAM-SHA-512", Some(login)),
            Self::OAuth(_) | Self::AwsMskIam(_) => ("OAUTHBEARER", None),
        }
    }

    pub(crate) fn tokens(&self) -> Option<Tokens> {
        match self.clone() {
            Self::OAuth(oauth) => Some(Tokens::new(Box::new(move |now| oauth.token(now)))),
            Self::AwsMskIam(aws) => Some(Tokens::new(Box::new(move |now| aws.token(now)))),
            Self::Plain(_) | Self::ScramSha256(_) | Self::ScramSha512(_) => None,
        }
    }
}

impl Tokens {
    fn new(issue: Issue) -> Self {
        Self { issue, latest: Mutex::default(), is_rejected: AtomicBool::new(false) }
    }

    /// A token is replaced half-way through its life, and used to its end if that fails.
    pub fn at(&self, now: Timestamp) -> Result<Token, LogError> {
        let mut latest = self.latest.lock();
        let is_rejected = self.is_rejected.swap(false, Ordering::Relaxed);
        latest.take_if(|(token, _)| is_rejected || token.expires_at <= now);
        if let Some((token, asked_at)) = &*latest
            && now.duration_since(*asked_at) < token.expires_at.duration_since(now)
        {
            return Ok(token.clone());
        }
        match ((self.issue)(now), &*latest) {
            (Ok(token), _) => Ok(latest.insert((token, now)).0.clone()),
            (Err(error), Some((token, _))) => {
                tracing::warn!("the token cannot be renewed yet: {error}");
                Ok(token.clone())
            }
            (Err(error), None) => Err(error),
        }
    }

    /// A broker has refused the token, so the next is made from the credentials of that time.
    pub fn reject(&self) {
        self.is_rejected.store(true, Ordering::Relaxed);
    }
}

/// An issuer's answer that holds no token. Only its error's code is repeated, since the rest of it
/// can quote the request.
fn denial(issuer: &str, status: StatusCode, code: Option<&str>, advice: &str) -> LogError {
    let is_code = |code: &&str| code.chars().all(|it| it.is_ascii_alphabetic() || it == '_');
    let code = code.filter(is_code).map(|code| format!(" ({code:.40})")).unwrap_or_default();
    let answer = format!("{issuer} answered {status}{code}, with no token");
    if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
        return LogError::Unavailable(answer);
    }
    LogError::Refused(format!("{answer}; {advice}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn second(n: i64) -> Timestamp {
        Timestamp::from_second(n).unwrap()
    }

    /// Each lives 100 seconds and is named by when it was issued. None is issued from second 200.
    fn tokens() -> Tokens {
        Tokens::new(Box::new(|now| match now.as_second() {
            now @ ..200 => Ok(Token {
                value: now.to_string(),
                expires_at: second(now + 100),
                extensions: BTreeMap::new(),
            }),
            _ => Err(LogError::Unavailable("down".into())),
        }))
    }

    #[test]
    fn a_token_is_shared_for_half_its_life_and_outlasts_its_issuer() {
        let tokens = tokens();
        let given = [0, 49, 50, 190, 289, 290].map(|now| Some(tokens.at(second(now)).ok()?.value));
        let expected = [Some("0"), Some("0"), Some("50"), Some("190"), Some("190"), None];
        assert_eq!(given, expected.map(|it| it.map(str::to_owned)));
    }

    #[test]
    fn a_rejected_token_is_not_given_again() {
        let tokens = tokens();
        tokens.at(second(0)).unwrap();
        tokens.reject();
        assert_eq!([1, 2].map(|now| tokens.at(second(now)).unwrap().value), ["1", "1"]);
    }
}

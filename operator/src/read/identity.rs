//! Tokens of a connection's service account, with which the operator assumes its AWS role.
//!
//! The operator's own identity would be lent to every namespace, so it has none in AWS.

use std::path::PathBuf;
use std::time::Duration;

use k8s_openapi::api::authentication::v1::{TokenRequest, TokenRequestSpec};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::Api;
use kube::api::PostParams;

use crate::build::connection::{WEB_IDENTITY_AUDIENCE, WEB_IDENTITY_SECONDS};
use crate::problem::{Problem, Reason};

/// A token outlasts several renewals that fail.
const RENEWAL: Duration = Duration::from_secs(WEB_IDENTITY_SECONDS as u64 / 10);

pub struct Identity {
    pub accounts: Api<ServiceAccount>,
    pub name: String,
    pub file: PathBuf,
}

impl Identity {
    /// Puts a new token in the file.
    pub async fn renew(&self) -> Result<(), Problem> {
        let spec = TokenRequestSpec {
            audiences: vec![WEB_IDENTITY_AUDIENCE.to_owned()],
            expiration_seconds: Some(WEB_IDENTITY_SECONDS.into()),
            bound_object_ref: None,
        };
        let (name, request) = (&self.name, TokenRequest { spec, ..TokenRequest::default() });
        let answer =
            self.accounts.create_token_request(name, &PostParams::default(), &request).await;
        let answer = answer.map_err(|error| match error {
            kube::Error::Api(status) if matches!(status.code, 403 | 404) => {
                Reason::MissingSecret.because(format_args!(
                    "no token of service account `{name}` can be had; create it, and a Role that lets the operator `create` its `serviceaccounts/token`"
                ))
            }
            error => error.into(),
        })?;
        // A client may read the file at any moment.
        let (token, draft) = (answer.status.map(|it| it.token), self.file.with_extension("new"));
        std::fs::write(&draft, token.unwrap_or_default())
            .and_then(|()| std::fs::rename(draft, &self.file))
            .map_err(|error| Reason::InvalidConnection.because(error))
    }

    pub async fn keep_renewing(self) {
        loop {
            tokio::time::sleep(RENEWAL).await;
            if let Err(problem) = self.renew().await {
                tracing::warn!("renewing the token of `{}`: {}", self.name, problem.message);
            }
        }
    }
}

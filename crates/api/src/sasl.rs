//! How a KafkaConnection authenticates.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{SecretKey, Tls};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "mechanism")]
#[schemars(with = "SaslFields")]
pub enum Sasl {
    #[serde(rename = "PLAIN")]
    Plain(Login),
    #[serde(rename = "SCRAM-SHA-256")]
    ScramSha256(Login),
    #[serde(rename = "SCRAM-SHA-512")]
    ScramSha512(Login),
    #[serde(rename = "OAUTHBEARER")]
    OAuthBearer { oauth: OAuth },
    #[serde(rename = "AWS_MSK_IAM")]
    AwsMskIam { aws: Aws },
}

// A CRD cannot tell variants apart by a field's value, so it has all their fields, and rules.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.oauth) == (self.mechanism == 'OAUTHBEARER')",
    "message": "give oauth with OAUTHBEARER, and with no other mechanism"
}, {
    "rule": "has(self.aws) == (self.mechanism == 'AWS_MSK_IAM')",
    "message": "give aws with AWS_MSK_IAM, and with no other mechanism"
}, {
    "rule": "has(self.username) == has(self.password) && has(self.password) != (has(self.oauth) || has(self.aws))",
    "message": "give username and password with PLAIN or SCRAM, and with no other mechanism"
}]))]
struct SaslFields {
    /// How to authenticate.
    #[schemars(extend("enum" = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"]))]
    mechanism: String,
    /// For PLAIN and SCRAM: the user's name, or where it is.
    username: Option<Name>,
    /// For PLAIN and SCRAM: where the password is.
    password: Option<SecretKey>,
    /// For OAUTHBEARER: where tokens come from, by the client credentials grant.
    oauth: Option<OAuth>,
    /// For AWS_MSK_IAM: the region, and keys or a role.
    aws: Option<Aws>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Login {
    /// The user's name, or where it is.
    pub username: Name,
    /// Where the password is.
    pub password: SecretKey,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Name {
    Secret(SecretKey),
    Given {
        /// The name itself, in place of secretName and key.
        value: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OAuth {
    /// The address that issues tokens, with no credentials in it.
    #[schemars(length(max = 2048), pattern("^https?://[^@]+$"))]
    pub token_endpoint: String,
    /// The client's id, or where it is.
    pub client_id: Name,
    /// Where the client's secret is.
    pub client_secret: SecretKey,
    /// The scope to ask for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    /// The audience to ask for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audience: Option<String>,
    /// Sent to the broker with each token, such as Confluent Cloud's logicalCluster and identityPoolId.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub extensions: BTreeMap<String, String>,
    /// Certificates for an https address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Aws {
    /// The cluster's region, such as eu-west-1.
    #[schemars(length(max = 64), pattern("^[a-z0-9-]+$"))]
    pub region: String,
    #[serde(flatten)]
    pub identity: AwsIdentity,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum AwsIdentity {
    /// Access keys, in place of a role.
    Keys(AwsKeys),
    /// A role to assume with a service account's token, in place of keys.
    Role(AwsRole),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AwsKeys {
    /// Where the access key's id is.
    pub access_key_id: SecretKey,
    /// Where its secret is.
    pub secret_access_key: SecretKey,
    /// Where the session token is, for temporary keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_token: Option<SecretKey>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AwsRole {
    /// The role's ARN.
    #[schemars(length(max = 2048), pattern("^arn:"))]
    pub arn: String,
    /// The service account of this namespace that the role trusts. Pods run as it, and the operator must be allowed to create its tokens.
    #[schemars(length(max = 253), pattern("^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub service_account_name: String,
    /// The address of STS, such as https://sts.eu-west-1.amazonaws.com.
    #[schemars(length(max = 2048), pattern("^https?://[^@]+$"))]
    pub sts_endpoint: String,
}

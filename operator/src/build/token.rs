//! The Secret with a connection's generated token.

use k8s_openapi::api::core::v1::Secret;
use kube::core::ObjectMeta;
use weir_api::SecretKey;

use super::Owner;
use crate::digest::hex;
use crate::instance::MANAGED_BY;

pub fn generated_key(owner: &Owner) -> SecretKey {
    SecretKey { secret_name: format!("{}-token", owner.instance.name), key: "token".into() }
}

/// It has no owner: workers that run on after their connection is deleted still mount it.
pub fn token(owner: &Owner, random: [u8; 32]) -> Secret {
    let SecretKey { secret_name, key } = generated_key(owner);
    let labels = [(MANAGED_BY.0.to_owned(), MANAGED_BY.1.to_owned())];
    Secret {
        metadata: ObjectMeta {
            name: Some(secret_name),
            labels: Some(labels.into()),
            ..ObjectMeta::default()
        },
        string_data: Some([(key, hex(&random))].into()),
        ..Secret::default()
    }
}

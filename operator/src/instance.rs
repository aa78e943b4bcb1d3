//! The name and labels that tie a resource to the objects made for it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use weir_api::{Query, QueryKind};

use crate::digest::Digest;

pub const MANAGED_BY: (&str, &str) = ("app.kubernetes.io/managed-by", "weir");
pub const INSTANCE_LABEL: &str = "app.kubernetes.io/instance";
pub const HTTP_PORT: u16 = 8088;
pub const STATUS_PORT: u16 = 9090;

/// A StatefulSet's name and its revision must fit in a label.
const LONGEST_NAME: usize = 52;

/// One resource. Its `name` is that of its workload and Service, and differs between kinds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instance {
    pub namespace: String,
    pub name: String,
}

impl Instance {
    pub fn of_query(query: &Query) -> Self {
        Self::of_kind(query.kind, &query.metadata)
    }

    pub fn of_kind(kind: QueryKind, query: &ObjectMeta) -> Self {
        let suffix = match kind {
            QueryKind::StreamQuery => "stream",
            QueryKind::MaterializedTable => "table",
        };
        Self::new(query, query.name.as_deref().unwrap_or_default(), suffix)
    }

    /// The connection called `name`, in the namespace of `beside`.
    pub fn of_connection(beside: &ObjectMeta, name: &str) -> Self {
        Self::new(beside, name, "gateway")
    }

    /// The resource that an object was made for.
    pub fn owning(object: &ObjectMeta) -> Option<Self> {
        let name = object.labels.as_ref()?.get(INSTANCE_LABEL)?.clone();
        Some(Self { namespace: object.namespace.clone()?, name })
    }

    /// A resource's name may be long, have dots or start with a digit, and a Service's may not.
    fn new(beside: &ObjectMeta, resource: &str, suffix: &str) -> Self {
        let mut name = format!("{resource}-{suffix}");
        let starts_well = name.starts_with(|first: char| first.is_ascii_lowercase());
        if name.len() > LONGEST_NAME || name.contains('.') || !starts_well {
            let ending = format!("-{}-{suffix}", Digest::of(&resource));
            let letters = resource.chars().map(|it| if it == '.' { '-' } else { it });
            let letters = (!starts_well).then_some('w').into_iter().chain(letters);
            name = letters.take(LONGEST_NAME - ending.len()).chain(ending.chars()).collect();
        }
        Self { namespace: beside.namespace.clone().unwrap_or_default(), name }
    }

    pub fn selector(&self) -> String {
        format!("{}={},{INSTANCE_LABEL}={}", MANAGED_BY.0, MANAGED_BY.1, self.name)
    }

    pub fn endpoint(&self, is_secure: bool) -> String {
        format!("http{}://{}", if is_secure { "s" } else { "" }, self.address())
    }

    /// The address of each worker's sidecar, with `{ordinal}` for its number.
    pub fn peers(&self) -> String {
        format!("{}-{{ordinal}}.{}", self.name, self.address())
    }

    pub fn pod(&self, ordinal: u32) -> String {
        format!("{}-{ordinal}", self.name)
    }

    fn address(&self) -> String {
        format!("{}.{}.svc:{HTTP_PORT}", self.name, self.namespace)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(resource: &str) -> String {
        Instance::new(&ObjectMeta::default(), resource, "table").name
    }

    #[test]
    fn any_resource_gets_a_distinct_name_that_a_service_can_have() {
        assert_eq!(name("totals"), "totals-table");
        let long = "a".repeat(252);
        let names =
            ["a.b", "a-b", "1st", "w1st", &format!("{long}1"), &format!("{long}2")].map(name);
        for (index, name) in names.iter().enumerate() {
            assert!(name.len() <= LONGEST_NAME && !name.contains('.'), "{name}");
            assert!(name.as_bytes()[0].is_ascii_lowercase(), "{name}");
            assert!(!names[..index].contains(name), "{name}");
        }
    }
}

//! Grows workers' volumes, which a StatefulSet's claim template cannot do.

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use serde_json::json;

use super::objects::Objects;
use crate::build::stateful_set::requested_size;
use crate::problem::Problem;

/// A volume never shrinks, and can grow only once it is bound.
pub async fn grow(
    objects: &Objects,
    claim: &PersistentVolumeClaim,
    size: &Quantity,
) -> Result<(), Problem> {
    let is_bound = claim.status.as_ref().is_some_and(|it| it.phase.as_deref() == Some("Bound"));
    let requested = claim.spec.as_ref().and_then(requested_size).and_then(bytes);
    if is_bound && requested.zip(bytes(size)).is_some_and(|(has, wants)| has < wants) {
        let larger = json!({"spec": {"resources": {"requests": {"storage": size}}}});
        objects.patch(claim, larger).await?;
    }
    Ok(())
}

fn bytes(Quantity(text): &Quantity) -> Option<f64> {
    let scaled = ["k", "M", "G", "T", "P"].into_iter().zip(1..).find_map(|(unit, power)| {
        let binary = text.strip_suffix(&format!("{}i", unit.to_uppercase())).zip(Some(1024f64));
        let (number, base) = binary.or(text.strip_suffix(unit).zip(Some(1000f64)))?;
        Some((number, base.powi(power)))
    });
    let (number, scale) = scaled.unwrap_or((text, 1.0));
    Some(number.parse::<f64>().ok()? * scale)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_compare_across_units() {
        let size = |text: &str| bytes(&Quantity(text.into()));
        assert_eq!(size("1.5Gi"), size("1536Mi"));
        assert_eq!(size("2k"), size("2e3"));
        assert!(size("10G") < size("10Gi"));
        assert_eq!(size("big"), None);
    }
}

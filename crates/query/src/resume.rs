//! Continuation tokens: where a push query has read to, for another to go on from.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use weir_plan::Relation;
use weir_runtime::{Log, Position};
use weir_types::Offset;

use crate::push::partitions;
use crate::{Error, ErrorKind};

pub(crate) fn write(positions: &BTreeMap<String, Vec<Offset>>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(positions).expect("its keys are strings"))
}

/// The offsets in a token. The query alone says which topic is read: the token must agree.
pub(crate) fn read(
    token: &str,
    source: &Relation,
    log: &dyn Log,
) -> Result<BTreeMap<String, Vec<Offset>>, Error> {
    let refuse = |reason: &str| {
        ErrorKind::BadRequest.because(format_args!(
            "the continuation token {reason}; leave it out to start `{}` afresh",
            source.name
        ))
    };
    let topic = &source.topic.name;
    let mut offsets = (BASE64_URL_SAFE_NO_PAD.decode(token).ok())
        .and_then(|json| serde_json::from_slice::<BTreeMap<String, Vec<Offset>>>(&json).ok())
        .and_then(|mut positions| positions.remove(topic))
        .ok_or_else(|| refuse("is not from a query on this source"))?;

    let partitions = partitions(source, log)?;
    let ends = log.offsets(topic, partitions, Position::End)?;
    if offsets.len() > ends.len() || offsets.iter().zip(&ends).any(|(at, end)| at > end) {
        return Err(refuse("is past the end of the topic, which may have been recreated"));
    }
    // A partition that is newer than the token is read whole.
    offsets.resize(ends.len(), Offset(0));
    let starts = log.offsets(topic, partitions, Position::Start)?;
    if offsets.iter().zip(&starts).any(|(at, start)| at < start) {
        return Err(refuse("is older than the topic's oldest record, so there would be a gap"));
    }
    Ok([(topic.clone(), offsets)].into())
}

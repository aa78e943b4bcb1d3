//! The tokens that callers must show, as Bearer or as the password of Basic.

use std::sync::Arc;

use anyhow::ensure;
use axum::http::HeaderValue;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use encoding_rs_io::DecodeReaderBytesBuilder;
use subtle::ConstantTimeEq;
use tokio::sync::watch;
use weir_query::{Error, ErrorKind};

type Accepted = Vec<Arc<str>>;

pub struct Tokens(watch::Sender<Accepted>);

/// A caller's right to be served, which lasts while its token is accepted.
#[derive(Clone)]
pub struct Grant(Option<(Arc<str>, Arc<Tokens>)>);

impl Tokens {
    /// `file` has one token a line.
    pub fn new(file: &[u8]) -> anyhow::Result<Self> {
        let tokens = Self(watch::Sender::default());
        tokens.replace(file)?;
        Ok(tokens)
    }

    /// A file without a usable token revokes every token, and is reported.
    pub fn replace(&self, file: &[u8]) -> anyhow::Result<()> {
        // An editor may have saved it with a byte order mark, or as UTF-16.
        let decoded = DecodeReaderBytesBuilder::new().strip_bom(true).build(file);
        let text = std::io::read_to_string(decoded).unwrap_or_default();
        let lines = || text.lines().map(str::trim).filter(|line| !line.is_empty());
        let is_usable = |token: &&str| token.bytes().all(|byte| byte.is_ascii_graphic());
        self.0.send_replace(lines().filter(is_usable).map(Arc::from).collect());
        ensure!(
            lines().next().is_some() && lines().all(|it| is_usable(&it)),
            "it needs one token a line, each of printable ASCII without spaces"
        );
        Ok(())
    }

    pub fn accepted(&self) -> Accepted {
        self.0.borrow().clone()
    }

    pub fn check(self: &Arc<Self>, authorization: Option<&HeaderValue>) -> Result<Grant, Error> {
        let find = |shown: &[u8]| {
            let accepted = self.0.borrow();
            accepted.iter().find(|it| it.as_bytes().ct_eq(shown.trim_ascii()).into()).cloned()
        };
        let token = match authorization.and_then(|it| it.to_str().ok()?.split_once(' ')) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
                find(token.as_bytes())
            }
            Some((scheme, encoded)) if scheme.eq_ignore_ascii_case("basic") => {
                let pair = BASE64_STANDARD.decode(encoded.trim()).unwrap_or_default();
                pair.splitn(2, |&byte| byte == b':').nth(1).and_then(find)
            }
            _ => None,
        };
        token.map(|token| Grant(Some((token, self.clone())))).ok_or_else(|| {
            ErrorKind::Unauthorized.because(
                "send the connection's token, as `Authorization: Bearer TOKEN` or as the password of Basic",
            )
        })
    }
}

impl Grant {
    /// For a server that has no tokens.
    pub const OPEN: Self = Self(None);

    pub fn is_revoked(&self) -> bool {
        self.0.as_ref().is_some_and(|(token, tokens)| !tokens.0.borrow().contains(token))
    }

    pub async fn revoked(self) {
        match self.0 {
            Some((token, tokens)) => {
                drop(tokens.0.subscribe().wait_for(|it| !it.contains(&token)).await)
            }
            None => std::future::pending().await,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_gives_the_same_tokens_however_it_was_saved() {
        let text = "\u{feff}one \r\n\r\ntwo\r\n";
        let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for file in [b"one\ntwo", text.as_bytes(), &utf16] {
            assert_eq!(Tokens::new(file).unwrap().accepted(), ["one", "two"].map(Arc::from));
        }
    }
}

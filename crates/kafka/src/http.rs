//! One HTTP request to a server that a connection names: Schema Registry, or an issuer of tokens.

use std::error::Error;
use std::io::Read;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Certificate, Identity, StatusCode, Url, redirect};
use weir_types::limits;

use crate::Tls;
use crate::connection::read;

const TIMEOUT: Duration = Duration::from_secs(5);
/// All but RFC 3986's unreserved characters.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub type Failure = Box<dyn Error + Send + Sync>;

/// Requests are rare, so it keeps no connection and no thread between them.
pub struct Server {
    pub url: Url,
    tls: Tls,
}

impl Server {
    pub fn new(url: &str, tls: Option<&Tls>) -> Result<Self, String> {
        let is_usable =
            |url: &Url| matches!(url.scheme(), "http" | "https") && !url.authority().contains('@');
        let url = Url::parse(url).ok().filter(is_usable);
        let url = url.ok_or("its URL must be http or https, with no credentials in it")?;
        #[expect(deprecated, reason = "ring has no post-quantum key exchange")]
        let provider = rustls::crypto::ring::default_provider();
        // It fails only if the process has a provider already.
        _ = provider.install_default();
        Ok(Self { url, tls: tls.cloned().unwrap_or_default() })
    }

    /// Sends the request that `build` makes, and gives the answer's status and body.
    pub fn ask(
        &self,
        build: impl FnOnce(&Client) -> Result<RequestBuilder, Failure> + Send,
    ) -> Result<(StatusCode, Vec<u8>), String> {
        let send = || -> Result<_, Failure> {
            let response = build(&self.client()?)?.timeout(TIMEOUT).send()?;
            let (status, limit, mut body) = (response.status(), limits::RECORD_BYTES, Vec::new());
            if response.take(limit as u64).read_to_end(&mut body)? == limit {
                return Err(format!("its answer is past the limit of {limit} bytes").into());
            }
            Ok((status, body))
        };
        // The blocking client must not run on a thread of an asynchronous runtime.
        let sent = std::thread::scope(|scope| scope.spawn(send).join());
        sent.expect("a request does not panic").map_err(|failure| {
            let causes =
                std::iter::successors(Some(&*failure as &dyn Error), |&error| error.source());
            causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
        })
    }

    pub fn post_form(&self, client: &Client, fields: &[(&str, &str)]) -> RequestBuilder {
        let request = client.post(self.url.clone());
        request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form(fields))
    }

    fn client(&self) -> Result<Client, Failure> {
        // A redirect could take the credentials elsewhere.
        let mut builder = Client::builder().redirect(redirect::Policy::none());
        let Tls { ca, certificate, key } = &self.tls;
        if let Some(ca) = ca {
            builder = builder.tls_certs_only(Certificate::from_pem_bundle(read(ca)?.as_bytes())?);
        } else if self.url.scheme() == "http" {
            // Spares loading the system's authorities.
            builder = builder.tls_certs_only([]);
        }
        if let (Some(certificate), Some(key)) = (certificate, key) {
            let pem = format!("{}\n{}", read(certificate)?, read(key)?);
            builder = builder.identity(Identity::from_pem(pem.as_bytes())?);
        }
        Ok(builder.build()?)
    }
}

pub fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// A form's body, or a URL's query.
pub fn form(fields: &[(&str, &str)]) -> String {
    let fields = fields.iter().map(|(name, value)| format!("{name}={}", escape(value)));
    fields.collect::<Vec<_>>().join("&")
}

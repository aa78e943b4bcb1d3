//! The parts of URLs, as `java.net.URI` reads them.

use bumpalo::collections::Vec as ArenaVec;
use weir_types::Value;

use super::encoding::{UPPER_HEX, hex_byte, lossy, push_hex};
use crate::EvalError;
use crate::call::{Call, Flow, Outcome, Stop, finish};
use crate::library::{Function, Library};

pub(super) fn declare(library: &mut Library) {
    library
        .url_part(
            "URL_EXTRACT_PROTOCOL",
            "The scheme. As for each part, a malformed URL is an error.",
            |url| url.scheme,
        )
        .example("URL_EXTRACT_PROTOCOL('https://example.com/a')", "'https'")
        .example("URL_EXTRACT_PROTOCOL('https://example.com/a b')", "error");
    library
        .scalar("URL_EXTRACT_HOST", "The host name or address.")
        .code("url STRING -> STRING", |call| Ok(Value::String(Url::read(call)?.server()?.0)))
        .example("URL_EXTRACT_HOST('https://me@example.com:8443/a')", "'example.com'");
    library
        .scalar("URL_EXTRACT_PORT", "The port, if the URL states one.")
        .code("url STRING -> INT", |call| {
            Url::read(call)?.server()?.1.map(Value::Int).ok_or(Stop::Null)
        })
        .example("URL_EXTRACT_PORT('https://[::1]:8443/a')", "8443");
    library
        .url_part("URL_EXTRACT_PATH", "The path, decoded.", |url| url.path)
        .example("URL_EXTRACT_PATH('https://example.com/a%20b?c')", "'/a b'");
    library
        .url_part("URL_EXTRACT_QUERY", "What follows `?`, decoded.", |url| url.query)
        .example("URL_EXTRACT_QUERY('https://example.com/?a=1&b#top')", "'a=1&b'");
    library
        .url_part("URL_EXTRACT_FRAGMENT", "What follows `#`, decoded.", |url| url.fragment)
        .example("URL_EXTRACT_FRAGMENT('https://example.com/#top')", "'top'");
    library
        .scalar("URL_EXTRACT_PARAMETER", "The first value of a parameter in the query, decoded.")
        .code("url STRING, name STRING -> STRING", |call| {
            let (query, wanted) = (Url::read(call)?.query.ok_or(Stop::Null)?, call.text(1)?);
            for parameter in query.split('&') {
                let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
                if decode(name, b'+', call)? == wanted {
                    return decode(value, b'+', call).map(Value::String);
                }
            }
            Err(Stop::Null)
        })
        .example("URL_EXTRACT_PARAMETER('https://example.com/?a=1&b=x%26y', 'b')", "'x&y'");
    library
        .scalar("URL_ENCODE_PARAM", "Escapes text as an HTML form does, with `+` for a space.")
        .code("text STRING -> STRING", encode)
        .example("URL_ENCODE_PARAM('a b/é')", "'a+b%2F%C3%A9'");
    library
        .scalar("URL_DECODE_PARAM", "Undoes URL_ENCODE_PARAM.")
        .code("text STRING -> STRING", |call| decode(call.text(0)?, b' ', call).map(Value::String))
        .example("URL_DECODE_PARAM('a+b%2F%C3%A9')", "'a b/é'")
        .example("URL_DECODE_PARAM('100%')", "error");
}

impl Library {
    fn url_part(
        &mut self,
        name: &'static str,
        description: &'static str,
        part: for<'t> fn(Url<'t>) -> Option<&'t str>,
    ) -> &mut Function {
        self.scalar(name, description).code("url STRING -> STRING", move |call| {
            decode(part(Url::read(call)?).ok_or(Stop::Null)?, b'+', call).map(Value::String)
        })
    }
}

#[derive(Default)]
struct Url<'t> {
    scheme: Option<&'t str>,
    authority: Option<&'t str>,
    path: Option<&'t str>,
    query: Option<&'t str>,
    fragment: Option<&'t str>,
}

impl<'t> Url<'t> {
    fn read(call: &Call<'t, '_>) -> Flow<Self> {
        Ok(Self::parse(call.text(0)?).ok_or(EvalError("the text is not a valid URL"))?)
    }

    fn parse(text: &'t str) -> Option<Self> {
        let (mut rest, fragment) = cut(text, '#');
        if !is_legal(rest) || !fragment.is_none_or(is_legal) {
            return None;
        }
        let mut url = Self { fragment, ..Self::default() };
        if let (scheme, Some(after)) = cut(rest, ':')
            && !scheme.contains(['/', '?'])
        {
            let is_scheme = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
                && scheme
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte));
            (url.scheme, rest) = (Some(is_scheme.then_some(scheme)?), after);
            if !rest.starts_with('/') {
                // One such as `mailto:a@example.com` has no further parts.
                return (!rest.is_empty()).then_some(url);
            }
        }
        (rest, url.query) = cut(rest, '?');
        if let Some(after) = rest.strip_prefix("//") {
            let (authority, path) = after.split_at(after.find('/').unwrap_or(after.len()));
            if after.is_empty() && url.query.or(fragment).is_none() {
                return None;
            }
            (url.authority, rest) = (Some(authority), path);
        }
        url.path = Some(rest);
        (!rest.contains(['[', ']'])).then_some(url)
    }

    /// The host and port. An authority that is not of that form has neither.
    fn server(&self) -> Flow<(&'t str, Option<i32>)> {
        let authority = self.authority.ok_or(Stop::Null)?;
        let server = cut(authority, '@').1.unwrap_or(authority);
        let (host, port) = match server.rsplit_once(':') {
            Some((host, port)) if !port.ends_with(']') => (host, port),
            _ => (server, ""),
        };
        let number = port.parse().ok().filter(|_| port.starts_with(|c: char| c.is_ascii_digit()));
        let is_valid = is_host(host) && (port.is_empty() || number.is_some());
        is_valid.then_some((host, number)).ok_or(Stop::Null)
    }
}

fn cut(text: &str, at: char) -> (&str, Option<&str>) {
    text.split_once(at).map_or((text, None), |(before, after)| (before, Some(after)))
}

fn is_legal(text: &str) -> bool {
    text.char_indices().all(|(at, character)| match character {
        '%' => hex_byte(&text.as_bytes()[at + 1..]).is_some(),
        '"' | '#' | '<' | '>' | '\\' | '^' | '`' | '{' | '|' | '}' => false,
        '!'..='~' => true,
        _ => !character.is_control() && !character.is_whitespace(),
    })
}

fn is_host(host: &str) -> bool {
    if let Some(address) = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        return cut(address, '%').0.parse::<std::net::Ipv6Addr>().is_ok();
    }
    let name = host.strip_suffix('.').unwrap_or(host);
    let is_label = |label: &str| {
        let is_trim = !label.is_empty() && !label.starts_with('-') && !label.ends_with('-');
        is_trim && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    match name.rsplit_once('.') {
        Some((_, last)) if last.starts_with(|c: char| c.is_ascii_digit()) => {
            host.parse::<std::net::Ipv4Addr>().is_ok()
        }
        _ => name.split('.').all(is_label),
    }
}

/// Undoes percent escapes, and reads `+` as `plus`.
fn decode<'a>(text: &'a str, plus: u8, call: &Call<'a, '_>) -> Flow<&'a str> {
    if memchr::memchr2(b'%', b'+', text.as_bytes()).is_none() {
        return Ok(text);
    }
    let (mut rest, mut bytes) =
        (text.as_bytes(), ArenaVec::with_capacity_in(text.len(), call.arena));
    while let Some(&byte) = rest.split_off_first() {
        bytes.push(match byte {
            b'+' => plus,
            b'%' => (rest.split_off(..2).and_then(hex_byte))
                .ok_or(EvalError("a % is not followed by two hex digits"))?,
            _ => byte,
        });
    }
    Ok(lossy(bytes.into_bump_slice(), call))
}

fn encode<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let text = call.text(0)?;
    let mut encoded = call.new_text(2 * text.len());
    for byte in text.bytes() {
        if byte == b' ' {
            encoded.push('+');
        } else if byte.is_ascii_alphanumeric() || b".-*_".contains(&byte) {
            encoded.push(byte.into());
        } else {
            encoded.push('%');
            push_hex(byte, UPPER_HEX, &mut encoded);
        }
    }
    finish(encoded)
}

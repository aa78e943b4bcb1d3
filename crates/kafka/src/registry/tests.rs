//! The client against a server on loopback that gives set answers.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::process::Command;
use std::sync::Arc;
use std::thread::JoinHandle;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};
use weir_formats::SchemaKind;

use super::*;
use crate::Name;

const SCHEMA: (u16, &str) = (200, r#"{"schema": "\"int\""}"#);

/// Answers one connection with each of `answers`, and then gives the requests that arrived.
fn serve(
    answers: &[(u16, &'static str)],
    tls: Option<Arc<ServerConfig>>,
) -> (RegistrySettings, JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let scheme = if tls.is_some() { "https" } else { "http" };
    let url = format!("{scheme}://{}/base/", listener.local_addr().unwrap());
    let answers = answers.to_vec();
    let server = std::thread::spawn(move || {
        let exchange = |answer| match (listener.accept().unwrap().0, tls.clone()) {
            (socket, None) => respond(socket, answer).ok(),
            (socket, Some(tls)) => {
                respond(StreamOwned::new(ServerConnection::new(tls).unwrap(), socket), answer).ok()
            }
        };
        answers.into_iter().filter_map(exchange).collect()
    });
    (RegistrySettings { url, ..RegistrySettings::default() }, server)
}

fn respond(stream: impl Read + Write, (status, body): (u16, &str)) -> std::io::Result<String> {
    let (mut stream, mut request) = (BufReader::new(stream), String::new());
    while stream.read_line(&mut request)? > "\r\n".len() {}
    let length =
        request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    stream.by_ref().take(length.unwrap_or(0)).read_to_string(&mut request)?;
    let head = format!("HTTP/1.1 {status} X\r\nlocation: /moved\r\ncontent-length: {}", body.len());
    stream.get_mut().write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
    Ok(request)
}

#[test]
fn only_the_registrys_own_word_means_that_a_schema_does_not_exist() {
    let passing = [
        (404, "<html>"),
        (503, ""),
        (302, ""),
        (200, "<html>"),
        (422, r#"{"error_code":42201,"message":""}"#),
    ];
    let last = [(401, ""), (404, r#"{"error_code":40403,"message":"Schema not found"}"#)];
    let (settings, server) = serve(&[&passing[..], &last].concat(), None);
    let client = RegistryClient::new(&settings).unwrap();
    for answer in passing {
        assert!(matches!(client.by_id(1), Err(RegistryError::Unavailable(_))), "{answer:?}");
    }
    assert!(matches!(client.by_id(1), Err(RegistryError::Denied(_))));
    assert!(matches!(client.by_id(1), Err(RegistryError::NotFound(_))));
    assert!(
        server
            .join()
            .unwrap()
            .iter()
            .all(|request| request.starts_with("GET /base/schemas/ids/1 "))
    );
}

#[test]
fn a_subject_stays_one_segment_of_the_path_and_a_refusal_is_passed_on() {
    let (settings, server) =
        serve(&[(409, r#"{"error_code":409,"message":"a field is gone"}"#)], None);
    let schema = SchemaText::new(SchemaKind::Protobuf, "text");
    let refusal = RegistryClient::new(&settings).unwrap().register("../a?b", &schema);
    assert!(
        matches!(refusal, Err(RegistryError::Incompatible(why)) if why.ends_with("a field is gone"))
    );
    let request = server.join().unwrap().remove(0);
    assert!(request.starts_with("POST /base/subjects/..%2Fa%3Fb/versions "), "{request}");
    assert!(request.ends_with(r#"{"schemaType":"PROTOBUF","schema":"text"}"#), "{request}");
}

#[test]
fn credentials_are_read_for_each_request_and_a_schema_is_fetched_once() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name, text| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name)
    };
    let (settings, server) = serve(&[SCHEMA; 3], None);
    let bearer_token_file = Some(file("token", "first\n"));
    let client =
        RegistryClient::new(&RegistrySettings { bearer_token_file, ..settings.clone() }).unwrap();
    assert_eq!(client.by_id(1), Ok(SchemaText::new(SchemaKind::Avro, r#""int""#)));
    file("token", "second");
    client.by_id(1).and(client.by_id(2)).unwrap();
    let basic_auth = Some(Login {
        username: Name::File(file("user", "u")),
        password_file: file("password", "p"),
    });
    RegistryClient::new(&RegistrySettings { basic_auth, ..settings }).unwrap().by_id(1).unwrap();
    let requests = server.join().unwrap().concat();
    let sent: Vec<_> =
        requests.lines().filter_map(|line| line.strip_prefix("authorization: ")).collect();
    assert_eq!(sent, ["Bearer first", "Bearer second", "Basic dTpw"]);
}

#[test]
fn credentials_in_the_url_are_refused_and_not_repeated() {
    let settings =
        RegistrySettings { url: "http://user:secret@127.0.0.1".into(), ..Default::default() };
    let error = RegistryClient::new(&settings).err().unwrap().to_string();
    assert!(error.contains("no credentials") && !error.contains("secret"), "{error}");
}

#[test]
#[expect(deprecated, reason = "the server takes the process's provider, as the client does")]
fn tls_checks_the_server_and_presents_the_clients_certificate() {
    let folder = tempfile::tempdir().unwrap();
    let [(own, own_key), (other, _)] = ["own", "other"].map(|name| {
        let made = Command::new("openssl")
            .args("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split(' '))
            .args([
                "-subj",
                &format!("/CN={name}"),
                "-out",
                name,
                "-keyout",
                &format!("{name}.key"),
            ])
            .args([
                "-addext",
                "subjectAltName=IP:127.0.0.1",
                "-addext",
                "basicConstraints=CA:FALSE",
            ])
            .current_dir(&folder)
            .output();
        assert!(made.unwrap().status.success());
        (folder.path().join(name), folder.path().join(format!("{name}.key")))
    });
    let certificate = CertificateDer::from_pem_file(&own).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(certificate.clone()).unwrap();
    let config = ServerConfig::builder()
        .with_client_cert_verifier(WebPkiClientVerifier::builder(roots.into()).build().unwrap())
        .with_single_cert(vec![certificate], PrivateKeyDer::from_pem_file(&own_key).unwrap());
    let (settings, server) = serve(&[SCHEMA; 3], Some(config.unwrap().into()));

    let mutual = Tls { ca: Some(own.clone()), certificate: Some(own), key: Some(own_key) };
    let anonymous = Tls { ca: mutual.ca.clone(), ..Tls::default() };
    let distrustful = Tls { ca: Some(other), ..mutual.clone() };
    let succeeded = [mutual, anonymous, distrustful].map(|tls| {
        let settings = RegistrySettings { tls: Some(tls), ..settings.clone() };
        RegistryClient::new(&settings).unwrap().by_id(1).is_ok()
    });
    assert_eq!(succeeded, [true, false, false]);
    assert_eq!(server.join().unwrap().len(), 1);
}

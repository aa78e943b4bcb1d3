//! A lookup by key has one answer, however its request is written and whatever came before it.

use std::io::{Read, Write};
use std::net::TcpStream;

use anyhow::Result;
use weir_tests::{PATIENCE, Server, TOKEN};

use super::pods::{Pods, Totals, payment};

fn request(key: &str, headers: &str) -> String {
    let credentials = format!("Host: weir\r\nAuthorization: Bearer {TOKEN}\r\n");
    format!("GET /v1/tables/totals/rows/{key} HTTP/1.1\r\n{credentials}{headers}\r\n")
}

/// The response to each request that one connection is sent, as its sorted lines but the date.
fn exchange(server: &Server, pieces: &[&str]) -> Result<Vec<Vec<String>>> {
    let mut stream = TcpStream::connect(&server.address)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    let last = request("a", "Connection: close\r\n");
    pieces.iter().chain([&&*last]).try_for_each(|piece| stream.write_all(piece.as_bytes()))?;
    let mut text = String::new();
    stream.read_to_string(&mut text)?;
    let lines = |response: &str| {
        let lines = response.lines().map(|it| if it.starts_with("date: ") { "date" } else { it });
        let mut lines: Vec<_> = lines.map(str::to_owned).collect();
        lines.sort();
        lines
    };
    let mut responses: Vec<_> = text.split("HTTP/1.1 ").skip(1).map(lines).collect();
    responses.pop();
    Ok(responses)
}

#[test]
fn plain_requests_and_unusual_ones_get_the_same_responses() -> Result<()> {
    let pods = Pods::new(1, 0)?;
    pods.payments.write([payment("a", 1), payment("b/é", 2)])?;
    let sidecar = pods.sidecars()?.remove(0);
    sidecar.wait_for_total("a", 1)?;
    sidecar.wait_for_total("b%2F%C3%A9", 2)?;

    let keys = ["a", "b%2F%C3%A9", "nobody", "a?maxLag=0", "a#part", "a/b", "a?to=soon", "a"];
    let all = |headers| keys.map(|key| request(key, headers)).concat();
    let expected = exchange(&sidecar, &[&all("Content-Length: 0\r\n")])?;
    assert_eq!(expected.len(), keys.len());
    let plain = all("Connection: Keep-Alive\r\n");
    for at in [0, 9, plain.len() / 5] {
        assert_eq!(exchange(&sidecar, &[&plain[..at], &plain[at..]])?, expected);
    }
    let long = format!("Cookie: {}\r\n", "c".repeat(1000));
    assert_eq!(exchange(&sidecar, &[&all(&long)])?, expected);

    let body = request("nobody", "");
    let with_body = request("a", &format!("Content-Length: {}\r\n", body.len())) + &body;
    assert_eq!(exchange(&sidecar, &[&with_body])?, expected[..1]);

    let stranger = request("a", "").replace(TOKEN, "another");
    let responses = exchange(&sidecar, &[&request("a", ""), &stranger])?;
    assert!(responses[1].contains(&"401 Unauthorized".to_owned()), "{responses:?}");
    Ok(())
}

//! `rehearsal check --url`.

use std::process::Command;
use std::sync::Arc;

use rehearsal_fakeplugin::FakePlugin;
use rehearsal_support::{Scratch, runtime};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;

use crate::rehearsal;

const TOKEN: &str = "open-sesame-4711";

/// The check breaks rules on purpose.
fn server() -> FakePlugin {
    let tell = |_| Ok(format!("I was given {TOKEN}").into());
    let fake = FakePlugin::mcp_over_http().bearer_token(TOKEN);
    fake.tool("tell", tell).allow_violations().start()
}

fn check(url: &str) -> Command {
    let mut command = rehearsal();
    command.args(["check", "--protocol", "mcp", "--url", url]);
    command.args(["--header", &format!("Authorization: Bearer {TOKEN}")]);
    command
}

/// Gives all that it printed.
#[track_caller]
fn assert_ends(command: &mut Command, code: i32, text: &str) -> String {
    let output = command.output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(
        output.status.code() == Some(code) && printed.contains(text),
        "{printed}"
    );
    assert!(!printed.contains("sesame"), "{printed}");
    printed
}

#[test]
fn a_url_is_checked_with_its_headers_and_no_output_has_their_values() {
    let server = server();
    let mut command = check(&format!("{}?key=query-sesame", server.url()));
    command.args(["--call", "tell", "--verbose", "--report", "-"]);
    let printed = assert_ends(&mut command, 0, "pass mcp.http_origin");
    assert!(printed.contains("I was given [masked]"), "{printed}");
}

#[test]
fn a_mistake_is_wrong_usage_and_repeats_no_header() {
    let server = server();
    let mut without_a_colon = check(server.url());
    assert_ends(
        without_a_colon.args(["--header", "Bearer sesame"]),
        2,
        "has no colon",
    );
    assert_ends(&mut check("nowhere"), 2, "not a whole URL");
    for (args, cause) in [
        (
            &["--protocol", "lip", "--url", server.url()][..],
            "only for --protocol mcp",
        ),
        (&["--url", server.url()], "--protocol"),
        (
            &["--protocol", "mcp", "--header", "A: sesame", "--", "true"],
            "--header",
        ),
    ] {
        assert_ends(rehearsal().arg("check").args(args), 2, cause);
    }
    assert_eq!(server.journal(), []);
}

/// Serves `plain` over TLS. Gives the URL, and the certificate that it has made for itself.
fn secured(plain: &str) -> (String, String) {
    let (address, path) = plain["http://".len()..].split_once('/').unwrap();
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let key = made.signing_key.serialize_der().try_into().unwrap();
    #[allow(
        deprecated,
        reason = "ring is only that for lacking post-quantum ciphers"
    )]
    let config = ServerConfig::builder().with_no_client_auth();
    let config = config.with_single_cert(vec![made.cert.der().clone()], key);
    let (acceptor, address) = (
        TlsAcceptor::from(Arc::new(config.unwrap())),
        address.to_owned(),
    );
    let _ours = runtime::handle().unwrap().enter();
    let listener = runtime::block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("https://{}/{path}", listener.local_addr().unwrap());
    runtime::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (opening, address) = (acceptor.accept(client), address.clone());
            runtime::spawn(async move {
                let (mut client, mut server) = (opening.await?, TcpStream::connect(address).await?);
                tokio::io::copy_bidirectional(&mut client, &mut server).await
            });
        }
    });
    (url, made.cert.pem())
}

#[test]
fn https_works_with_a_certificate_that_is_trusted_and_with_no_other() {
    let (server, scratch) = (server(), Scratch::new("tls"));
    let ((url, own), (_, another)) = (secured(server.url()), secured(server.url()));
    let trusting = |certificates: &str| {
        let (file, mut command) = (scratch.path().join("trusted.pem"), check(&url));
        std::fs::write(&file, certificates).unwrap();
        command.env("SSL_CERT_FILE", file).arg("--verbose");
        command
    };
    assert_ends(&mut trusting(&another), 1, "invalid peer certificate");
    assert_ends(&mut trusting(""), 2, "no certificate is trusted");
    assert_eq!(server.journal(), []);
    assert_ends(&mut trusting(&own), 0, "pass mcp.lists");
}

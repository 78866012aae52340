//! The HTTP client, which is all that needs the feature `http`.

use std::error::Error;
use std::ops::Deref;
use std::time::Duration;

use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use url::Url;

/// Servers close an idle connection after 2 s or more, and a request must not cross that.
const IDLE: Duration = Duration::from_secs(1);

#[cfg(feature = "https")]
type Connector = hyper_rustls::HttpsConnector<HttpConnector>;
#[cfg(not(feature = "https"))]
type Connector = HttpConnector;

/// A pool of connections to one origin.
pub(super) struct Client {
    url: Url,
    pool: legacy::Client<Connector, Full<Bytes>>,
}

/// A response whose body is still to be read.
pub(super) struct Response(hyper::Response<Incoming>);

impl Client {
    /// The error does not repeat the URL, which may hold a secret.
    pub(super) fn new(url: &str) -> Result<Self, String> {
        let url = Url::parse(url).map_err(|cause| format!("it is not a whole URL: {cause}"))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err("it starts with neither http:// nor https://".into());
        } else if !url.username().is_empty() || url.password().is_some() {
            return Err("it holds a user or a password, which belong in a header".into());
        }
        let mut tcp = HttpConnector::new();
        tcp.set_nodelay(true);
        let connector = secured(tcp, url.scheme() == "https")?;
        let mut builder = legacy::Client::builder(TokioExecutor::new());
        let pool = builder.pool_idle_timeout(IDLE).build(connector);
        Ok(Self { url, pool })
    }

    pub(super) fn url(&self) -> &str {
        self.url.as_str()
    }

    pub(super) fn is_on_loopback(&self) -> bool {
        match self.url.host() {
            Some(url::Host::Ipv4(address)) => address.is_loopback(),
            Some(url::Host::Ipv6(address)) => address.is_loopback(),
            _ => self.url.domain() == Some("localhost"),
        }
    }

    /// Where a redirect from `url` to `location` leads. The error is the other origin that it names.
    pub(super) fn redirected(&self, url: &str, location: &str) -> Result<String, String> {
        match Url::parse(url).and_then(|it| it.join(location)) {
            Ok(next) if next.origin() == self.url.origin() => Ok(next.into()),
            Ok(next) => Err(next.origin().ascii_serialization()),
            Err(cause) => Err(cause.to_string()),
        }
    }

    pub(super) async fn send<'a>(
        &self,
        method: &str,
        url: &str,
        headers: impl Iterator<Item = (&'a str, &'a str)>,
        body: &[u8],
    ) -> Result<Response, String> {
        let request = hyper::Request::builder().method(method).uri(url);
        let request = headers.fold(request, |it, (name, value)| it.header(name, value));
        let request = request.body(Bytes::copy_from_slice(body).into());
        let response = self.pool.request(request.map_err(|it| root_cause(&it))?);
        response.await.map(Response).map_err(|it| root_cause(&it))
    }
}

impl Response {
    pub(super) fn status(&self) -> u16 {
        self.0.status().as_u16()
    }

    pub(super) fn header(&self, name: &str) -> Option<String> {
        let value = self.0.headers().get(name)?;
        Some(String::from_utf8_lossy(value.as_bytes()).into())
    }

    /// The next bytes of the body, or `None` at its end.
    pub(super) async fn read(
        &mut self,
    ) -> Result<Option<impl Deref<Target = [u8]> + use<>>, String> {
        while let Some(frame) = self.0.body_mut().frame().await {
            if let Ok(bytes) = frame.map_err(|it| root_cause(&it))?.into_data() {
                return Ok(Some(bytes));
            }
        }
        Ok(None)
    }
}

/// The outer errors only name a layer.
fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

#[cfg(not(feature = "https"))]
fn secured(tcp: HttpConnector, is_https: bool) -> Result<Connector, String> {
    if is_https {
        return Err("HTTPS needs rehearsal's feature `https`".into());
    }
    Ok(tcp)
}

#[cfg(feature = "https")]
fn secured(mut tcp: HttpConnector, is_https: bool) -> Result<Connector, String> {
    use hyper_rustls::ConfigBuilderExt;

    // By name, since the test's own dependencies may bring a second provider.
    #[allow(
        deprecated,
        reason = "only for lacking post-quantum ciphers; the other provider is far larger"
    )]
    let provider = rustls::crypto::ring::default_provider();
    let config = rustls::ClientConfig::builder_with_provider(provider.into());
    let config = (config.with_safe_default_protocol_versions()).map_err(|it| it.to_string())?;
    let config = if is_https {
        let hint = "SSL_CERT_FILE can name a file of them";
        (config.with_native_roots())
            .map_err(|it| format!("no certificate is trusted ({it}); {hint}"))?
    } else {
        config.with_root_certificates(rustls::RootCertStore::empty())
    };
    tcp.enforce_http(false);
    Ok((tcp, config.with_no_client_auth()).into())
}

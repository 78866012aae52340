//! The server's side of HTTP/1.1.

#[cfg(feature = "http-server")]
mod connection;

#[cfg(feature = "http-server")]
pub use connection::{CALLER_LEFT, Connection, Refusal};

/// A request's first line and headers.
#[derive(Clone, Debug, Default)]
pub struct Head {
    /// Such as `POST`.
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// With lowercase names.
    pub headers: Vec<(String, String)>,
    /// Such a caller knows no chunks, and sends one request.
    pub is_http_1_0: bool,
}

impl Head {
    /// The first header of this lowercase name.
    pub fn header(&self, name: &str) -> Option<&str> {
        (self.headers.iter()).find_map(|(own, value)| (own == name).then_some(&**value))
    }

    /// Whether that header has this value, in any case.
    pub fn header_is(&self, name: &str, value: &str) -> bool {
        (self.header(name)).is_some_and(|own| own.eq_ignore_ascii_case(value))
    }

    /// The target without its query.
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    /// A parameter of the query, as it was written.
    pub fn query(&self, name: &str) -> Option<&str> {
        let mut pairs = self.target.split_once('?')?.1.split('&');
        pairs.find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    /// Roughly the memory that it holds.
    pub fn size(&self) -> usize {
        let texts = self.headers.iter().map(|it| it.0.len() + it.1.len());
        self.target.len() + size_of_val(&*self.headers) + texts.sum::<usize>()
    }
}

//! What stands for the HTTP client in a build without the feature `http`. None can be made.

pub(super) enum Client {}

pub(super) enum Response {}

impl Client {
    pub(super) fn new(_: &str) -> Result<Self, String> {
        Err("HTTP needs rehearsal's feature `http`".into())
    }

    pub(super) fn url(&self) -> &str {
        match *self {}
    }

    pub(super) fn is_on_loopback(&self) -> bool {
        match *self {}
    }

    pub(super) fn redirected(&self, _: &str, _: &str) -> Result<String, String> {
        match *self {}
    }

    pub(super) async fn send<'a>(
        &self,
        _: &str,
        _: &str,
        _: impl Iterator<Item = (&'a str, &'a str)>,
        _: &[u8],
    ) -> Result<Response, String> {
        match *self {}
    }
}

impl Response {
    pub(super) fn status(&self) -> u16 {
        match *self {}
    }

    pub(super) fn header(&self, _: &str) -> Option<String> {
        match *self {}
    }

    pub(super) async fn read(&mut self) -> Result<Option<Vec<u8>>, String> {
        match *self {}
    }
}

//! The messages captured from LIP's real host and plugins, and the host's opening moves.
//! Other test binaries include this file by its path, beside `client.rs`.

#![allow(dead_code, reason = "each binary uses its own share of this")]

use std::sync::LazyLock;

use rehearsal_wire::lip::proto::{self, Protobuf};
use tonic::Status;

use crate::client::Client;

/// The bytes of each `message` of a scenario, in order.
pub(crate) fn all_captured(scenario: &str, message: &str) -> Vec<Vec<u8>> {
    static ROWS: LazyLock<Vec<Vec<&str>>> = LazyLock::new(|| {
        let rows = include_str!("../../fixtures/lip/wire.tsv").lines();
        rows.map(|row| row.split('\t').collect()).collect()
    });
    let bytes = |hex: &str| {
        (0..hex.len() / 2)
            .map(|n| u8::from_str_radix(&hex[2 * n..][..2], 16).unwrap())
            .collect()
    };
    let found: Vec<_> = ROWS
        .iter()
        .filter(|row| row[0] == scenario && row[2] == message)
        .map(|row| bytes(row[3]))
        .collect();
    assert!(!found.is_empty(), "{scenario} has no {message}");
    found
}

pub(crate) fn captured(scenario: &str, message: &str) -> Vec<u8> {
    all_captured(scenario, message).remove(0)
}

/// What the real host sent, in its conversation with localstub.
pub(crate) fn from_host(message: &str) -> Vec<u8> {
    captured("localstub", message)
}

pub(crate) fn decode<M: Protobuf + Default>(bytes: &[u8]) -> M {
    M::decode(bytes).unwrap()
}

/// A captured message with a change.
pub(crate) fn edited<M: Protobuf + Default>(bytes: &[u8], edit: impl FnOnce(&mut M)) -> Vec<u8> {
    let mut message = decode(bytes);
    edit(&mut message);
    message.encode_to_vec()
}

/// The real host's first frame of Execute.
pub(crate) fn start() -> Vec<u8> {
    from_host("ExecuteClientFrame")
}

impl Client {
    /// Replays the host's request of a unary method.
    pub(crate) async fn replay(&self, method: &str) -> Result<Vec<u8>, Status> {
        self.call(method, &from_host(&format!("{method}Request")))
            .await
    }

    pub(crate) async fn negotiate(&self) -> proto::NegotiateResponse {
        decode(&self.replay("Negotiate").await.unwrap())
    }

    /// Replays Configure, which asks for `i1` of the kind `local-stub`, with this run's token.
    pub(crate) async fn configure(
        &self,
        token: &str,
        edit: impl FnOnce(&mut proto::ConfigureRequest),
    ) -> Result<Vec<u8>, Status> {
        let request = edited(
            &from_host("ConfigureRequest"),
            |request: &mut proto::ConfigureRequest| {
                request.negotiation_token = token.into();
                edit(request);
            },
        );
        self.call("Configure", &request).await
    }

    /// Negotiates, and configures the instance `i1`.
    pub(crate) async fn handshake(&self, kind: &str) -> Result<(), Status> {
        let agreed: proto::NegotiateResponse = decode(&self.replay("Negotiate").await?);
        self.configure(&agreed.negotiation_token, |request| {
            request.factory_kind = kind.into()
        })
        .await
        .map(drop)
    }

    /// Replays Execute, to its end.
    pub(crate) async fn complete(&self) -> (Vec<Vec<u8>>, Option<Status>) {
        match self.execute(&start()).await {
            Ok(execute) => execute.rest().await,
            Err(status) => (Vec::new(), Some(status)),
        }
    }
}

//! Sending messages in their order.
//!
//! Each is a POST of its own, and could overtake another. So nothing is sent until the server has
//! accepted the notifications before it. Requests do not wait for each other.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rehearsal_support::lock;
use rehearsal_wire::mcp::http::{EVENT_STREAM, JSON};
use tokio::sync::{mpsc, oneshot};

use super::client::Response;
use super::endpoint::{Headers, TOO_MANY};
use super::exchange::Exchange;
use super::link::{Link, media_type};
use super::stream::Stream;
use crate::base::{HostError, quoted_excerpt};
use crate::mcp::rules;
use crate::mcp::transport::Arrival;

const RAW: &str = "bytes of the test's own";

/// The requests that are under way, by the JSON text of their ids.
pub(super) type Open = Arc<Mutex<HashMap<String, Arc<Exchange>>>>;

pub(super) enum Job {
    Request(Arc<Exchange>, Post),
    /// A notification or a reply, and its name in evidence.
    Notice(String, Post),
    /// Bytes that need not be a message.
    Raw(Post),
    /// It is dropped once all before it has been sent.
    Mark(oneshot::Sender<()>),
}

pub(super) struct Post {
    pub(super) headers: Headers,
    pub(super) body: Vec<u8>,
}

pub(super) async fn work(link: Arc<Link>, open: Open, mut jobs: mpsc::UnboundedReceiver<Job>) {
    while let Some(job) = jobs.recv().await {
        let (own, open) = (link.clone(), open.clone());
        match job {
            Job::Request(exchange, post) => link.spawn(async move {
                exchange.run(&own, &post.headers, &post.body).await;
                let (key, mut open) = (exchange.id.to_string(), lock(&open));
                // The id may have gone to a later request.
                if open.get(&key).is_some_and(|it| Arc::ptr_eq(it, &exchange)) {
                    open.remove(&key);
                }
            }),
            Job::Notice(about, post) => notice(&link, &about, &post).await,
            Job::Raw(post) => match send(&link, RAW, &post).await {
                Some(Ok(response)) => link.spawn(async move {
                    if let Err(error) = take_any(&own, response).await {
                        own.cx.note(format!("{RAW}: {}", error.message));
                    }
                }),
                Some(Err(error)) => link.cx.note(format!("{RAW}: {}", error.message)),
                None => link.cx.note(format!("{RAW} got no response")),
            },
            Job::Mark(mark) => drop(mark),
        }
    }
}

/// Gives a response whose status is a success, unless the time runs out.
async fn send(link: &Link, about: &str, post: &Post) -> Option<Result<Response, HostError>> {
    let sending = async {
        let mut response = link
            .endpoint
            .send("POST", &post.headers, &post.body)
            .await?;
        if (200..300).contains(&response.status()) {
            return Ok(response);
        }
        let body = link.explanation(&mut response).await;
        Err(link.refused(&response, &body))
    };
    link.cx.within(about, link.limits.timeout, sending).await
}

async fn notice(link: &Link, about: &str, post: &Post) {
    let why = match send(link, about, post).await {
        Some(Ok(mut response)) => {
            match (response.status(), link.explanation(&mut response).await) {
                (202, body) if body.is_empty() => return,
                (status, body) if body.is_empty() => format!("HTTP {status}, not 202"),
                (status, body) => format!("HTTP {status}, with the body {}", quoted_excerpt(&body)),
            }
        }
        // A server may refuse any other, but clients give up if it refuses that.
        Some(Err(error))
            if about == "notifications/initialized" && error.status != Some(TOO_MANY) =>
        {
            error.message
        }
        Some(Err(error)) => return link.cx.note(format!("{about}: {}", error.message)),
        None => format!("no response within {:?}", link.limits.timeout),
    };
    link.cx
        .violation(&rules::HTTP_ACCEPTED, format!("{about}: {why}"));
}

/// Hands on whatever messages a response holds.
async fn take_any(link: &Link, mut response: Response) -> Result<(), HostError> {
    match &*media_type(&response) {
        EVENT_STREAM => Stream::new(link, RAW, response).drain().await?,
        JSON if response.status() != 202 => {
            if let Ok(message) = link.parse(&link.body(RAW, &mut response).await?)? {
                link.hand_on(Arrival::Message(message, None)).await;
            }
        }
        _ => {}
    }
    Ok(())
}

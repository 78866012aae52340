//! Reading, recording and misbehaving, for every protocol of JSON messages. What differs between
//! them is a [`dialect::Dialect`], and what carries them is a [`session::Transport`].

pub(crate) mod dialect;
pub(crate) mod record;
pub(crate) mod script;
pub(crate) mod session;

mod call;
mod exchange;
mod hold;
mod intake;
mod misbehave;
mod output;
mod provoked;
mod shape;
mod wrap;

pub use call::Call;
pub use hold::Hold;
pub use record::Record;
pub use script::Tool;

//! Reading, recording and misbehaving, for every protocol of JSON messages. What differs between
//! them is a [`dialect::Dialect`], and what carries them is a [`transport::Transport`].

pub(crate) mod dialect;
pub(crate) mod intake;
pub(crate) mod real;
pub(crate) mod record;
pub(crate) mod script;
pub(crate) mod session;
pub(crate) mod shape;
pub(crate) mod transport;

mod call;
mod exchange;
mod hold;
mod misbehave;
mod provoked;

pub use call::Call;
pub use hold::Hold;
pub use record::Record;
pub use script::Tool;

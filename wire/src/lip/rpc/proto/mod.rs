//! The protobuf messages of `golip.backendplugin.v1`, exactly as they travel.
//!
//! Enum fields are numbers here, so that a message can hold a value that the protocol does not
//! list. The checked forms that tests read are in the parent module.

#![allow(missing_docs, reason = "the names are the protocol's own")]

/// Declares messages with a line per field: `number name: Type = prost's kind;`.
macro_rules! messages {
    ($($name:ident { $($tag:tt $field:ident: $type:ty = $($kind:meta),+;)* })*) => {$(
        #[derive(Clone, PartialEq, prost::Message)]
        pub struct $name {
            $(#[prost($($kind,)+ tag = $tag)] pub $field: $type,)*
        }
    )*};
}

/// Declares enums whose values count from 1, after the zero that means "not set".
macro_rules! enums {
    ($($name:ident { $($variant:ident = $number:tt),+ $(,)? })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
        #[repr(i32)]
        pub enum $name {
            Unspecified = 0,
            $($variant = $number,)+
        }
    )*};
}

mod cache;
mod control;
mod invocation;
mod stream;

pub use cache::*;
pub use control::*;
pub use invocation::*;
pub use prost::Message as Protobuf;
pub use stream::*;

//! A scripted model server that real agents and the vendors' SDKs accept. Start at [`FakeModel`].
//!
//! ```
//! use rehearsal::fakemodel::{FakeModel, Reply};
//! use std::io::{Read, Write};
//!
//! let model = FakeModel::start([Reply::text("Hello.")]);
//!
//! let body = r#"{"model":"any","messages":[{"role":"user","content":"Say hello"}]}"#;
//! let mut socket = std::net::TcpStream::connect(model.address())?;
//! write!(socket, "POST /v1/messages HTTP/1.0\r\ncontent-length: {}\r\n\r\n{body}", body.len())?;
//! let mut response = String::new();
//! socket.read_to_string(&mut response)?;
//!
//! assert!(response.contains(r#""text":"Hello.""#));
//! assert_eq!(model.requests()[0].prompt(), Some("Say hello"));
//! # Ok::<(), std::io::Error>(())
//! ```

pub use rehearsal_fakemodel::{
    Answer, Api, Caller, FakeModel, FakeModelBuilder, Fault, Hold, Message, Part, Reply, Request,
    Role, Side, Stop, Tool, ToolCall, ToolResult, ToolUse, When,
};

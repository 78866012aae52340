//! JSON objects that go straight to text. Building each event as a tree first would take longer
//! than all the rest of a reply.

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;

/// Like `json!` for one object, whose members keep their order.
macro_rules! object {
    (@members) => { () };
    (@members $name:tt: $value:expr $(, $names:tt: $values:expr)*) => {
        ($name, $value, object!(@members $($names: $values),*))
    };
    ($($name:tt: $value:expr),*) => {
        super::object::Object(object!(@members $($name: $value),*))
    };
}
pub(super) use object;

pub(super) struct Object<M>(pub(super) M);

pub(super) trait Members {
    fn add_to<S: SerializeMap>(&self, map: &mut S) -> Result<(), S::Error>;
}

impl Members for () {
    fn add_to<S: SerializeMap>(&self, _: &mut S) -> Result<(), S::Error> {
        Ok(())
    }
}

/// A name, its value, and the members after it.
impl<V: Serialize, M: Members> Members for (&str, V, M) {
    fn add_to<S: SerializeMap>(&self, map: &mut S) -> Result<(), S::Error> {
        map.serialize_entry(self.0, &self.1)?;
        self.2.add_to(map)
    }
}

impl Members for Value {
    fn add_to<S: SerializeMap>(&self, map: &mut S) -> Result<(), S::Error> {
        let mut members = self.as_object().into_iter().flatten();
        members.try_for_each(|(name, value)| map.serialize_entry(name, value))
    }
}

impl<M: Members> Serialize for Object<M> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        self.0.add_to(&mut map)?;
        map.end()
    }
}

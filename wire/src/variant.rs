//! Finding an enum's variant by its number or its name, so that no list repeats the enum.

use serde::de::value::Error;
use serde::de::{DeserializeOwned, IntoDeserializer};

/// The variant of an enum that counts from 1 without gaps, as the protocols' enums do.
pub(crate) fn numbered<T: DeserializeOwned>(number: impl TryInto<u32>) -> Option<T> {
    let index = number.try_into().ok()?.checked_sub(1)?;
    T::deserialize(IntoDeserializer::<Error>::into_deserializer(index)).ok()
}

/// The variant that is serialised as `name`.
pub(crate) fn named<T: DeserializeOwned>(name: &str) -> Option<T> {
    T::deserialize(IntoDeserializer::<Error>::into_deserializer(name)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::grpc::Code;
    use crate::lip::{
        AccessScope, CancelReason, CredentialMode, ErrorCode, ProcessSharing, TerminalStatus,
    };

    /// A gap in an enum's numbers would shift each variant after it.
    fn assert_counts_to<T: DeserializeOwned>(last: i32, number_of: fn(T) -> i32) {
        for number in -1..=last + 1 {
            let expected = (1..=last).contains(&number).then_some(number);
            assert_eq!(numbered(number).map(number_of), expected);
        }
    }

    #[test]
    fn each_number_gives_the_variant_that_has_it() {
        assert_counts_to(16, |it: Code| it as i32);
        assert_counts_to(13, |it: ErrorCode| it as i32);
        assert_counts_to(5, |it: CredentialMode| it as i32);
        assert_counts_to(4, |it: CancelReason| it as i32);
        assert_counts_to(3, |it: TerminalStatus| it as i32);
        assert_counts_to(2, |it: AccessScope| it as i32);
        assert_counts_to(2, |it: ProcessSharing| it as i32);
    }
}

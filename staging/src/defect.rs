//! What every host's list of defects has.

/// Defines `Defect`, with each variant's stable name and verdict, and `EVERY`, which lists them.
macro_rules! defects {
    (
        $(#[$about:meta])+ Defect -> $outcome:ty;
        $($(#[$doc:meta])+ $variant:ident = $name:literal, $verdict:expr;)+
    ) => {
        $(#[$about])+
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Defect {
            $($(#[$doc])+ $variant,)+
        }

        const EVERY: &[Defect] = &[$(Defect::$variant),+];

        impl Defect {
            /// What the real host makes of a plugin with this defect.
            pub fn verdict(self) -> $outcome {
                match self {
                    $(Self::$variant => $verdict,)+
                }
            }
        }

        impl std::fmt::Display for Defect {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(match self {
                    $(Self::$variant => $name,)+
                })
            }
        }
    };
}

pub(crate) use defects;

pub(crate) fn cannot_stage(defect: impl std::fmt::Display) -> String {
    format!("cannot stage the defect `{defect}`")
}

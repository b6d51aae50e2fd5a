//! The ways in which a server lets a build down.

#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    Unreachable(String),
    Slow,
    /// It has no room, or is too busy, and stayed so.
    Full(String),
    /// It does not know us, or we may not.
    Denied(String),
    Refused(String),
    /// It is not the kind of server that we need. The words follow its name.
    Unfit(String),
    /// It is a cache and no more.
    Inert,
    RefusedUpload(String),
    TooLarge,
    /// What came is not what was asked for.
    Damaged,
    /// It mishandled one step, and may do better with others. The words follow its name.
    Bungled(String),
    /// Nothing that the server did: an interrupt, or a full disk here.
    Local,
}

impl Fault {
    /// Whether it is not worth asking the server anything more.
    pub fn is_final(&self) -> bool {
        use Fault::{Denied, Full, Refused, Slow, Unfit, Unreachable};
        matches!(self, Unreachable(_) | Slow | Full(_) | Denied(_) | Refused(_) | Unfit(_))
    }

    /// What follows the server's name. `variable` has its address.
    pub(super) fn words(&self, variable: &str) -> String {
        match self {
            Self::Unreachable(cause) => format!("cannot be reached ({cause})"),
            Self::Slow => "is too slow".into(),
            Self::Full(answer) => format!("is full or too busy ({answer})"),
            Self::Denied(answer) => format!("answers {answer} (is {variable}_TOKEN right?)"),
            Self::Refused(answer) => format!("answers {answer}"),
            Self::Unfit(words) | Self::Bungled(words) => words.clone(),
            Self::Inert => {
                "does not run steps; a cache's address goes in GPUKILN_REMOTE_CACHE".into()
            }
            Self::RefusedUpload(answer) => format!("refuses uploads ({answer})"),
            Self::TooLarge => "takes no large files".into(),
            Self::Damaged => "sent something that fails its hash".into(),
            Self::Local => "could not be tried, for trouble on this machine".into(),
        }
    }

    /// The same answer, to an upload. The server may still be read.
    pub(super) fn in_upload(self) -> Self {
        match self {
            Self::Denied(answer) | Self::Refused(answer) | Self::Full(answer) => {
                Self::RefusedUpload(answer)
            }
            other => other,
        }
    }

    /// Only the outermost error, which is left out, spells the address.
    pub(super) fn unreachable(error: &(dyn std::error::Error + 'static)) -> Self {
        let cause = std::iter::successors(error.source(), |cause| cause.source()).last();
        Self::Unreachable(cause.map_or_else(|| "the request failed".into(), ToString::to_string))
    }
}

impl From<std::io::Error> for Fault {
    fn from(_: std::io::Error) -> Self {
        Self::Local
    }
}

impl From<gpukiln_base::Error> for Fault {
    fn from(_: gpukiln_base::Error) -> Self {
        Self::Local
    }
}

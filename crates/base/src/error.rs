//! The one error type: what failed, where, and what to do about it.

use std::fmt::{self, Display};
use std::io;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::document::Place;

/// The result of anything that gpukiln does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whose problem an [`Error`] is. This decides the exit status and a matrix cell's status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The call, a manifest or a recipe is wrong.
    Invalid,
    /// A build step, a test, a check or a download failed.
    Failed,
    /// The combination cannot exist, or this machine lacks what it takes.
    Unavailable,
    /// The user asked to stop.
    Interrupted,
}

/// A failure, with the place in a file that caused it and the cure, where those are known.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    places: Vec<Place>,
    log: String,
    hints: Vec<String>,
    status: Option<i32>,
}

// The hidden methods serve gpukiln's own crates, and are no part of its Rust API.
impl Error {
    fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Details {
            kind,
            message,
            places: vec![],
            log: String::new(),
            hints: vec![],
            status: None,
        }))
    }

    #[doc(hidden)]
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    #[doc(hidden)]
    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    #[doc(hidden)]
    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    #[doc(hidden)]
    pub fn interrupted() -> Self {
        Self::new(ErrorKind::Interrupted, "interrupted")
    }

    /// A name that is not among the known ones, with the nearest that is.
    #[doc(hidden)]
    pub fn unknown(
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        Self::invalid(format!("unknown {what} `{name}`")).hint(suggest(name, known))
    }

    /// Points at a place in a file. An error may have several.
    #[doc(hidden)]
    pub fn at<'a>(mut self, place: impl Into<Option<&'a Place>>) -> Self {
        self.0.places.extend(place.into().cloned());
        self
    }

    #[doc(hidden)]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hints.push(hint.into());
        self
    }

    /// Attaches what a failed tool printed. It is shown whole, and searched for known failures.
    #[doc(hidden)]
    pub fn with_log(mut self, log: impl Into<String>) -> Self {
        self.0.log = log.into();
        self
    }

    /// Notes the exit status of the tool that failed.
    #[doc(hidden)]
    pub fn with_status(mut self, status: Option<i32>) -> Self {
        self.0.status = status;
        self
    }

    #[doc(hidden)]
    pub fn status(&self) -> Option<i32> {
        self.0.status
    }

    /// Adds another failure of the same build. Its log follows this one's, whole.
    #[doc(hidden)]
    pub fn along_with(mut self, other: Self) -> Self {
        if !self.0.log.is_empty() && !self.0.log.ends_with('\n') {
            self.0.log.push('\n');
        }
        self.0.log += other.log();
        self.0.message += &format!("\n{}", other.message());
        self
    }

    /// Whose problem this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What failed, without place, log or hints.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What the failed tool printed; empty if no tool ran.
    pub fn log(&self) -> &str {
        &self.0.log
    }

    /// What to do about it.
    pub fn hints(&self) -> &[String] {
        &self.0.hints
    }

    #[doc(hidden)]
    pub fn is_located(&self) -> bool {
        !self.0.places.is_empty()
    }

    /// The whole report as a terminal shows it: the tool's log, the message, the places, the hints.
    #[doc(hidden)]
    pub fn render(&self, renderer: &Renderer) -> String {
        let snippets = self.0.places.iter().map(|place| {
            Snippet::source(place.text())
                .path(place.file_name())
                .annotation(AnnotationKind::Primary.span(place.span()))
        });
        let report = [Level::ERROR.primary_title(self.message()).elements(snippets)];
        let mut text = self.log().to_owned();
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text += &renderer.render(&report);
        for hint in self.hints() {
            text += &format!("\nhint: {hint}");
        }
        text
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(&Renderer::plain()))
    }
}

impl std::error::Error for Error {}

/// The nearest of the `known` names, or all of them when none is near.
pub fn suggest(name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let known: Vec<String> = known.into_iter().map(|known| known.as_ref().to_owned()).collect();
    let lowercase = name.to_lowercase();
    let likeness = |known: &str| {
        let known = known.to_lowercase();
        strsim::normalized_damerau_levenshtein(&lowercase, &known)
            + strsim::jaro(&lowercase, &known)
    };
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        None => "there are none to choose from".to_owned(),
        Some(nearest) if likeness(nearest) > 1.2 => format!("did you mean `{nearest}`?"),
        Some(_) => format!("the choices are `{}`", known.join("`, `")),
    }
}

/// Says what was being done to which file when the system refused.
pub trait IoContext<T> {
    /// Reads as "cannot `verb` `path`".
    fn cannot(self, verb: &str, path: impl Display) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, verb: &str, path: impl Display) -> Result<T> {
        self.map_err(|cause| {
            let error = Error::failed(format!("cannot {verb} {path}: {cause}"));
            match cause.kind() {
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                    error.hint("free some space; `gpukiln cache gc` shrinks the build cache")
                }
                _ => error,
            }
        })
    }
}

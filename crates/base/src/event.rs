//! What the library tells whoever is watching. It never prints.

use std::time::Duration;

/// Something that has happened. Events arrive from several threads.
#[derive(Debug)]
pub enum Event<'a> {
    /// A line of progress, as in "Installing" and "compiler (17 packages, 120 MB)".
    Status {
        verb: &'a str,
        subject: &'a str,
    },
    Warning(&'a str),
    Note(&'a str),
    /// A note for those who ask why things happen.
    Detail(&'a str),
    /// Bytes of a package download. The last event has `done == total`.
    Download {
        name: &'a str,
        done: u64,
        total: u64,
    },
    /// How many of a plan's steps are finished. The last event has `done == total`.
    Progress {
        done: usize,
        total: usize,
    },
    /// A step was out of date for the reason `why`, and is being brought up to date.
    StepStarted {
        verb: &'a str,
        subject: &'a str,
        why: &'a str,
        argv: &'a [&'a str],
    },
    /// A line that another build system has printed while it runs as a step.
    StepOutput {
        subject: &'a str,
        line: &'a str,
        /// Set if the line counts that build's work, as in `12/300`.
        progress: Option<&'a str>,
    },
    /// `log` is what its tool printed, less what has been shown already.
    StepFinished {
        verb: &'a str,
        subject: &'a str,
        outcome: Outcome,
        time: Duration,
        log: &'a str,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    /// gpukiln wrote the result itself.
    Written,
    Cached,
    Ran,
    Failed,
}

pub trait Observer: Send + Sync {
    fn notify(&self, event: Event<'_>);

    fn status(&self, verb: &str, subject: &str) {
        self.notify(Event::Status { verb, subject });
    }

    fn warn(&self, text: &str) {
        self.notify(Event::Warning(text));
    }
}

/// Hears nothing.
pub struct Silent;

impl Observer for Silent {
    fn notify(&self, _: Event<'_>) {}
}

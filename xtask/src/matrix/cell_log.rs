//! Keeps what each cell's tools print apart, and lets through what concerns the whole run.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use gpukiln_base::{Event, Observer};

/// The one observer that all cells speak to.
pub struct Audience {
    observer: Arc<dyn Observer>,
    shows_steps: bool,
    /// Every cell of a target has the same to say about it.
    said: Mutex<BTreeSet<String>>,
}

pub struct CellLog {
    audience: Arc<Audience>,
    cell: String,
    text: Mutex<String>,
}

impl Audience {
    pub fn new(observer: Arc<dyn Observer>, shows_steps: bool) -> Arc<Self> {
        Arc::new(Self { observer, shows_steps, said: Mutex::default() })
    }

    pub fn log_for(self: &Arc<Self>, cell: &str) -> Arc<CellLog> {
        Arc::new(CellLog { audience: self.clone(), cell: cell.to_owned(), text: Mutex::default() })
    }

    fn tell_once(&self, text: String, event: Event<'_>) {
        if self.said.lock().unwrap().insert(text) {
            self.observer.notify(event);
        }
    }
}

impl CellLog {
    pub fn add(&self, text: &str) {
        if !text.trim().is_empty() {
            *self.text.lock().unwrap() += &format!("{}\n", text.trim_end());
        }
    }

    pub fn take(&self) -> String {
        std::mem::take(&mut self.text.lock().unwrap())
    }
}

impl Observer for CellLog {
    fn notify(&self, event: Event<'_>) {
        let Audience { observer, shows_steps, .. } = &*self.audience;
        let within_cell = |subject| format!("{subject} in {}", self.cell);
        match event {
            Event::Warning(text) => {
                self.add(&format!("warning: {text}"));
                self.audience.tell_once(text.into(), event);
            }
            Event::Note(text) | Event::Detail(text) => self.audience.tell_once(text.into(), event),
            Event::Status { verb, subject } => {
                self.audience.tell_once(format!("{verb} {subject}"), event)
            }
            Event::StepStarted { verb, subject, why, argv } if *shows_steps => {
                let subject = &within_cell(subject);
                observer.notify(Event::StepStarted { verb, subject, why, argv });
            }
            Event::StepFinished { verb, subject, outcome, time, log } => {
                self.add(log);
                if *shows_steps {
                    let subject = &within_cell(subject);
                    observer.notify(Event::StepFinished { verb, subject, outcome, time, log: "" });
                }
            }
            // The one progress bar counts cells.
            Event::StepStarted { .. }
            | Event::StepOutput { .. }
            | Event::Progress { .. }
            | Event::Download { .. } => {}
        }
    }
}

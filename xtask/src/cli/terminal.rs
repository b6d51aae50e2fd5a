//! Shows events: a progress line on a terminal, and plain lines anywhere else.

use std::io::{IsTerminal, Write};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use annotate_snippets::Renderer;
use anstyle::{AnsiColor, Style};
use gpukiln_base::{Error, Event, Observer, Outcome};
use gpukiln_compilers::render;
use indicatif::{ProgressBar, ProgressStyle};

use super::args::Shared;

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
const CALM: Style = AnsiColor::Cyan.on_default().bold();

pub struct Terminal {
    is_verbose: bool,
    is_quiet: bool,
    pub is_json: bool,
    is_live: bool,
    has_printed_json: AtomicBool,
    /// Its lock also keeps what two threads print apart.
    screen: Mutex<Screen>,
}

#[derive(Default)]
struct Screen {
    bar: Option<ProgressBar>,
    /// The subjects of the running steps, each with how far it has come, if it says.
    running: Vec<(String, String)>,
}

impl Screen {
    fn summary(&self) -> String {
        let steps = self.running.iter().map(|(subject, progress)| format!("{subject}{progress}"));
        steps.collect::<Vec<_>>().join(", ")
    }
}

impl Terminal {
    pub fn new(flags: &Shared) -> Self {
        Self {
            is_verbose: flags.verbose > 0,
            is_quiet: flags.quiet,
            is_json: flags.json,
            is_live: std::io::stderr().is_terminal() && !flags.quiet,
            has_printed_json: AtomicBool::new(false),
            screen: Mutex::default(),
        }
    }

    /// A command's result, on standard output, unless that is reserved for JSON.
    pub fn print(&self, text: &str) {
        if !self.is_json {
            // A reader that has gone, as `head` does, is no reason to fail.
            self.exclusively(|| _ = writeln!(anstream::stdout(), "{text}"));
        }
    }

    /// The one object of `--json`. Only the first call prints.
    pub fn json(&self, value: impl FnOnce() -> serde_json::Value) {
        if self.is_json && !self.has_printed_json.swap(true, Relaxed) {
            _ = writeln!(std::io::stdout(), "{:#}", value());
        }
    }

    /// Anything else, on standard error.
    pub fn say(&self, text: &str) {
        self.exclusively(|| _ = anstream::stderr().write_all(format!("{text}\n").as_bytes()));
    }

    /// A note that only `-v` asks for.
    pub fn explain(&self, text: &str) {
        if self.is_verbose {
            self.notify(Event::Note(text));
        }
    }

    /// A line of progress, with its verb in the margin.
    pub fn line(&self, style: Style, verb: &str, subject: &str) {
        if !self.is_quiet {
            self.say(&format!("{style}{verb:>12}{style:#} {subject}"));
        }
    }

    pub fn error(&self, error: &Error) {
        self.screen.lock().unwrap().bar.take().inspect(|bar| bar.finish_and_clear());
        self.say(&error.render(&Renderer::styled()));
    }

    fn exclusively(&self, print: impl FnOnce()) {
        match &self.screen.lock().unwrap().bar {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    fn advance(&self, template: &str, message: Option<&str>, done: u64, total: u64) {
        let screen = &mut *self.screen.lock().unwrap();
        if !self.is_live || done >= total {
            screen.bar.take().inspect(|bar| bar.finish_and_clear());
            return;
        }
        let message = message.map_or_else(|| screen.summary(), str::to_owned);
        let bar = screen.bar.get_or_insert_with(|| {
            ProgressBar::new(total).with_style(
                ProgressStyle::with_template(template)
                    .expect("the template is valid")
                    .progress_chars("=> "),
            )
        });
        bar.update(|state| {
            state.set_len(total);
            state.set_pos(done);
        });
        bar.set_message(message);
    }

    fn show_output(&self, subject: &str, line: &str, progress: Option<&str>) {
        if let Some(progress) = progress {
            let screen = &mut *self.screen.lock().unwrap();
            let step = screen.running.iter_mut().find(|(running, _)| running == subject);
            step.into_iter().for_each(|(_, shown)| *shown = format!(" ({progress})"));
            screen.bar.iter().for_each(|bar| bar.set_message(screen.summary()));
        }
        if self.is_verbose {
            self.say(&format!("{:13}{line}", ""));
        } else if progress.is_some() && !self.is_live {
            self.line(CALM, "Building", &format!("{subject}: {line}"));
        }
    }
}

/// Shows notes and warnings only with `-v`, and no progress: the output is another build's.
pub struct Explanations<'a>(pub &'a Terminal);

impl Observer for Explanations<'_> {
    fn notify(&self, event: Event<'_>) {
        if let Event::Note(text) | Event::Detail(text) | Event::Warning(text) = event {
            self.0.explain(text);
        }
    }
}

impl Observer for Terminal {
    fn notify(&self, event: Event<'_>) {
        match event {
            Event::Status { verb, subject } => self.line(GOOD, verb, subject),
            Event::Warning(text) => self.say(&format!("{DOUBTFUL}warning{DOUBTFUL:#}: {text}")),
            Event::Note(text) if !self.is_quiet => self.say(&format!("{CALM}note{CALM:#}: {text}")),
            Event::Note(_) => {}
            Event::Detail(text) => self.explain(text),
            Event::Download { name, done, total } => {
                self.advance(
                    " Downloading [{bar:28}] {decimal_bytes}/{decimal_total_bytes} {wide_msg}",
                    Some(name),
                    done,
                    total,
                );
            }
            Event::Progress { done, total } => self.advance(
                "    Building [{bar:28}] {pos}/{len} {wide_msg}",
                None,
                done as u64,
                total as u64,
            ),
            Event::StepStarted { verb, subject, why, argv } => {
                self.screen.lock().unwrap().running.push((subject.to_owned(), String::new()));
                if self.is_verbose {
                    let command = if argv.is_empty() {
                        String::new()
                    } else {
                        format!("\n{:13}{}", "", render::command_line(argv.iter().copied()))
                    };
                    self.line(CALM, verb, &format!("{subject}: {why}{command}"));
                }
            }
            Event::StepOutput { subject, line, progress } => {
                self.show_output(subject, line, progress)
            }
            Event::StepFinished { verb, subject, outcome, time, log } => {
                let mut screen = self.screen.lock().unwrap();
                if let Some(index) = screen.running.iter().position(|(it, _)| it == subject) {
                    screen.running.remove(index);
                }
                drop(screen);
                let is_worth_a_line = !self.is_live || !log.trim().is_empty();
                match outcome {
                    Outcome::Failed => self.line(BAD, "Failed", subject),
                    Outcome::Cached if is_worth_a_line || self.is_verbose => {
                        self.line(GOOD, "Cached", subject)
                    }
                    Outcome::Ran if is_worth_a_line && !self.is_verbose => {
                        self.line(GOOD, verb, &format!("{subject} ({:.1}s)", time.as_secs_f64()))
                    }
                    _ => {}
                }
                if !log.trim().is_empty() {
                    self.say(log.trim_end());
                }
            }
        }
    }
}

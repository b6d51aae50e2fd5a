//! Decides when one more process may start: by job count, and by make's job tokens.

use std::sync::{Arc, Condvar, Mutex, OnceLock};

use jobserver::{Acquired, Client, HelperThread};

pub struct Pool {
    pub jobs: usize,
    shared: Arc<Shared>,
    jobserver: Option<Client>,
    /// Waits for tokens, so that no job blocks on one while our own is free.
    token_thread: OnceLock<Option<HelperThread>>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// The lanes of the running jobs, as a trace shows them.
    running: Vec<usize>,
    waiting: usize,
    /// One for each running job but the first, which has the token that we were started with.
    tokens: Vec<Acquired>,
    tokens_requested: usize,
}

/// The right to run one process.
pub struct Slot<'a> {
    pool: &'a Pool,
    pub lane: usize,
}

impl Pool {
    pub fn new(jobs: usize, jobserver: Option<Client>) -> Self {
        Self { jobs: jobs.max(1), shared: Arc::default(), jobserver, token_thread: OnceLock::new() }
    }

    pub fn acquire(&self) -> Slot<'_> {
        let mut state = self.shared.state.lock().unwrap();
        state.waiting += 1;
        while !(state.running.is_empty()
            || state.running.len() < self.jobs && self.has_token(&mut state))
        {
            state = self.shared.changed.wait(state).unwrap();
        }
        let lane = (0..self.jobs).find(|lane| !state.running.contains(lane)).unwrap_or_default();
        state.running.push(lane);
        state.waiting -= 1;
        state.return_spare_tokens();
        // Those who wait may need to ask for the next token.
        self.shared.changed.notify_all();
        Slot { pool: self, lane }
    }

    /// Whether a job is waiting for a slot.
    pub fn is_wanted(&self) -> bool {
        self.shared.state.lock().unwrap().waiting > 0
    }

    /// A slot that is free now and that no job is waiting for.
    pub fn spare(&self) -> Option<Slot<'_>> {
        let mut state = self.shared.state.lock().unwrap();
        let lane = (0..self.jobs).find(|lane| !state.running.contains(lane));
        let lane = lane.filter(|_| state.waiting == 0)?;
        if let Some(jobserver) = self.jobserver.as_ref().filter(|_| !state.running.is_empty()) {
            state.tokens.push(jobserver.try_acquire().ok()??);
        }
        state.running.push(lane);
        Some(Slot { pool: self, lane })
    }

    /// Asks for a token if there is none to spare.
    fn has_token(&self, state: &mut State) -> bool {
        let start = || {
            let shared = self.shared.clone();
            let thread = self.jobserver.clone()?.into_helper_thread(move |token| {
                let mut state = shared.state.lock().unwrap();
                state.tokens_requested -= 1;
                state.tokens.extend(token);
                state.return_spare_tokens();
                shared.changed.notify_all();
            });
            thread.ok()
        };
        let Some(thread) = self.token_thread.get_or_init(start) else { return true };
        let has_token = state.tokens.len() >= state.running.len();
        if !has_token && state.tokens_requested == 0 {
            state.tokens_requested += 1;
            thread.request_token();
        }
        has_token
    }
}

impl State {
    fn return_spare_tokens(&mut self) {
        self.tokens.truncate((self.running.len() + self.waiting).saturating_sub(1));
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let mut state = self.pool.shared.state.lock().unwrap();
        state.running.retain(|&lane| lane != self.lane);
        state.return_spare_tokens();
        self.pool.shared.changed.notify_all();
    }
}

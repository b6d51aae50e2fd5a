//! Keeps the processes that run at once within the memory that there is.
//!
//! A process starts when what it is expected to need fits beside the others. Expectations can be
//! wrong, so the running ones are measured too. If they outgrow the limit together, the youngest is
//! stopped, and starts again when there is room for what it has turned out to need.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

use gpukiln_base::lineage::Handle;
use gpukiln_base::platform;
use gpukiln_base::process::POLL;
use serde::{Deserialize, Serialize};

/// How many of the last processes of a kind stand for the next one that is not known.
const SAMPLES: usize = 4;
/// For how many measurements a process may go on after it was asked to stop.
const PATIENCE: u32 = 10;

/// What a process is expected to take.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Need {
    pub bytes: u64,
    /// Processes that take much the same, such as the runs of one tool.
    pub kind: String,
    /// It has never run, so what others of its kind have just taken says more than `bytes`.
    pub is_guess: bool,
    /// Stopping it and starting it again does no harm.
    pub may_repeat: bool,
}

impl Need {
    /// The same process, with the machine to itself.
    pub fn alone(&self) -> Self {
        Self { bytes: u64::MAX, is_guess: false, ..self.clone() }
    }
}

#[derive(Clone)]
pub struct Memory(Arc<Shared>);

struct Shared {
    limit: u64,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// By ticket, and so the oldest first.
    holders: BTreeMap<u64, Holder>,
    /// Processes start in the order that they ask, so that a large one is not passed for ever.
    next_ticket: u64,
    turn: u64,
    /// The limit, or less while other programs leave less.
    room: u64,
    recent_peaks: HashMap<String, VecDeque<u64>>,
    is_measured: bool,
}

struct Holder {
    need: Need,
    handle: Handle,
    used: u64,
    peak: u64,
    /// How many measurements ago it was asked to stop.
    stopped: Option<u32>,
}

/// The right of one process to its share of the memory.
pub struct Share<'a> {
    memory: &'a Memory,
    ticket: u64,
}

impl Memory {
    pub fn new(limit: u64) -> Self {
        // What grows between two measurements must fit too, and so must gpukiln.
        let limit = limit - limit / 10;
        Self(Arc::new(Shared { limit, state: Mutex::default(), changed: Condvar::new() }))
    }

    /// Waits until the process that `handle` will name fits. One that never would runs alone.
    pub fn reserve(&self, need: &Need, handle: &Handle) -> Share<'_> {
        let mut state = self.0.state.lock().unwrap();
        let ticket = state.next_ticket;
        state.next_ticket += 1;
        let must_wait = |state: &mut State| {
            let claims = state.holders.values().map(|holder| holder.need.bytes.max(holder.used));
            let total = claims.fold(state.expect(need), u64::saturating_add);
            state.turn != ticket
                || !state.holders.is_empty() && (total > state.room || total == u64::MAX)
        };
        state = self.0.changed.wait_while(state, must_wait).unwrap();
        let need = Need { bytes: state.expect(need), ..need.clone() };
        let holder = Holder { need, handle: handle.clone(), used: 0, peak: 0, stopped: None };
        state.holders.insert(ticket, holder);
        state.turn += 1;
        if !std::mem::replace(&mut state.is_measured, true) {
            state.room = self.0.room(0);
            let shared = self.0.clone();
            thread::spawn(move || shared.measure_while_any_run());
        }
        self.0.changed.notify_all();
        Share { memory: self, ticket }
    }

    /// Calls `run`, and again each time that its process was stopped to make room. `run` returns the
    /// peak that the system noted, which a short process needs. `on_repeat` is told what it had taken.
    pub fn govern<T>(
        &self,
        need: &Need,
        handle: &Handle,
        on_repeat: &dyn Fn(u64),
        mut run: impl FnMut() -> (T, u64),
    ) -> (T, u64) {
        let mut need = need.clone();
        loop {
            let share = self.reserve(&need, handle);
            let (result, peak) = run();
            let (peak, was_stopped) = share.end(peak);
            if !was_stopped {
                return (result, peak);
            }
            on_repeat(peak);
            // It was still growing.
            need = Need { bytes: need.bytes.max(peak).saturating_mul(2), is_guess: false, ..need };
        }
    }
}

impl Shared {
    fn room(&self, used: u64) -> u64 {
        platform::free_memory().map_or(self.limit, |free| self.limit.min(used + free / 10 * 9))
    }

    fn measure_while_any_run(&self) {
        loop {
            thread::sleep(POLL);
            let mut state = self.state.lock().unwrap();
            if state.holders.is_empty() {
                state.is_measured = false;
                return;
            }
            let handles = state.holders.iter().map(|(&ticket, it)| (ticket, it.handle.clone()));
            let handles = Vec::from_iter(handles);
            drop(state);
            let measured = handles.iter().map(|(ticket, it)| (ticket, it.lineage().memory()));
            let measured = Vec::from_iter(measured);
            let room = self.room(measured.iter().map(|(_, used)| used).sum());

            state = self.state.lock().unwrap();
            for (ticket, used) in measured {
                if let Some(holder) = state.holders.get_mut(ticket) {
                    (holder.used, holder.peak) = (used, holder.peak.max(used));
                }
            }
            state.room = room;
            state.make_room();
            self.changed.notify_all();
        }
    }
}

impl State {
    fn expect(&self, need: &Need) -> u64 {
        let recent = self.recent_peaks.get(&need.kind).filter(|_| need.is_guess);
        recent.and_then(|peaks| peaks.iter().max().copied()).unwrap_or(need.bytes)
    }

    /// The oldest always goes on, so that the build does.
    fn make_room(&mut self) {
        let going_on = self.holders.values().filter(|holder| holder.stopped.is_none());
        let mut used: u64 = going_on.map(|holder| holder.used).sum();
        for holder in self.holders.values_mut().skip(1).rev() {
            match &mut holder.stopped {
                Some(age) if *age >= PATIENCE => holder.handle.lineage().kill(),
                Some(age) => *age += 1,
                None if used > self.room && holder.need.may_repeat && holder.used > 0 => {
                    holder.handle.lineage().ask_to_stop();
                    holder.stopped = Some(0);
                    used -= holder.used;
                }
                None => {}
            }
        }
    }
}

impl Share<'_> {
    /// Returns the most that its process held, which was at least `peak`, and whether it was stopped.
    pub fn end(self, peak: u64) -> (u64, bool) {
        let mut state = self.memory.0.state.lock().unwrap();
        let holder = state.holders.remove(&self.ticket).expect("it goes with this value");
        let (peak, was_stopped) = (holder.peak.max(peak), holder.stopped.is_some());
        if peak > 0 {
            let peaks = state.recent_peaks.entry(holder.need.kind).or_default();
            peaks.push_front(if was_stopped { 2 * peak } else { peak });
            peaks.truncate(SAMPLES);
        }
        drop(state);
        (peak, was_stopped)
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.memory.0.state.lock().unwrap().holders.remove(&self.ticket);
        self.memory.0.changed.notify_all();
    }
}
